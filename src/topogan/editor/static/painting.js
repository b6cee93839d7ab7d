// Passive regions are boxes in the document, and masks (row 0 on top) under the brush.

import { itemsOf, withBoxes } from "./edits.js";
import { gridOf } from "./grid.js";

/** The elements whose centres lie in a section's boxes.
 * @param {ProblemDocument} document @param {Section} section */
export function maskOf(document, section) {
  const grid = gridOf(document);
  const mask = new Uint8Array(grid.columns * grid.rows);
  for (const { box } of itemsOf(document, section)) fill(mask, grid, box, 1);
  return mask;
}

/** @param {Uint8Array} mask @param {Grid} grid @param {Box} box @param {number} value */
function fill(mask, { columns, rows }, box, value) {
  const first = Math.max(Math.ceil(box.left - 0.5), 0);
  const end = Math.min(Math.floor(box.right + 0.5), columns);
  const top = Math.min(Math.floor(box.top + 0.5), rows);
  for (let y = Math.max(Math.ceil(box.bottom - 0.5), 0); y < top && first < end; y++) {
    const row = (rows - 1 - y) * columns;
    mask.fill(value, row + first, row + end);
  }
}

/**
 * List a mask's runs as `[row, first column, end column]`.
 * @param {Grid} grid @param {(element: number) => unknown} isMarked
 */
export function runsOf({ columns, rows }, isMarked) {
  const runs = [];
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const first = column;
      while (column < columns && isMarked(row * columns + column)) column++;
      if (column > first) runs.push([row, first, column]);
    }
  }
  return runs;
}

/** Cover a mask with boxes, by joining each run to an equal one above it.
 * @param {Grid} grid @param {Uint8Array} mask */
function boxesOf(grid, mask) {
  /** @type {Box[]} */
  const boxes = [];
  const open = new Map();
  for (const [row, left, right] of runsOf(grid, (element) => mask[element])) {
    const top = grid.rows - row;
    let box = open.get(`${left} ${right}`);
    if (box?.bottom !== top) {
      box = { left, right, bottom: top, top };
      boxes.push(box);
      open.set(`${left} ${right}`, box);
    }
    box.bottom--;
  }
  return boxes;
}

/** The elements under a square brush. @param {Point} point @param {number} size @returns {Box} */
export function brushAt({ x, y }, size) {
  const [left, bottom] = [x, y].map((centre) => Math.round(centre - size / 2));
  return { left, right: left + size, bottom, top: bottom + size };
}

/**
 * Draw a brush from one point to another. It replaces whatever region was there.
 * @param {ProblemDocument} document @param {Tool} tool @param {number} size
 * @param {Point} from @param {Point} to
 */
export function painted(document, tool, size, from, to) {
  const grid = gridOf(document);
  const steps = Math.ceil(2 * Math.hypot(to.x - from.x, to.y - from.y)) || 1;
  let changed = document;
  for (const section of /** @type {Section[]} */ (["solid", "empty"])) {
    const before = maskOf(document, section);
    const mask = before.slice();
    for (let step = 0; step <= steps; step++) {
      const x = from.x + ((to.x - from.x) * step) / steps;
      const y = from.y + ((to.y - from.y) * step) / steps;
      fill(mask, grid, brushAt({ x, y }, size), Number(section === tool));
    }
    if (mask.some((value, element) => value !== before[element])) {
      changed = withBoxes(changed, section, boxesOf(grid, mask));
    }
  }
  return changed;
}
