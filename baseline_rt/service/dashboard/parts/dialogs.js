// The questions that must be answered before anything else happens.

import { button, field, row } from "./controls.js";
import { html } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Resolves, once the dialog closes, to whether it was submitted.
 * @param {string} title
 * @param {Child[]} content
 * @returns {Promise<boolean>}
 */
function ask(title, ...content) {
  const form = html("form", { class: "stack" }, html("h2", {}, title), ...content);
  const dialog = html("dialog", { "aria-label": title }, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close("submitted");
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "submitted");
    };
  });
}

/** @type {(title: string, consequence: string, verb: string) => Promise<boolean>} */
export function confirmLoss(title, consequence, verb) {
  const cancel = button("Cancel", () => cancel.closest("dialog")?.close());
  const confirm = html("button", { class: "button primary danger" }, verb);
  return ask(title, html("p", { class: "muted" }, consequence), row(cancel, confirm));
}

/** @param {boolean} refused whether a token was sent, and was wrong */
export async function askForToken(refused) {
  const input = html("input", { type: "password", required: true, autocomplete: "off" });
  await ask(
    refused ? "That token was refused" : "This service needs a token",
    html("p", { class: "muted" }, "Enter the token that the service was started with."),
    field("Token", input),
    row(html("button", { class: "button primary" }, "Unlock")),
  );
  return input.value.trim();
}
