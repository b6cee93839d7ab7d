// The drawing, its undo history, and how it is being looked at.

import { loadCases } from "./edits.js";

/** @param {unknown} one @param {unknown} other */
export const equal = (one, other) => one === other || JSON.stringify(one) === JSON.stringify(other);

export class Store extends EventTarget {
  /** @type {ProblemDocument[]} */ past = [];
  /** @type {ProblemDocument[]} */ future = [];
  view = {
    /** @type {Tool} */ tool: "move",
    /** @type {Item | null} */ selected: null,
    /** @type {Point | null} */ pointer: null,
    brush: 6,
    stress: false,
    deflection: false,
    loadCase: 0,
    notice: "",
  };

  /** @param {Drawing} drawing @param {(drawing: Drawing) => void} keep */
  constructor({ document, designers }, keep) {
    super();
    this.document = document;
    this.settled = document; // as it was before the present gesture
    this.designers = designers;
    this.keep = keep;
  }

  /** The load case whose fields are wanted, or null. */
  get fieldsCase() {
    const { stress, deflection, loadCase } = this.view;
    const last = Math.max(loadCases(this.document).length - 1, 0);
    return stress || deflection ? Math.min(loadCase, last) : null;
  }

  /** @param {Item} item */
  isSelected({ section, index }) {
    return this.view.selected?.section === section && this.view.selected.index === index;
  }

  /** Show a document in the middle of a gesture. @param {ProblemDocument} document */
  preview(document) {
    if (equal(document, this.document)) return;
    this.document = document;
    this.show({ notice: "" });
  }

  /** End a gesture, or make a change at once, as one step to undo. */
  commit(document = this.document) {
    if (!equal(document, this.settled)) {
      this.past.push(this.settled);
      this.future = [];
    }
    this.#settle(document);
  }

  cancel() {
    this.#settle(this.settled);
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  /** @param {string[]} designers */
  choose(designers) {
    this.designers = designers;
    this.commit();
  }

  /** @param {Partial<Store["view"]>} view */
  show(view) {
    Object.assign(this.view, view);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {ProblemDocument[]} from @param {ProblemDocument[]} to */
  #travel(from, to) {
    const document = from.pop();
    if (!document) return;
    to.push(this.settled);
    this.view.selected = null;
    this.#settle(document);
  }

  /** @param {ProblemDocument} document */
  #settle(document) {
    if (!equal(document, this.document)) this.document = document;
    this.settled = this.document;
    this.keep({ document: this.document, designers: this.designers });
    this.show({});
  }
}
