// The bars above the panels: files and history, then the tools and what to show.

import { button, field, Mistyped, menu, parseNumber } from "./controls.js";
import { h } from "./dom.js";
import { isThermal, loadCases } from "./edits.js";
import { open, saveProblem, upload } from "./files.js";
import { isBrush } from "./gestures.js";

/** @typedef {import("./app.js").App} App */

/** @param {App} app */
export function topBar(app) {
  const { store, choices } = app;
  const onchange = (/** @type {any} */ { target }) => {
    if (target.files.length) upload(app, target.files[0]);
    target.value = ""; // so that the same file can be opened again
  };
  const picker = h("input", { type: "file", accept: ".yaml,.yml,.json", onchange });
  return h(
    "header",
    { class: "tg-top" },
    h("strong", {}, "topogan ", h("span", { class: "tg-quiet" }, "studio")),
    menu("Classics", choices.classics, null, (name) => open(app, { name })),
    h("label", { class: "tg-button" }, "Open file", picker),
    button("Save problem", () => saveProblem(app)),
    h("span", { class: "tg-spacer" }),
    button("Undo", () => store.undo(), { "aria-disabled": `${!store.past.length}` }),
    button("Redo", () => store.redo(), { "aria-disabled": `${!store.future.length}` }),
  );
}

/** @param {App} app */
export function toolBar({ store }) {
  const { view, document, designers } = store;
  const thermal = isThermal(document);
  /** @type {[Tool, string][]} */
  const tools = [
    ["move", "Move"],
    ["supports", thermal ? "Sink" : "Support"],
    ["loads", thermal ? "Source" : "Load"],
    ["solid", "Solid"],
    ["empty", "Empty"],
    ["erase", "Erase"],
  ];
  /** @param {string} text @param {boolean} pressed @param {() => void} onclick */
  const toggle = (text, pressed, onclick, attributes = {}) =>
    button(text, onclick, { "aria-pressed": `${pressed}`, ...attributes });
  const setBrush = (/** @type {string} */ text) => {
    const brush = parseNumber(text);
    if (!Number.isInteger(brush) || brush < 1)
      throw new Mistyped("Use a whole number of elements.");
    store.show({ brush });
  };
  const cases = loadCases(document).map((name, index) => [
    `${index}`,
    `case ${name || "(unnamed)"}`,
  ]);
  const rival = designers[0] === "SIMP" ? "Automatic" : "SIMP";
  return h(
    "div",
    { class: "tg-tools" },
    h(
      "div",
      { class: "tg-group", role: "group", "aria-label": "Tools" },
      tools.map(([tool, text]) => toggle(text, view.tool === tool, () => store.show({ tool }))),
    ),
    h(
      "label",
      { class: "tg-brush", hidden: !isBrush(view.tool) },
      "Brush",
      field(store, "Brush", view.brush, setBrush),
    ),
    h("span", { class: "tg-spacer" }),
    menu(
      "Load case shown",
      cases,
      `${store.fieldsCase ?? 0}`,
      (at) => store.show({ loadCase: +at }),
      {
        hidden: !view.deflection || thermal || cases.length < 2,
      },
    ),
    h(
      "div",
      { class: "tg-group", role: "group", "aria-label": "Show" },
      toggle(thermal ? "Heat flux" : "Stress", view.stress, () =>
        store.show({ stress: !view.stress }),
      ),
      toggle("Deflection", view.deflection, () => store.show({ deflection: !view.deflection }), {
        hidden: thermal,
      }),
      toggle("Compare", designers.length > 1, () =>
        store.choose(designers.length > 1 ? [designers[0]] : [designers[0], rival]),
      ),
    ),
  );
}
