// The dialog in which the owner issues and revokes one person's tokens.

import { failureOf } from "../app/app.js";
import { apart, button, field, heading, notice, option, row } from "./controls.js";
import { ask, closeButton } from "./dialogs.js";
import { fill, html } from "./dom.js";
import { count, moment } from "./format.js";

/** @import { IssuedToken, TokenInfo } from "../client.js" */
/** @import { Context } from "../app/main.js" */

const DAY_S = 86_400;
const LIVES_DAYS = [1, 7, 30, 90, 365];

/** @type {(context: Context, person: string) => Promise<unknown>} */
export function manageTokens({ app: { client }, left }, person) {
  const list = html("ul", { class: "list", "aria-label": "Tokens" });
  const secret = html("div", { class: "stack secret" });
  const problem = html("div", { role: "alert" });
  const life = html(
    "select",
    { "aria-label": "Lasts" },
    ...LIVES_DAYS.map((days) => option(String(days * DAY_S), `For ${count(days, "day")}`)),
  );
  life.value = String(90 * DAY_S);

  /** @param {() => Promise<unknown>} action */
  async function attempt(action) {
    const failure = await failureOf(async () => {
      await action();
      const tokens = await client.tokens(person);
      const none = html("li", { class: "muted" }, "None so far.");
      list.replaceChildren(...(tokens.length ? tokens.map(entry) : [none]));
    });
    fill(problem, failure && notice("poor", "warning", failure.message));
  }

  /** @param {TokenInfo} token */
  function entry({ id, created_at: createdAt, expires_at: expiresAt }) {
    async function revoke() {
      await client.revokeToken(person, id);
      if (secret.dataset.token === id) secret.replaceChildren();
    }
    const about = heading(`Issued ${moment(createdAt)}`, `Ends ${moment(expiresAt)}`);
    const action = button("Revoke", () => attempt(revoke), { class: "button danger" });
    return html("li", {}, apart(about, action));
  }

  /** @param {IssuedToken} issued */
  function reveal({ id, token }) {
    const link = new URL(`#token=${encodeURIComponent(token)}`, location.href).href;
    secret.dataset.token = id;
    secret.replaceChildren(
      field("Link to their dashboard", selectable(link)),
      field("Token, for an app", selectable(token)),
      html("small", {}, "Copy it now: it cannot be shown again."),
    );
  }

  const issue = async () => reveal(await client.issueToken(person, Number(life.value)));
  void attempt(async () => {});
  return ask(
    `Tokens of ${person}`,
    left,
    html("p", { class: "muted" }, "A token opens only this person’s streams and records."),
    list,
    secret,
    problem,
    row(
      life,
      button("Issue a token", () => attempt(issue), { class: "button primary" }),
      closeButton("Close"),
    ),
  );
}

/** @param {string} value */
function selectable(value) {
  const input = html("input", { readonly: true, value });
  input.onfocus = () => input.select();
  return input;
}
