// What the pointer (a mouse, a finger or a pen) and the keyboard do to the drawing.

import { moved, withBox, withNew, without, withValues } from "./edits.js";
import { boxOf, nearestNode, toNodes } from "./grid.js";
import { painted } from "./painting.js";

/** @typedef {import("./store.js").Store} Store */
/** @typedef {(point: Point) => ProblemDocument} Drag */

const AIM_STEP = Math.PI / 36; // a load turns by 5 degrees
const MAX_BOXES = 1000; // the entries that a section of a problem file may have
const SHORTEST_LINE = 8; // pixels; a shorter drag places a point
/** @type {Record<string, number[]>} */
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
/** @type {WeakMap<Store, {pointer: number, drag: Drag}>} */
const gestures = new WeakMap();

/** @param {Tool} tool */
export const isBrush = (tool) => tool === "solid" || tool === "empty" || tool === "erase";

/** The event handlers of a panel's drawing. @param {Store} store @param {Frame} frame */
export function pointerHandlers(store, frame) {
  /** @param {any} event */
  const pointOf = (event) => {
    const { left, top } = event.currentTarget.getBoundingClientRect();
    return toNodes(frame, event.clientX - left, event.clientY - top);
  };
  /** @param {PointerEvent} event @param {() => void} finish */
  const end = (event, finish) => {
    if (gestures.get(store)?.pointer !== event.pointerId) return;
    gestures.delete(store);
    if (!isBrush(store.view.tool)) store.view.tool = "move";
    finish();
  };
  return {
    /** @param {any} event */
    onpointerdown(event) {
      if (event.button || gestures.has(store)) return;
      // A value that is being typed is committed as its field loses the focus, so that comes first.
      event.currentTarget.focus({ preventScroll: true });
      const drag = beginDrag(store, frame, pointOf(event), event.target);
      if (!drag) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      gestures.set(store, { pointer: event.pointerId, drag });
      store.preview(drag(pointOf(event)));
    },
    /** @param {PointerEvent} event */
    onpointermove(event) {
      const gesture = gestures.get(store);
      if (gesture?.pointer === event.pointerId) store.preview(gesture.drag(pointOf(event)));
      if (isBrush(store.view.tool)) store.show({ pointer: pointOf(event) });
    },
    onpointerleave: () => store.show({ pointer: null }),
    onpointerup: (/** @type {PointerEvent} */ event) => end(event, () => store.commit()),
    onpointercancel: (/** @type {PointerEvent} */ event) => end(event, () => store.cancel()),
  };
}

/**
 * @param {Store} store @param {Frame} frame @param {Point} start @param {Element} target
 * @returns {Drag | undefined}
 */
function beginDrag(store, frame, start, target) {
  const { document, view } = store;
  const { tool } = view;
  if (tool === "supports" || tool === "loads") {
    store.show({ selected: { section: tool, index: document[tool].length } });
    return (point) => withNew(document, tool, lineBetween(frame, start, point));
  }
  if (isBrush(tool)) {
    let last = start;
    return (point) => {
      const from = last;
      last = point;
      const next = painted(store.document, tool, view.brush, from, point);
      if (!(next.solid?.length > MAX_BOXES || next.empty?.length > MAX_BOXES)) return next;
      store.show({ notice: "The painting is too detailed. Erase some, or use a wider brush." });
      return store.document;
    };
  }
  const data = /** @type {any} */ (target.closest("[data-section]"))?.dataset;
  const item = data ? { section: data.section, index: Number(data.index) } : null;
  store.show({ selected: item });
  if (!item) return;
  const handle = target.getAttribute("data-handle");
  if (handle === "aim") return aiming(document, item, frame.grid, start);
  if (handle) return stretching(document, item, frame.grid, handle);
  return (point) => moved(document, item, point.x - start.x, point.y - start.y);
}

/** A point, or a line along the nearer axis. @param {Frame} frame @param {Point} start
 * @param {Point} point @returns {Box} */
function lineBetween({ grid, scale }, start, point) {
  const [dx, dy] = [point.x - start.x, point.y - start.y].map(Math.abs);
  const from = nearestNode(grid, start);
  const to = Math.max(dx, dy) * scale < SHORTEST_LINE ? from : nearestNode(grid, point);
  const [right, top] = dx >= dy ? [to.x, from.y] : [from.x, to.y];
  return { left: from.x, right, bottom: from.y, top };
}

/** Drag one end of a line, or a corner of a box.
 * @param {ProblemDocument} document @param {Item} item @param {Grid} grid @param {string} handle
 * @returns {Drag} */
function stretching(document, item, grid, handle) {
  const box = boxOf(grid, document[item.section][item.index]);
  const [xEnd, yEnd] = handle === "start" ? ["left", "bottom"] : ["right", "top"];
  return (point) => {
    const { x, y } = nearestNode(grid, point);
    const ends = {
      ...(box.left < box.right && { [xEnd]: x }),
      ...(box.bottom < box.top && { [yEnd]: y }),
    };
    return withBox(document, item, { ...box, ...ends });
  };
}

/** Turn a force towards the pointer. It keeps its size.
 * @param {ProblemDocument} document @param {Item} item @param {Grid} grid @param {Point} start
 * @returns {Drag} */
function aiming(document, item, grid, start) {
  const entry = document.loads[item.index];
  const { left, right, bottom, top } = boxOf(grid, entry);
  return ({ x, y }) => {
    if (x === start.x && y === start.y) return document;
    const angle = Math.atan2(y - (bottom + top) / 2, x - (left + right) / 2);
    const snapped = Math.round(angle / AIM_STEP) * AIM_STEP;
    const force = [Math.cos(snapped), Math.sin(snapped)].map((share) =>
      Math.abs(share) < 1e-9 ? 0 : Number((share * Math.hypot(...entry.force)).toPrecision(6)),
    );
    return withValues(document, item, { force });
  };
}

/** @param {Store} store @param {any} event */
export function pressKey(store, event) {
  event.stopPropagation(); // or a notebook would act on the key too
  const { value, dataset } = event.target;
  if (event.target.matches("input[type=text]") && value !== dataset.value) {
    if (event.key === "Escape") event.target.value = dataset.value;
    return; // while a value is being typed, its field has the keys
  }
  const { selected } = store.view;
  const sheet = event.target.closest(".tg-sheet");
  const letter = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
  if (event.key === "Escape") {
    gestures.delete(store);
    store.cancel();
    store.show({ tool: "move" });
  } else if (gestures.has(store)) return;
  else if (letter === "y" || (letter === "z" && event.shiftKey)) store.redo();
  else if (letter === "z") store.undo();
  else if (!sheet || !selected || !store.document[selected.section]?.[selected.index]) return;
  else if (event.key in ARROW_KEYS) {
    const [x, y] = ARROW_KEYS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
    store.commit(moved(store.document, selected, x, y));
  } else if (event.key === "Delete" || event.key === "Backspace") {
    sheet.focus();
    store.view.selected = null;
    store.commit(without(store.document, selected));
  } else return;
  event.preventDefault();
}
