// The token that the page sends: from the address, from earlier in this tab, or from the user.

import { askForToken } from "../parts/dialogs.js";

/** @import { Client } from "../client.js" */

const KEY = "baseline-rt.token";
const PREFIX = "#token=";

/**
 * What a link's token may be, since it may be percent-encoded or pasted as it is.
 * @param {string} text
 */
function readings(text) {
  const pasted = text.replace(/%(22|3C|3E|60)/g, decodeURIComponent); // browsers encode these
  try {
    return [...new Set([decodeURIComponent(text), pasted])];
  } catch {
    return [pasted];
  }
}

export class Tokens {
  /** @type {string[]} */ #untried = [];
  #asking = new AbortController();
  /** @type {Client} */ #client;
  /** @type {() => void} */ #onChange;

  /**
   * @param {Client} client
   * @param {() => void} onChange
   */
  constructor(client, onChange) {
    [this.#client, this.#onChange] = [client, onChange];
    client.token = sessionStorage.getItem(KEY);
  }

  /** Takes the token out of `#token=...`, so that it stays out of the history and off the screen. */
  takeFromAddress() {
    if (!location.hash.startsWith(PREFIX)) return;
    const [first, ...others] = readings(location.hash.slice(PREFIX.length));
    history.replaceState(null, "", location.pathname);
    this.#untried = others;
    this.#use(first);
    this.#asking.abort();
  }

  /** After a refusal. It resolves once there is another token. */
  async tryAnother() {
    const { signal } = (this.#asking = new AbortController());
    const token = this.#untried.shift() ?? (await askForToken(Boolean(this.#client.token), signal));
    if (!signal.aborted) this.#use(token);
  }

  /** @param {string} token */
  #use(token) {
    this.#client.token = token;
    sessionStorage.setItem(KEY, token);
    this.#onChange();
  }
}
