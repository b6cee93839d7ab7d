// The studio as a page of `topogan studio`. The browser's tab keeps the drawing.

import { mount } from "./app.js";

let key = ""; // another starting problem has another drawing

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
        error: "The server does not answer.\nRun topogan studio again, and reload this page.",
      };
    }
  },
  restore(start) {
    key = JSON.stringify(start.document);
    return JSON.parse(sessionStorage.getItem(key) ?? "null") ?? start;
  },
  keep: (drawing) => sessionStorage.setItem(key, JSON.stringify(drawing)),
});
