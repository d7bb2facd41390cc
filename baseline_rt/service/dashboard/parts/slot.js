// A place for a part that is built for one thing, such as a person, and thrown away with it.

import { html } from "./dom.js";

/** @import { Part } from "../app/main.js" */

/** @param {AbortSignal} [left] aborts when the slot itself is thrown away */
export function slot(left) {
  const root = html("div");
  /** @type {{part: Part, key: unknown[], leaving: AbortController} | undefined} */
  let shown;
  left?.addEventListener("abort", () => shown?.leaving.abort());
  return {
    root,
    /**
     * Draw the part, after building it anew if anything in `key` has changed.
     * @param {unknown[]} key
     * @param {(left: AbortSignal) => Part} build
     */
    draw(key, build) {
      if (!shown || shown.key.some((each, i) => each !== key[i])) {
        shown?.leaving.abort();
        const leaving = new AbortController();
        shown = { part: build(leaving.signal), key, leaving };
        root.replaceChildren(shown.part.root);
      }
      shown.part.draw();
    },
  };
}

/** @type {(root: Element) => Part} */
export const still = (root) => ({ root, draw() {} });

/**
 * Run `action` only when called with another value than the last time.
 * @template Value
 * @param {(value: Value) => void} action
 * @returns {(value: Value) => void}
 */
export function onChange(action) {
  /** @type {[Value] | undefined} */
  let last;
  return (value) => {
    if (last && last[0] === value) return;
    last = [value];
    action(value);
  };
}
