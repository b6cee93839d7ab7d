// Opening, saving and exporting. The browser reads and writes the files, and Python sees no path.

/** @typedef {import("./app.js").App} App */

const MAX_FILE = 2 ** 20; // bytes, as for any problem file

/** @param {string} base64 */
export function decode(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/** @param {string} name @param {BlobPart} content */
function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Send a request. If it fails, show why and return null. @param {App} app @param {object} request */
async function ask({ host, store }, request) {
  const reply = await host.request(request);
  const notice = reply.error ?? reply.warnings?.join("\n");
  if (notice) store.show({ notice });
  return reply.error ? null : reply;
}

/** Replace the drawing, as a step that can be undone.
 * @param {App} app @param {{name: string, content?: string}} source */
export async function open(app, source) {
  const reply = await ask(app, { kind: "open", ...source });
  if (!reply) return;
  app.store.show({ selected: null, notice: "" });
  app.store.commit(reply.document);
}

/** @param {App} app @param {File} file */
export async function upload(app, file) {
  if (file.size > MAX_FILE) {
    app.store.show({ notice: `${file.name} is over the limit of 1 MiB.\nUse a problem file.` });
    return;
  }
  const bytes = new Uint8Array(await file.arrayBuffer());
  const content = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  await open(app, { name: file.name, content });
}

/** @param {App} app */
export async function saveProblem(app) {
  const { document } = app.store;
  const { text } = await app.host.request({ kind: "save", document });
  // Even with Python gone the drawing is saved, for JSON is a problem file too.
  download(text ? "problem.yaml" : "problem.json", text ?? JSON.stringify(document, null, 2));
}

/** @param {App} app @param {string} designer @param {string} format */
export async function exportPart(app, designer, format) {
  const reply = await ask(app, { kind: "export", document: app.store.document, designer, format });
  if (reply) download(`design.${format}`, decode(reply.content));
}
