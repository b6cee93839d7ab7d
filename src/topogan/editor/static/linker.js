// A widget's code has no address, and so no relative imports. This gives each module one.

const addresses = new Map();

/** @param {string} name @returns {string} */
function link(name) {
  if (!addresses.has(name)) {
    const text = SOURCES[name].replace(/from "\.\/(.+?)"/g, (_, other) => `from "${link(other)}"`);
    addresses.set(name, URL.createObjectURL(new Blob([text], { type: "text/javascript" })));
  }
  return addresses.get(name);
}

export default { render: (await import(link("widget.js"))).render };
