// Edits of a problem document. Each returns a new one, and keeps all that it does not know.

import { boxOf, clamp, gridOf, placeOf, tidy } from "./grid.js";

/** @type {Section[]} */
const SECTIONS = ["supports", "loads", "solid", "empty"];
const FIGURES = ["circle", "polygon", "edge"];
const EDITED_KEYS = ["version", "width", "height", "volume_fraction", "domain_fraction"];

/** @param {ProblemDocument} document */
export const isThermal = (document) => document.physics?.kind === "conduction";

/** @param {ProblemDocument} document */
export const budgetKey = (document) =>
  "domain_fraction" in document ? "domain_fraction" : "volume_fraction";

/** @param {Entry} entry */
const isEditable = (entry) => "x" in entry && "y" in entry && !FIGURES.some((key) => key in entry);

/**
 * The entries of a section that are points, lines or boxes.
 * @param {ProblemDocument} document @param {Section} section
 * @returns {(Item & {entry: Entry, box: Box})[]}
 */
export function itemsOf(document, section) {
  const grid = gridOf(document);
  return /** @type {Entry[]} */ (document[section] ?? []).flatMap((entry, index) =>
    isEditable(entry) ? [{ section, index, entry, box: boxOf(grid, entry) }] : [],
  );
}

/** All else that the document holds, by key. @param {ProblemDocument} document */
export function keptParts(document) {
  return Object.entries(document).flatMap(([key, value]) => {
    if (!SECTIONS.some((section) => section === key)) {
      return EDITED_KEYS.includes(key) ? [] : [[key, value]];
    }
    const kept = value.filter((/** @type {Entry} */ entry) => !isEditable(entry));
    return kept.length ? [[key, kept]] : [];
  });
}

/** The load cases' names, in the solver's order. @param {ProblemDocument} document */
export function loadCases(document) {
  const holes = /** @type {Entry[]} */ (document.holes ?? []);
  const loads = [...document.loads, ...holes.filter((hole) => "force" in hole || "heat" in hole)];
  return [...new Set(loads.map((load) => `${load.case ?? ""}`))];
}

/** @param {ProblemDocument} document @param {Section} section @param {Entry[]} entries */
function withSection(document, section, entries) {
  const changed = { ...document, [section]: entries };
  if (!entries.length && (section === "solid" || section === "empty")) delete changed[section];
  return changed;
}

/**
 * Set keys of an entry. A value of `undefined` removes its key.
 * @param {ProblemDocument} document @param {Item} item @param {Entry} values
 */
export function withValues(document, { section, index }, values) {
  const pairs = Object.entries({ ...document[section][index], ...values });
  const entry = Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
  return withSection(document, section, document[section].with(index, entry));
}

/** @param {ProblemDocument} document @param {Item} item @param {Box} box */
export const withBox = (document, item, box) =>
  withValues(document, item, placeOf(gridOf(document), box));

/** @param {ProblemDocument} document @param {Item} item */
export const without = (document, { section, index }) =>
  withSection(document, section, document[section].toSpliced(index, 1));

/** Replace a section's boxes. @param {ProblemDocument} document @param {Section} section
 * @param {Box[]} boxes */
export function withBoxes(document, section, boxes) {
  const kept = (document[section] ?? []).filter((/** @type {Entry} */ e) => !isEditable(e));
  const grid = gridOf(document);
  return withSection(document, section, [...kept, ...boxes.map((box) => placeOf(grid, box))]);
}

/**
 * Add an entry at the end of a section. A load is like the last one, so that it has its scale.
 * @param {ProblemDocument} document @param {Section} section @param {Box} box
 */
export function withNew(document, section, box) {
  /** @type {Entry} */
  const entry = placeOf(gridOf(document), box);
  const last =
    document.loads.at(-1) ??
    document.holes?.findLast((/** @type {Entry} */ e) => e.force ?? e.heat);
  if (section === "supports" && !isThermal(document)) entry.fix = "xy";
  if (section === "loads") {
    if (isThermal(document)) entry.heat = last?.heat ?? 1;
    else entry.force = last?.force ?? [0, -1];
    if (last?.case !== undefined) entry.case = last.case;
  }
  return withSection(document, section, [...(document[section] ?? []), entry]);
}

/** Move an entry by whole nodes, as far as the grid allows.
 * @param {ProblemDocument} document @param {Item} item @param {number} x @param {number} y */
export function moved(document, item, x, y) {
  const grid = gridOf(document);
  const { left, right, bottom, top } = boxOf(grid, document[item.section][item.index]);
  if (!Math.round(x) && !Math.round(y)) return document;
  const dx = clamp(Math.round(left + x) - left, -left, grid.columns - right);
  const dy = clamp(Math.round(bottom + y) - bottom, -bottom, grid.rows - top);
  const box = { left: left + dx, right: right + dx, bottom: bottom + dy, top: top + dy };
  return withBox(document, item, box);
}

/** Change the grid, and stretch what is drawn with it. A region stays at least one element wide.
 * @param {ProblemDocument} document @param {number} columns @param {number} rows */
export function resized(document, columns, rows) {
  const grid = gridOf(document);
  let changed = { ...document, width: tidy(columns * grid.side), height: tidy(rows * grid.side) };
  for (const item of SECTIONS.flatMap((section) => itemsOf(document, section))) {
    const [left, right] = stretched(item.box.left, item.box.right, grid.columns, columns);
    const [bottom, top] = stretched(item.box.bottom, item.box.top, grid.rows, rows);
    changed = withBox(changed, item, { left, right, bottom, top });
  }
  return changed;
}

/** @param {number} low @param {number} high @param {number} before @param {number} after */
function stretched(low, high, before, after) {
  if (before === after) return [low, high];
  const [start, end] = [low, high].map((node) => Math.round((node * after) / before));
  if (start < end || low === high) return [start, end];
  return end < after ? [start, end + 1] : [start - 1, end];
}
