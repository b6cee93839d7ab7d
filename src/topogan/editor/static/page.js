// The studio as a page of `topogan studio`. The browser's tab keeps the drawing.

import { mount } from "./app.js";
import { equal } from "./store.js";

const KEY = "topogan studio";
/** What the server started with. A drawing is restored only for the same. @type {Drawing} */
let start;

mount(document.body, {
  async request(message) {
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch("api", {
        method: "POST",
        headers,
        body: JSON.stringify(message),
      });
      return await response.json();
    } catch {
      return {
        error: "the server does not answer.\nRun topogan studio again, and reload this page.",
      };
    }
  },
  restore(given) {
    start = given;
    const kept = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
    if (!equal(kept?.start.document, start.document)) return start;
    const sameModels = equal(kept.start.designers, start.designers);
    return sameModels ? kept.drawing : { ...kept.drawing, designers: start.designers };
  },
  keep: (drawing) => sessionStorage.setItem(KEY, JSON.stringify({ start, drawing })),
});
