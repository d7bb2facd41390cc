// The dashboard's state: the service's streams, and a session on the chosen one.

import { Client, ServiceError } from "../client.js";
import { askForToken } from "../parts/dialogs.js";
import { spoken } from "../parts/format.js";
import { Session } from "./session.js";

/** @import { Message, Profile, ServiceStatus, StreamInfo } from "../client.js" */

const POLL_MS = 1500;
const POLL_MS_PER_STREAM = 10;
const TOKEN_KEY = "baseline-rt.token";
const STREAM_KEY = "baseline-rt.stream";

/** @param {number} ms */
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/**
 * The service's refusal or absence, if that is how an action ends. Any other error is a bug.
 * @param {() => Promise<unknown>} action
 */
export async function failureOf(action) {
  try {
    await action();
    return null;
  } catch (error) {
    if (error instanceof ServiceError) return error;
    throw error;
  }
}

/** Sends `change` whenever there may be something new to draw. */
export class App extends EventTarget {
  client = new Client({
    url: new URL(".", location.href),
    token: sessionStorage.getItem(TOKEN_KEY),
  });
  /** @type {ServiceStatus | null} */ service = null;
  /** @type {Profile[]} */ profiles = [];
  /** @type {Session | null} */ session = null;
  /** @type {ServiceError | null} Why the latest action failed. */ failure = null;
  isOffline = false;
  /** @type {AbortController | null} */ #following = null;
  #refreshes = 0;

  get streams() {
    return this.service?.streams ?? [];
  }

  /** The state of the stream that is being watched. */
  get stream() {
    return this.streams.find(({ id }) => id === this.session?.id);
  }

  /** @param {string} device */
  deviceTitle(device) {
    const title = this.profiles.find(({ id }) => id === device)?.title;
    return title ?? (device === "lsl" ? "LSL" : spoken(device));
  }

  /** @param {StreamInfo} stream */
  sourceTitle({ device, faults }) {
    return this.deviceTitle(faults ? "simulator" : device);
  }

  /** @param {string} token */
  useToken(token) {
    this.client.token = token;
    sessionStorage.setItem(TOKEN_KEY, token);
  }

  async keepRefreshing() {
    for (;;) {
      // Describing thousands of streams costs the service time that their frames need.
      if (await this.refresh()) await sleep(POLL_MS + POLL_MS_PER_STREAM * this.streams.length);
      else this.useToken(await askForToken(Boolean(this.client.token)));
    }
  }

  /**
   * Do what the user asked for, once, and show them why if it fails.
   * @param {() => Promise<unknown>} action
   */
  async attempt(action) {
    this.failure = null;
    this.failure = await failureOf(action);
    await this.refresh();
  }

  /**
   * Fetch what a view needs, as soon as the service can be reached.
   * @param {() => Promise<unknown>} action
   */
  async load(action) {
    let failure;
    while ((failure = await failureOf(action))?.code === "unreachable") await sleep(POLL_MS);
    this.failure = failure ?? this.failure;
    this.#announce();
  }

  /** @param {string | undefined} id */
  watch(id) {
    this.#following?.abort();
    this.#following = null;
    this.session = id === undefined ? null : new Session(id);
    if (this.session) {
      sessionStorage.setItem(STREAM_KEY, this.session.id);
      void this.#follow(this.session);
    }
    this.#announce();
  }

  /** @returns {Promise<boolean>} false if the service wants another token */
  async refresh() {
    const turn = ++this.#refreshes;
    try {
      const service = await this.client.status();
      if (!this.service) this.profiles = (await this.client.devices({ scan: false })).profiles;
      if (turn !== this.#refreshes) return true; // a later answer knows better
      if (this.isOffline) this.failure = null;
      [this.service, this.isOffline] = [service, false];
      this.#chooseStream();
    } catch (error) {
      if (error instanceof ServiceError && error.code === "unauthorized") return false;
      this.isOffline = true;
    }
    this.#announce();
    return true;
  }

  #chooseStream() {
    const { session, stream, streams } = this;
    if (!session || !stream) {
      const wanted = [sessionStorage.getItem(STREAM_KEY), "default", streams[0]?.id];
      this.watch(wanted.map((id) => streams.find((each) => each.id === id)).find(Boolean)?.id);
    } else if (!this.#following && stream.state !== session.status?.state) {
      this.watch(session.id); // a stream that was over has been opened again
    }
  }

  /** @param {Session} session */
  async #follow(session) {
    const following = (this.#following = new AbortController());
    /** @param {Message} message */
    const take = (message) => {
      session.take(message);
      this.#announce();
    };
    // If it is refused, the next refresh finds out why.
    await failureOf(() => this.client.follow(session.id, take, { signal: following.signal }));
    if (this.#following === following) this.#following = null;
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }
}
