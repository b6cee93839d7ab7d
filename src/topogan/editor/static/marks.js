// Supports and loads, drawn in pixels over the design.

import { h } from "./dom.js";
import { isThermal, itemsOf, loadCases } from "./edits.js";
import { decode } from "./files.js";
import { boxOf, clamp, toPixels } from "./grid.js";

/** @typedef {import("./store.js").Store} Store */
/** @typedef {ReturnType<typeof itemsOf>[number]} Placed */

const ARROW = 38; // pixels, for the largest force
const SPACING = 26; // pixels between the signs along a line
const NODE_KINDS = ["supports", "loads", "springs", "outputs"]; // the bits of `problem.nodes`

/** A box's rectangle, grown by some pixels. @param {Frame} frame @param {Box} box */
export function rectOf(frame, { left, right, bottom, top }, grow = 0) {
  const [x, y] = toPixels(frame, left, top);
  const [width, height] = [right - left, top - bottom].map((n) => n * frame.scale + 2 * grow);
  return { x: x - grow, y: y - grow, width, height };
}

/** Evenly spaced pixels along a line, or the middle of a box. @param {Frame} frame @param {Box} box */
function spread(frame, box) {
  const { x, y, width, height } = rectOf(frame, box);
  const gaps = width && height ? 0 : Math.min(Math.round((width + height) / SPACING), 100);
  const shares = gaps ? Array.from({ length: gaps + 1 }, (_, index) => index / gaps) : [0.5];
  return shares.map((share) => [x + share * width, y + share * height]);
}

/** @param {number[]} from @param {number[]} vector @param {number} length */
function arrow([x, y], [dx, dy], length) {
  const transform = `translate(${x} ${y}) rotate(${(Math.atan2(-dy, dx) * 180) / Math.PI})`;
  return h("path", { class: "tg-arrow", transform, d: `M0 0H${length - 8}v-3l7 3-7 3v-3` });
}

/** Triangles that point at the nodes from outside. A roller's are hollow, along the axis it holds.
 * @param {Frame} frame @param {Placed} support */
function supportSigns(frame, { entry: { fix = "xy" }, box }) {
  const { columns, rows } = frame.grid;
  const [x, y] = [(box.left + box.right) / 2, (box.bottom + box.top) / 2];
  const [width, height] = [box.right - box.left, box.top - box.bottom];
  const nearSide = Math.min(x, columns - x) < Math.min(y, rows - y);
  const sideways = fix === "xy" ? height > width || (height === width && nearSide) : fix === "x";
  const angle = sideways ? (x <= columns / 2 ? 90 : -90) : y <= rows / 2 ? 0 : 180;
  const size = width || height ? 0.7 : 1;
  return spread(frame, box).map((at) =>
    h("path", {
      class: fix === "xy" ? "tg-sign" : "tg-sign tg-roller",
      transform: `translate(${at}) rotate(${angle}) scale(${size})`,
      d: "M0 0l8 14h-16z",
    }),
  );
}

/** @param {Store} store @param {Frame} frame @param {Placed} item @param {number} largest */
function mark(store, frame, item, largest) {
  const { section, index, entry, box } = item;
  const isSelected = store.isSelected(item);
  const middle = toPixels(frame, (box.left + box.right) / 2, (box.bottom + box.top) / 2);
  const isPoint = box.left === box.right && box.bottom === box.top;
  const size = entry.force ? Math.hypot(...entry.force) : 0;
  const length = ARROW * (isPoint ? 1 : 0.7) * clamp(Math.sqrt(size / largest), 0.5, 1);
  const [dx, dy] = (entry.force ?? []).map((/** @type {number} */ part) => part / size);
  const tip = [middle[0] + (length + 6) * dx, middle[1] - (length + 6) * dy];
  /** @param {string} name @param {number[]} at */
  const handle = (name, [cx, cy]) =>
    h("circle", { class: "tg-handle", "data-handle": name, cx, cy, r: 4 });
  const places = spread(frame, box);
  const named = section === "loads" && loadCases(store.document).length > 1;
  const attributes = {
    class: `tg-mark tg-${section}${isSelected ? " tg-selected" : ""}`,
    tabindex: 0,
    role: "button",
    "aria-label": `${section.slice(0, -1)} ${index + 1}, at x ${entry.x} and y ${entry.y}`,
    "data-section": section,
    "data-index": index,
    onfocus: () => store.show({ selected: { section, index } }),
  };
  return h(
    "g",
    attributes,
    h("rect", { class: "tg-reach", ...rectOf(frame, box, 15), rx: 15 }),
    h("rect", { class: "tg-place", ...rectOf(frame, box, isPoint ? 4 : 1.5), rx: isPoint ? 4 : 1 }),
    section === "supports" && !isThermal(store.document) && supportSigns(frame, item),
    size && places.map((at) => arrow(at, entry.force, length)),
    named && h("text", { x: middle[0] + 9, y: middle[1] - 9 }, `${entry.case ?? ""}`),
    isSelected && size && handle("aim", tip),
    isSelected && !isPoint && handle("start", toPixels(frame, box.left, box.bottom)),
    isSelected && !isPoint && handle("end", toPixels(frame, box.right, box.top)),
  );
}

/** The supports and the loads that can be edited. @param {Store} store @param {Frame} frame */
export function editableMarks(store, frame) {
  const loads = itemsOf(store.document, "loads");
  const largest = Math.max(...loads.map(({ entry }) => Math.hypot(...(entry.force ?? []))));
  const items = [...itemsOf(store.document, "supports"), ...loads];
  return items.map((item) => mark(store, frame, item, largest));
}

/** Dots on the nodes of holes, springs and the like. @param {Frame} frame @param {Answer} read */
export function keptMarks(frame, { document, problem }) {
  const { columns, rows } = frame.grid;
  const nodes = decode(problem?.nodes ?? "");
  const dots = NODE_KINDS.map((kind, bit) => {
    const edited = bit < 2 ? itemsOf(document, /** @type {Section} */ (kind)) : [];
    let d = "";
    nodes.forEach((bits, node) => {
      if (!(bits & (1 << bit))) return;
      const [x, y] = [node % (columns + 1), rows - Math.floor(node / (columns + 1))];
      const holds = (/** @type {Placed} */ { box }) =>
        box.left <= x && x <= box.right && box.bottom <= y && y <= box.top;
      if (!edited.some(holds)) d += `M${toPixels(frame, x, y)}h0`;
    });
    return h("path", { class: `tg-dots tg-${kind}`, d });
  });
  const arrows = [
    ["holes", "force", "loads"],
    ["outputs", "direction", "outputs"],
  ].map(([section, key, kind]) =>
    /** @type {Entry[]} */ (document[section] ?? [])
      .filter((entry) => entry[key]?.length === 2 && "x" in entry && "y" in entry)
      .flatMap((entry) => spread(frame, boxOf(frame.grid, entry)).map((at) => [at, entry[key]]))
      .map(([at, vector]) => h("g", { class: `tg-${kind}` }, arrow(at, vector, ARROW))),
  );
  return [dots, arrows];
}
