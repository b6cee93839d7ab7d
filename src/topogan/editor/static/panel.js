// A panel: one designer's answer under the drawing, with its figures and warnings.

import { menu } from "./controls.js";
import { h } from "./dom.js";
import { itemsOf } from "./edits.js";
import { exportPart } from "./files.js";
import { isBrush, pointerHandlers } from "./gestures.js";
import { frameOf, gridOf, sameSize } from "./grid.js";
import { designLayer, keepsSame, regionLayer } from "./layers.js";
import { editableMarks, keptMarks, rectOf } from "./marks.js";
import { brushAt } from "./painting.js";

/** @typedef {import("./app.js").App} App */

const HINTS = {
  move: "Drag a load or a support, and the design follows.",
  supports: "Click for a point, or drag for a line.",
  loads: "Click for a point, or drag for a line.",
  solid: "Paint where there must be material.",
  empty: "Paint where there must be no material.",
  erase: "Rub out painted regions.",
};

/** @param {App} app @param {number} index */
export function panel(app, index) {
  const { store, designing, choices } = app;
  const designer = store.designers[index];
  const [latest, current] = [designing.answers[index], designing.current(index)];
  // The design for an earlier drawing stays, faded and without figures, until the new one comes.
  const fits =
    latest?.designer === designer && sameSize(gridOf(latest.document), gridOf(store.document));
  const layer = fits && latest.design ? designLayer(latest, store.view) : undefined;
  const state = stateOf(current);
  const made = current?.moving ? undefined : current?.design?.label;
  const progress = made ? made + (state === "final" ? "" : ", improving…") : "designing…";
  const showsFields = store.fieldsCase !== null;
  const legend = showsFields ? current && layer?.legend : !index && HINTS[store.view.tool];
  const formats = choices.formats.map((format) => [format, format.toUpperCase()]);
  return h(
    "section",
    { class: "tg-panel", "data-state": state },
    h(
      "header",
      {},
      menu("Designer", choices.designers, designer, (name) =>
        store.choose(store.designers.with(index, name)),
      ),
      h("span", { class: "tg-progress", title: progress }, state !== "error" && progress),
      menu("Export part", formats, null, (format) => exportPart(app, designer, format), {
        disabled: state !== "final",
      }),
    ),
    sheet(app, layer?.paths),
    h("div", { class: "tg-legend" }, legend),
    h("footer", {}, report(app, index)),
  );
}

/** @param {Answer | undefined} current */
function stateOf(current) {
  if (!current) return "stale";
  if (current.error) return "error";
  return current.final && !current.moving ? "final" : "quick";
}

/** @param {App} app @param {unknown} design */
function sheet({ store, designing: { lastRead }, size }, design) {
  const { document, view } = store;
  const frame = frameOf(gridOf(document), size);
  const { grid, left, top, scale } = frame;
  const read = lastRead && keepsSame(document, lastRead) ? lastRead : undefined;
  const region = [...itemsOf(document, "solid"), ...itemsOf(document, "empty")].find((item) =>
    store.isSelected(item),
  );
  const outlined =
    isBrush(view.tool) && view.pointer ? brushAt(view.pointer, view.brush) : region?.box;
  const attributes = { class: "tg-sheet", "data-tool": view.tool, tabindex: -1, role: "group" };
  return h(
    "svg",
    { ...attributes, "aria-label": "Drawing", ...pointerHandlers(store, frame) },
    h(
      "g",
      { class: "tg-elements", transform: `translate(${left} ${top}) scale(${scale})` },
      h("rect", { class: "tg-grid", width: grid.columns, height: grid.rows }),
      h("g", { class: "tg-design" }, design),
      regionLayer(document, read),
    ),
    h("g", { class: "tg-kept" }, read && keptMarks(frame, read)),
    h("g", { class: "tg-marks" }, editableMarks(store, frame)),
    outlined && h("rect", { class: "tg-outline", ...rectOf(frame, outlined) }),
  );
}

/** @param {string} name @param {string} value @param {string} [aside] */
const figure = (name, value, aside) =>
  h(
    "div",
    {},
    h("div", { class: "tg-name" }, name),
    h("div", { class: "tg-value" }, value, aside && h("small", {}, aside)),
  );

/** @param {App} app @param {number} index */
function report({ store, designing }, index) {
  const answer = designing.current(index);
  if (answer?.error)
    return h("p", { class: "tg-error", role: "alert" }, `No design: ${answer.error}`);
  const { design, fields } = answer && !answer.moving ? answer : {};
  const value = design?.value;
  const other = store.designers.length > 1 && designing.current(1 - index)?.design?.value;
  const gap = value && other ? (100 * (value - other)) / Math.abs(other) : 0;
  const lead = Math.abs(gap) >= 0.05 ? `${gap > 0 ? "+" : "−"}${Math.abs(gap).toFixed(1)}%` : "";
  const objective = designing.answers[index]?.design?.objective ?? "compliance";
  return [
    h(
      "div",
      { class: "tg-figures" },
      figure(objective, typeof value === "number" ? `${Number(value.toPrecision(5))}` : "–", lead),
      figure("volume", design ? `${(100 * design.volume).toFixed(1)}%` : "–"),
      figure("time", design ? duration(design.seconds) : "–"),
    ),
    design?.warnings.map((warning) => h("p", { class: "tg-warning" }, warning)),
    store.fieldsCase !== null &&
      fields?.figures.map((line) => h("p", { class: "tg-quiet", title: fields.note }, line)),
  ];
}

/** @param {number} seconds */
const duration = (seconds) =>
  seconds < 1 ? `${Math.round(1000 * seconds)} ms` : `${seconds.toFixed(1)} s`;
