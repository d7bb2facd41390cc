// The small pieces that every view is made of.

import { html, set } from "./dom.js";
import { percent } from "./format.js";
import { icon } from "./icons.js";

/** @import { Attributes, Child } from "./dom.js" */
/** @typedef {"good" | "fair" | "poor" | "accent" | "neutral"} Tone */

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => html("span", { class: "badge", "data-tone": tone }, text);

/** @type {(...children: Child[]) => HTMLElement} */
export const row = (...children) => html("div", { class: "row" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const apart = (...children) => html("div", { class: "row apart" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const stack = (...children) => html("div", { class: "stack" }, ...children);

/** @type {(layout: string, ...children: Child[]) => HTMLElement} */
export const columns = (layout, ...children) =>
  html("div", { class: `columns ${layout}` }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const card = (...children) => html("section", { class: "card" }, ...children);

/**
 * A card of the signal as it is now, which turns grey when that goes stale.
 * @type {(...children: Child[]) => HTMLElement}
 */
export const currentCard = (...children) => html("section", { class: "card current" }, ...children);

/** @type {(title: Child, caption?: Child) => HTMLElement} */
export const heading = (title, caption) =>
  html("div", { class: "heading" }, html("h2", {}, title), caption && html("small", {}, caption));

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const field = (label, control) =>
  html("label", { class: "field" }, html("span", {}, label), control);

/** @type {(value: string, label?: string) => HTMLOptionElement} */
export const option = (value, label = value) => html("option", { value }, label);

/** @type {(view: string, label: string) => HTMLElement} */
export const linkTo = (view, label) =>
  html("a", { class: "button primary", href: `#${view}` }, label);

/** @type {(title: string, text: string, next?: Child) => HTMLElement} */
export const emptyState = (title, text, next) =>
  html("section", { class: "card empty" }, html("h2", {}, title), html("p", {}, text), next);

/** @type {(tone: Tone, symbol: string, title: string, ...more: Child[]) => HTMLElement} */
export const notice = (tone, symbol, title, ...more) =>
  html(
    "div",
    { class: "notice", "data-tone": tone },
    icon(symbol),
    html("div", {}, html("strong", {}, title), ...more.map((part) => part && html("p", {}, part))),
  );

/** @type {(...keys: [kind: string, label: string][]) => HTMLElement} */
export const legend = (...keys) =>
  html(
    "ul",
    { class: "legend" },
    ...keys.map(([kind, label]) => html("li", { class: kind }, label)),
  );

/** @type {(...entries: [label: string, value: string][]) => HTMLElement} */
export const figures = (...entries) =>
  html(
    "dl",
    { class: "figures" },
    ...entries.map(([label, value]) =>
      html("div", {}, html("dt", {}, label), html("dd", {}, value)),
    ),
  );

/** @param {number} share */
export const shareBar = (share) =>
  html(
    "span",
    { class: "row" },
    html("meter", { value: share, "aria-hidden": "true" }),
    percent(share),
  );

/**
 * A button that ignores presses while its action runs, and keeps the focus meanwhile. It also
 * ignores the second half of a double click, which may land on one that has just taken its place.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = html("button", { type: "button", class: "button", ...attributes }, label);
  element.onclick = async (event) => {
    event.preventDefault();
    if (element.ariaBusy || event.detail > 1) return;
    if (element.type === "submit" && !element.form?.reportValidity()) return;
    set(element, { "aria-busy": "true" });
    try {
      await action();
    } finally {
      set(element, { "aria-busy": null });
    }
  };
  return element;
}

/**
 * Show the second of two parts or else the first, and hand the focus from one's control to the other's.
 * @param {boolean} showsSecond
 * @param {[part: HTMLElement, control: HTMLElement][]} pair
 */
export function swap(showsSecond, ...pair) {
  const [[going], [coming, control]] = showsSecond ? pair : pair.toReversed();
  const hadFocus = going.contains(document.activeElement);
  [going.hidden, coming.hidden] = [true, false];
  if (hadFocus) control.focus({ preventScroll: true });
}
