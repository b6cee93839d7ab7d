// The studio as an anywidget. The kernel keeps the drawing, in the widget's `drawing`.

import { mount } from "./app.js";
import { equal } from "./store.js";

/** @param {{model: any, el: HTMLElement}} widget */
export function render({ model, el }) {
  // Every view of the widget hears every reply, so a request has a random id.
  const waiting = new Map();
  model.on("msg:custom", (/** @type {any} */ reply) => {
    waiting.get(reply.id)?.(reply);
    waiting.delete(reply.id);
  });
  const mounted = mount(el, {
    request: (message) =>
      new Promise((resolve) => {
        const id = `${Math.random()}`;
        waiting.set(id, resolve);
        try {
          model.send({ ...message, id });
        } catch {
          resolve({ error: "the kernel has ended.\nSave the problem, and run this cell again." });
        }
      }),
    restore: () => model.get("drawing"),
    keep(drawing) {
      model.set("drawing", drawing);
      model.save_changes();
    },
  });
  model.on("change:drawing", async () => {
    const store = await mounted;
    const { document, designers } = model.get("drawing");
    if (!store || equal([document, designers], [store.settled, store.designers])) return;
    store.designers = designers;
    store.view.selected = null;
    store.commit(document);
  });
}
