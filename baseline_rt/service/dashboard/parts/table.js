// Tables. On a phone each row becomes a block, in which every cell carries its column's title.

import { html } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * @param {string} label
 * @param {string[]} titles
 * @param {string} kind
 */
export function table(label, titles, kind) {
  const head = html("tr", {}, ...titles.map((title) => html("th", { scope: "col" }, title)));
  const body = html("tbody");
  return {
    root: html(
      "div",
      { class: `scroller ${kind}`, tabindex: 0, role: "region", "aria-label": label },
      html("table", {}, html("thead", {}, head), body),
    ),
    body,
    /** @param {Child[]} cells */
    row: (cells) =>
      html("tr", {}, ...cells.map((cell, i) => html("td", { "data-title": titles[i] }, cell))),
  };
}
