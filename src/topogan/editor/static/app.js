// Puts the studio into an element, and draws it anew whenever something changes.

import { button } from "./controls.js";
import { Designing } from "./designing.js";
import { h, patch } from "./dom.js";
import { pressKey } from "./gestures.js";
import { panel } from "./panel.js";
import { sidebar } from "./sidebar.js";
import { Store } from "./store.js";
import { toolBar, topBar } from "./toolbar.js";

/** @typedef {{host: Host, store: Store, designing: Designing, choices: Choices, size: number[]}} App */

/** @param {App} app */
function view(app) {
  const { store } = app;
  const dismiss = button("×", () => store.show({ notice: "" }), { "aria-label": "Dismiss" });
  return [
    topBar(app),
    h(
      "div",
      { class: "tg-stage" },
      toolBar(app),
      h(
        "div",
        { class: "tg-panels" },
        store.designers.map((_, index) => panel(app, index)),
      ),
      store.view.notice &&
        h("div", { class: "tg-notice", role: "alert" }, store.view.notice, dismiss),
    ),
    sidebar(app),
  ];
}

/** @param {HTMLElement} element @param {Host} host */
export async function mount(element, host) {
  const root = element.appendChild(document.createElement("div"));
  root.className = "tg-studio";
  root.dataset.lmSuppressShortcuts = "true"; // JupyterLab's, such as D D to delete the cell
  patch(root, [h("p", { class: "tg-quiet" }, "Waiting for Python…")]);
  const { drawing, choices, error } = await host.request({ kind: "start" });
  if (error) {
    patch(root, [h("p", { class: "tg-error" }, error)]);
    return;
  }
  const restored = host.restore(drawing);
  const offered = restored.designers.every((name) => choices.designers.includes(name));
  const store = new Store(
    offered ? restored : { ...restored, designers: drawing.designers },
    host.keep,
  );
  const designing = new Designing(store, host);
  const app = { host, store, designing, choices, size: [0, 0] };

  let requested = false;
  const draw = () => {
    requested = false;
    patch(root, view(app));
  };
  const redraw = () => {
    if (!requested) requestAnimationFrame(draw);
    requested = true;
  };
  const observer = new ResizeObserver(([{ contentRect }]) => {
    const size = [contentRect.width, contentRect.height];
    if (`${size}` === `${app.size}`) return;
    app.size = size;
    patch(root, view(app));
  });
  store.addEventListener("change", redraw);
  designing.addEventListener("change", redraw);
  root.addEventListener("keydown", (event) => pressKey(store, event));
  patch(root, view(app));
  observer.observe(/** @type {Element} */ (root.querySelector(".tg-sheet")));
  designing.run();
  return store;
}
