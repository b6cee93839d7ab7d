// Views return virtual nodes, and `patch` updates the page in place, which keeps the focus.
// Text only ever becomes a text node, so a name from a file cannot turn into markup.

const SVG = "http://www.w3.org/2000/svg";
/** @type {WeakMap<Node, Record<string, any>>} */
const applied = new WeakMap();

/**
 * Describe an element. Children may be nested lists, and those that are false are left out.
 * @param {string} tag @param {Record<string, any>} attributes @param {any[]} children
 * @returns {VirtualNode}
 */
export function h(tag, attributes = {}, ...children) {
  return { tag, attributes, children: children.flat(Infinity).filter(Boolean) };
}

/** @param {Element} parent @param {(VirtualNode | string)[]} children */
export function patch(parent, children) {
  children.forEach((child, index) => {
    let node = /** @type {Node} */ (parent.childNodes[index]);
    const name = typeof child === "string" ? "#text" : child.tag;
    if (node?.nodeName.toLowerCase() !== name) {
      const made = create(name, parent);
      node ? parent.replaceChild(made, node) : parent.append(made);
      node = made;
    }
    if (typeof child !== "string") update(/** @type {Element} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @param {string} name @param {Element} parent */
function create(name, parent) {
  if (name === "#text") return document.createTextNode("");
  const inDrawing = name === "svg" || parent.namespaceURI === SVG;
  return inDrawing ? document.createElementNS(SVG, name) : document.createElement(name);
}

/** @param {any} element @param {VirtualNode} node */
function update(element, { attributes, children }) {
  const before = applied.get(element) ?? {};
  applied.set(element, attributes);
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (value === before[name] || name === "value") continue;
    if (name.startsWith("on")) element[name] = value ?? null;
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  patch(element, children);
  const { value } = attributes;
  const isTyping = value === before.value && element.matches("input:focus");
  if (value !== undefined && !isTyping && element.value !== `${value}`) element.value = value;
}
