// The layers under the supports and the loads: the design, its fields and the passive regions.
// They are drawn in elements, from the top left.

import { h } from "./dom.js";
import { keptParts } from "./edits.js";
import { decode } from "./files.js";
import { gridOf, sameSize } from "./grid.js";
import { maskOf, runsOf } from "./painting.js";
import { equal } from "./store.js";

// Matplotlib's viridis, as in the package's other pictures.
const COLOURS = (
  "#440154 #482173 #433e85 #38588c #2d708e #25858e " +
  "#1e9b8a #2ab07f #52c569 #86d549 #c2df23 #fde725"
).split(" ");
const DEFLECTION = 0.06; // the largest displacement, as a share of the grid's longer side

/** @param {string} text */
const floats = (text) => new Float32Array(decode(text).buffer);

/** @param {number[][]} runs */
const flatPath = (runs) =>
  runs.map(([row, first, end]) => `M${first} ${row}H${end}v1H${first}z`).join("");

/** @param {number[][]} runs @param {(row: number, column: number) => string} place */
function deflectedPath(runs, place) {
  const outlines = runs.map(([row, first, end]) => {
    const columns = Array.from({ length: end - first + 1 }, (_, index) => first + index);
    const below = columns.map((column) => place(row + 1, column)).reverse();
    return `M${[...columns.map((column) => place(row, column)), ...below].join(" ")}z`;
  });
  return outlines.join("");
}

/** @param {Grid} grid @param {number[][]} runs @param {Float32Array} displacement */
function deflect({ columns, rows }, runs, displacement) {
  const count = (columns + 1) * (rows + 1);
  let largest = 0;
  for (const [row, first, end] of runs) {
    for (let node = row * (columns + 1) + first; node <= row * (columns + 1) + end; node++) {
      largest = Math.max(largest, Math.hypot(displacement[node], displacement[count + node]));
    }
  }
  const zoom = Number(((DEFLECTION * Math.max(columns, rows)) / (largest || 1)).toPrecision(2));
  /** @param {number} row @param {number} column */
  const place = (row, column) => {
    const node = row * (columns + 1) + column;
    const [x, y] = [column + zoom * displacement[node], row - zoom * displacement[count + node]];
    return `${x.toFixed(2)},${y.toFixed(2)}`;
  };
  return { zoom, toPath: (/** @type {number[][]} */ some) => deflectedPath(some, place) };
}

/**
 * Draw a design, and the legend of its fields.
 * @param {Answer} answer @param {boolean} stress @param {boolean} deflection
 */
function drawDesign({ document, design, fields }, stress, deflection) {
  const grid = gridOf(document);
  const material = decode(design?.material ?? "");
  const runs = runsOf(grid, (element) => material[element]);
  const bent =
    deflection && fields?.displacement && deflect(grid, runs, floats(fields.displacement));
  const toPath = bent ? bent.toPath : flatPath;
  const paths = [
    bent && h("path", { class: "tg-undeflected", d: flatPath(runs) }),
    h("path", { class: "tg-material", d: toPath(runs) }),
  ];
  const legend = [bent && h("span", {}, `deflected × ${bent.zoom}`)];
  if (stress && fields) {
    const values = floats(fields.stress);
    const sorted = values.filter((_, element) => material[element]).sort();
    // The top hundredth is left off the scale, or one peak would darken all the rest.
    const high = sorted[Math.floor(0.99 * sorted.length)] || 1;
    const levels = values.map((value) => Math.min(Math.floor((12 * value) / high), 11));
    COLOURS.forEach((fill, level) => {
      const some = runsOf(grid, (element) => material[element] && levels[element] === level);
      paths.push(h("path", { class: "tg-stress", fill, d: toPath(some) }));
    });
    const steps = COLOURS.map((fill, x) => h("rect", { x, width: 1.05, height: 1, fill }));
    const scale = h("svg", { class: "tg-scale", viewBox: "0 0 12 1" }, steps);
    legend.unshift(h("span", {}, `${fields.name}: 0`, scale, `≥ ${Number(high.toPrecision(3))}`));
  }
  return { stress, deflection, paths, legend };
}

/** @type {WeakMap<Answer, ReturnType<typeof drawDesign>>} */
const drawn = new WeakMap();

/** @param {Answer} answer @param {{stress: boolean, deflection: boolean}} view */
export function designLayer(answer, { stress, deflection }) {
  let layer = drawn.get(answer);
  if (!layer || layer.stress !== stress || layer.deflection !== deflection) {
    layer = drawDesign(answer, stress, deflection);
    drawn.set(answer, layer);
  }
  return layer;
}

/**
 * Whether an answer still shows where the parts lie that the editor only keeps, such as holes.
 * @param {ProblemDocument} document @param {Answer} answer
 */
export const keepsSame = (document, answer) =>
  sameSize(gridOf(document), gridOf(answer.document)) &&
  equal(keptParts(document), keptParts(answer.document));

/** The painted regions, and those that only Python can work out.
 * @param {ProblemDocument} document @param {Answer | undefined} read */
export function regionLayer(document, read) {
  const regions = new Int8Array(decode(read?.problem?.regions ?? "").buffer);
  const wasPainted = maskOf(read?.document ?? document, "empty");
  return /** @type {Section[]} */ (["solid", "empty"]).map((section) => {
    const [mask, before] = [document, read?.document ?? document].map((d) => maskOf(d, section));
    const sign = section === "solid" ? 1 : -1;
    // Empty wins over solid, so paint has no effect in a hole.
    const inHole = (/** @type {number} */ e) => regions[e] === -1 && !wasPainted[e];
    const runs = runsOf(gridOf(document), (e) =>
      inHole(e) ? section === "empty" : mask[e] || (regions[e] === sign && !before[e]),
    );
    return h("path", { class: `tg-${section}`, d: flatPath(runs) });
  });
}
