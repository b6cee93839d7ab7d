// Asks for designs, one request at a time. The next request is always for the drawing as it is
// then, so none waits in a queue while it goes stale.

import { equal } from "./store.js";

const REST = 100; // milliseconds without a change, after which a design is improved

export class Designing extends EventTarget {
  /** The latest answer for each panel, which may be for an earlier drawing. @type {Answer[]} */
  answers = [];
  /** The latest answer whose problem could be read. @type {Answer | undefined} */
  lastRead;
  #busy = false;
  #resting = true;
  #lastPanel = -1;
  #timer = 0;

  /** @param {import("./store.js").Store} store @param {Host} host */
  constructor(store, host) {
    super();
    this.store = store;
    this.host = host;
    let seen = store.document;
    store.addEventListener("change", () => {
      if (seen !== store.document) {
        seen = store.document;
        this.#resting = false;
        clearTimeout(this.#timer);
        this.#timer = setTimeout(() => {
          this.#resting = true;
          this.run();
        }, REST);
      }
      this.run();
    });
  }

  /** The panel's answer, if it is for the present problem and designer. @param {number} panel */
  current(panel) {
    const answer = this.answers[panel];
    const { designers, document } = this.store;
    return answer?.designer === designers[panel] && equal(answer.document, document)
      ? answer
      : undefined;
  }

  async run() {
    if (this.#busy) return;
    this.#busy = true;
    for (let job = this.#next(); job; job = this.#next()) {
      const { document, designers, fieldsCase } = this.store;
      const asked = {
        document,
        designer: designers[job.panel],
        stage: job.stage,
        moving: !this.#resting,
      };
      const reply = await this.host.request({ kind: "design", ...asked, fields: fieldsCase });
      const answer = { ...reply, ...asked, loadCase: fieldsCase };
      this.answers[job.panel] = answer;
      if (answer.problem) this.lastRead = answer;
      this.#lastPanel = job.panel;
      this.dispatchEvent(new Event("change"));
    }
    this.#busy = false;
  }

  /** The quickest stage that is due. The panels take turns. */
  #next() {
    const jobs = this.store.designers.map((_, panel) => ({ panel, stage: this.#due(panel) }));
    const turn = (/** @type {{panel: number}} */ job) => Number(job.panel === this.#lastPanel);
    return jobs
      .filter((job) => job.stage >= 0)
      .sort((one, other) => one.stage - other.stage || turn(one) - turn(other))[0];
  }

  /** The stage to ask for, or -1. @param {number} panel */
  #due(panel) {
    const answer = this.current(panel);
    if (!answer) return 0;
    if (answer.error) return -1;
    const wanted = this.store.fieldsCase;
    if (wanted !== null && wanted !== answer.loadCase) return answer.stage;
    if (!this.#resting) return -1;
    if (answer.moving) return answer.stage; // for its figures, which a drag has no time for
    return answer.final ? -1 : answer.stage + 1;
  }
}
