// The questions that must be answered before anything else happens.

import { button, field, row } from "./controls.js";
import { html } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Resolves, once the dialog closes, to whether it was submitted.
 * @param {string} title
 * @param {AbortSignal} left closes it, since what it asks about is no longer on show
 * @param {Child[]} content
 * @returns {Promise<boolean>}
 */
export function ask(title, left, ...content) {
  const form = html("form", { class: "stack" }, html("h2", {}, title), ...content);
  const dialog = html("dialog", { "aria-label": title }, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close("submitted");
  };
  left.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "submitted");
    };
  });
}

/** @param {string} label */
export function closeButton(label) {
  const element = button(label, () => element.closest("dialog")?.close());
  return element;
}

/** @type {(title: string, consequence: string, verb: string, left: AbortSignal) => Promise<boolean>} */
export function confirmLoss(title, consequence, verb, left) {
  const confirm = html("button", { class: "button primary danger" }, verb);
  const answers = row(closeButton("Cancel"), confirm);
  return ask(title, left, html("p", { class: "muted" }, consequence), answers);
}

/**
 * @param {boolean} refused whether a token was sent, and was wrong
 * @param {AbortSignal} left
 */
export async function askForToken(refused, left) {
  const input = html("input", { type: "password", required: true, autocomplete: "off" });
  await ask(
    refused ? "That token was refused" : "This service needs a token",
    left,
    html("p", { class: "muted" }, "Enter the service’s token, or the one that was issued to you."),
    field("Token", input),
    row(html("button", { class: "button primary" }, "Unlock")),
  );
  return input.value.trim();
}
