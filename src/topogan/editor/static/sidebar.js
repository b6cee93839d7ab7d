// Every value of the problem, as a field to type in.

import { button, field, Mistyped, menu, parseNumber, parseSpan } from "./controls.js";
import { h } from "./dom.js";
import {
  budgetKey,
  isThermal,
  itemsOf,
  keptParts,
  resized,
  withNew,
  without,
  withValues,
} from "./edits.js";
import { gridOf, tidy } from "./grid.js";

/** @typedef {import("./app.js").App} App */
/** @typedef {import("./store.js").Store} Store */
/** @typedef {ReturnType<typeof itemsOf>[number]} Placed */

const FIXES = [
  ["xy", "x, y"],
  ["x", "x"],
  ["y", "y"],
];

/** @param {string} text @param {VirtualNode} control */
const labelled = (text, control) => h("label", {}, h("span", {}, text), control);

/** @param {App} app */
export function sidebar(app) {
  const { store } = app;
  const thermal = isThermal(store.document);
  const kept = keptParts(store.document);
  return h(
    "aside",
    { class: "tg-side" },
    h(
      "div",
      { class: "tg-fields" },
      sizeField(app, "Width"),
      sizeField(app, "Height"),
      budget(store),
    ),
    list(store, "supports", thermal ? "Sinks" : "Supports", true),
    list(store, "loads", thermal ? "Sources" : "Loads", true),
    list(store, "solid", "Solid regions", false),
    list(store, "empty", "Empty regions", false),
    h(
      "details",
      { class: "tg-kept-parts", open: true, hidden: !kept.length },
      h("summary", {}, "Kept as in the file"),
      kept.map(([key, value]) => h("p", {}, h("b", {}, `${key} `), asText(value).slice(0, 600))),
    ),
  );
}

/** A value as a problem file would have it. @param {any} value @returns {string} */
function asText(value, inside = false) {
  if (typeof value !== "object" || value === null) return `${value}`;
  if (!Array.isArray(value)) {
    const text = Object.entries(value).map(([key, part]) => `${key}: ${asText(part, true)}`);
    return inside ? `{${text.join(", ")}}` : text.join(", ");
  }
  if (!inside && typeof value[0] === "object") return value.map((e) => `\n• ${asText(e)}`).join("");
  return `[${value.map((part) => asText(part, true)).join(", ")}]`;
}

/** @param {App} app @param {"Width" | "Height"} name */
function sizeField({ store, choices }, name) {
  const { document } = store;
  const resize = (/** @type {string} */ text) => {
    const grid = gridOf(store.document);
    const exact = parseNumber(text) / grid.side;
    const count = Math.round(exact);
    if (count < 1 || Math.abs(exact - count) > 1e-3) {
      throw new Mistyped(`Use a positive multiple of ${grid.side}, which is an element's size.`);
    }
    const [columns, rows] = name === "Width" ? [count, grid.rows] : [grid.columns, count];
    if (columns * rows > choices.max_elements) {
      throw new Mistyped(`The studio takes up to ${choices.max_elements} elements. Use fewer.`);
    }
    store.commit(resized(store.document, columns, rows));
  };
  const value = name === "Width" ? document.width : document.height;
  return labelled(
    document.units ? `${name}, ${document.units}` : name,
    field(store, name, value, resize),
  );
}

/** @param {Store} store */
function budget(store) {
  const key = budgetKey(store.document);
  const percent = tidy(100 * store.document[key]);
  const withBudget = (/** @type {string} */ text) => {
    const typed = parseNumber(text.replace("%", ""));
    if (typed < 1 || typed >= 100) throw new Mistyped("Use a percentage from 1 to 99, such as 40.");
    return { ...store.document, [key]: tidy(typed / 100) };
  };
  const slider = {
    type: "range",
    min: 1,
    max: 99,
    value: percent,
    "aria-label": "Budget slider",
    oninput: (/** @type {any} */ event) => store.preview(withBudget(event.target.value)),
    onchange: () => store.commit(),
  };
  const typed = field(store, "Budget", percent, (text) => store.commit(withBudget(text)));
  return [
    labelled(key === "domain_fraction" ? "% of domain" : "Budget, %", typed),
    h("input", slider),
  ];
}

/** @param {Store} store @param {Section} section @param {string} title @param {boolean} open */
function list(store, section, title, open) {
  const items = itemsOf(store.document, section);
  const noun = title.slice(0, -1);
  const add = () => {
    const { columns, rows } = gridOf(store.document);
    const [x, y] = [columns, rows].map((count) => Math.floor(count / 2));
    const size = section === "solid" || section === "empty" ? Math.ceil(Math.min(x, y) / 3) : 0;
    const bottom = section === "supports" ? 0 : section === "loads" ? rows : y;
    store.view.selected = { section, index: store.document[section]?.length ?? 0 };
    const box = { left: x, right: x + size, bottom, top: bottom + size };
    store.commit(withNew(store.document, section, box));
  };
  return h(
    "details",
    { open },
    h("summary", {}, title, h("span", { class: "tg-quiet" }, ` ${items.length}`)),
    h(
      "div",
      {},
      items.map((item) => row(store, item, `${noun} ${item.index + 1}`)),
    ),
    button(`Add ${noun.toLowerCase()}`, add, { class: "tg-add" }),
  );
}

/** @param {Store} store @param {Placed} item @param {string} name */
function row(store, item, name) {
  const { section, index, entry } = item;
  const set = (/** @type {Entry} */ values) =>
    store.commit(withValues(store.document, item, values));
  /** @param {string} key @param {Span | string} value @param {(text: string) => Entry} read */
  const typed = (key, value, read) =>
    labelled(
      key,
      field(store, `${name} ${key}`, value, (text) => set(read(text))),
    );
  const force = () => store.document.loads[index].force;
  const remove = (/** @type {any} */ event) => {
    event.target.closest("details").lastChild.focus(); // or the keys would leave the studio
    store.view.selected = null;
    store.commit(without(store.document, item));
  };
  const select = () => store.show({ selected: { section, index } });
  const controls = [
    ["x", "y"].map((axis) => typed(axis, entry[axis], (text) => ({ [axis]: parseSpan(text) }))),
    entry.fix &&
      labelled(
        "holds",
        menu(`${name} holds`, FIXES, entry.fix, (fix) => set({ fix })),
      ),
    section === "loads" &&
      typed("case", entry.case ?? "", (text) => ({ case: text.trim() || undefined })),
    entry.force?.map((/** @type {number} */ value, /** @type {number} */ axis) =>
      typed(`force ${"xy"[axis]}`, value, (text) => ({
        force: force().with(axis, parseNumber(text)),
      })),
    ),
    "heat" in entry && typed("heat", entry.heat, (text) => ({ heat: parseNumber(text) })),
    entry.profile && labelled("profile", h("output", {}, asText(entry.profile))),
  ];
  return h(
    "div",
    { class: `tg-row tg-${section}${store.isSelected(item) ? " tg-selected" : ""}` },
    h("div", { class: "tg-fields", onclick: select }, controls),
    button("×", remove, { "aria-label": `Delete ${name.toLowerCase()}`, title: "Delete" }),
  );
}
