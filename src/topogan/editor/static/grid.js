// Conversions between a problem file's coordinates, the grid's nodes and a panel's pixels.

const MARGIN = 52; // pixels, for the arrows and the supports

/** @param {ProblemDocument} document @returns {Grid} */
export function gridOf({ width, height, element_size: side = 1, origin = [0, 0] }) {
  return { columns: Math.round(width / side), rows: Math.round(height / side), side, origin };
}

/** @param {Grid} one @param {Grid} other */
export const sameSize = (one, other) => one.columns === other.columns && one.rows === other.rows;

/** Drop the noise of floating point: 3 × 0.1 is 0.3. @param {number} value */
export const tidy = (value) => Number(value.toFixed(12)) + 0;

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {Grid} grid @param {Entry} entry @returns {Box} */
export function boxOf({ side, origin }, entry) {
  const [x, y] = [entry.x, entry.y].map((span, axis) =>
    [span].flat().map((end) => Number(((end - origin[axis]) / side).toFixed(6))),
  );
  const [left, right, bottom, top] = [x, y].flatMap((ends) => [
    Math.min(...ends),
    Math.max(...ends),
  ]);
  return { left, right, bottom, top };
}

/** The `x` and `y` of an entry that covers a box. @param {Grid} grid @param {Box} box */
export function placeOf({ side, origin }, { left, right, bottom, top }) {
  const [x, y] = [
    [left, right],
    [bottom, top],
  ].map((nodes, axis) => {
    const ends = nodes.map((node) => tidy(origin[axis] + node * side)).sort((a, b) => a - b);
    return ends[0] === ends[1] ? ends[0] : ends;
  });
  return { x, y };
}

/** @param {Grid} grid @param {Point} point @returns {Point} */
export function nearestNode({ columns, rows }, { x, y }) {
  return { x: clamp(Math.round(x), 0, columns), y: clamp(Math.round(y), 0, rows) };
}

/** Centre the grid in a panel. @param {Grid} grid @param {number[]} size @returns {Frame} */
export function frameOf(grid, [width, height]) {
  const { columns, rows } = grid;
  const fitted = Math.min((width - 2 * MARGIN) / columns, (height - 2 * MARGIN) / rows);
  const scale = Math.max(fitted, 0.01);
  return { grid, scale, left: (width - scale * columns) / 2, top: (height - scale * rows) / 2 };
}

/** @param {Frame} frame @param {number} x @param {number} y */
export function toPixels({ grid, scale, left, top }, x, y) {
  return [left + x * scale, top + (grid.rows - y) * scale];
}

/** @param {Frame} frame @param {number} x @param {number} y @returns {Point} */
export function toNodes({ grid, scale, left, top }, x, y) {
  return { x: (x - left) / scale, y: grid.rows - (y - top) / scale };
}
