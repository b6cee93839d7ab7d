// Buttons, menus, and fields for typed values.

import { h } from "./dom.js";

/** @typedef {import("./store.js").Store} Store */

/** A typed value that cannot be used. Its message gives the remedy. */
export class Mistyped extends Error {}

/** @param {string} text */
export function parseNumber(text) {
  const plain = text.trim().replace("−", "-");
  if (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(plain) && Math.abs(Number(plain)) < 1e15) {
    return Number(plain);
  }
  throw new Mistyped("Use a plain number, like 12 or 0.4, with no comma and no unit.");
}

/** A coordinate, or a range such as "0 to 48", "0..48" or "[0, 48]". @param {string} text */
export function parseSpan(text) {
  const listed = text.trim().match(/^\[(.*),(.*)\]$/);
  const ends = listed?.slice(1) ?? text.split(/to|\.\.|–|:|(?<=\d\s*)-/i);
  try {
    const [low, high = low] = ends.map(parseNumber).sort((a, b) => a - b);
    if (ends.length <= 2) return low === high ? low : [low, high];
  } catch {
    // The message below covers both kinds of value.
  }
  throw new Mistyped("Use a number like 12 or 0.5, or a range like 0 to 48.");
}

/**
 * A text field. `apply` gets what was typed, and may throw `Mistyped`.
 * @param {Store} store @param {string} name @param {Span | string} value
 * @param {(text: string) => void} apply
 */
export function field(store, name, value, apply, attributes = {}) {
  const text = [value].flat().join(" to ");
  const onchange = (/** @type {any} */ { target }) => {
    try {
      store.show({ notice: "" });
      apply(target.value);
    } catch (error) {
      if (!(error instanceof Mistyped)) throw error;
      store.show({ notice: `${name} is “${target.value}”. ${error.message}` });
      target.value = text;
    }
  };
  const common = { type: "text", spellcheck: "false", autocomplete: "off", "data-value": text };
  return h("input", { ...common, "aria-label": name, value: text, onchange, ...attributes });
}

/** @param {string} text @param {(event: Event) => void} onclick */
export const button = (text, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, text);

/**
 * A menu of `[value, text]` pairs, or of texts. With no `value` it is a list of actions, and shows
 * its name.
 * @param {string} name @param {(string | string[])[]} options @param {string | null} value
 * @param {(value: string) => void} choose
 */
export function menu(name, options, value, choose, attributes = {}) {
  const onchange = (/** @type {any} */ { target }) => {
    const chosen = target.value;
    if (value === null) target.value = "";
    choose(chosen);
  };
  // On a closed menu these keys would choose at once, and so carry out an action.
  const onkeydown = (/** @type {any} */ event) => {
    const chooses = /^(Arrow.+|Page.+|Home|End|\S)$/.test(event.key);
    if (value !== null || !chooses || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.target.showPicker?.();
  };
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    { "aria-label": name, value: value ?? "", onchange, onkeydown, ...attributes },
    value === null && h("option", { value: "", hidden: true }, name),
    pairs.map(([key, text]) => h("option", { value: key }, text)),
  );
}
