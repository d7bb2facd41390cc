// The dashboard's state: the service's streams, whom the user has chosen, and a session on them.

import { Client, ServiceError } from "../client.js";
import { spoken } from "../parts/format.js";
import { Session } from "./session.js";
import { Tokens } from "./tokens.js";

/** @import { Calibration, Message, Profile, ServiceStatus, StreamInfo } from "../client.js" */
/**
 * @typedef {object} Choice Whom the page shows. Once there is one, only the user changes `person`.
 * @property {string | null} person
 * @property {string | null} id Their stream, if they have one.
 */

const POLL_MS = 1500;
const POLL_MS_PER_STREAM = 4;
const CHOICE_KEY = "baseline-rt.choice";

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
  client = new Client({ url: new URL(".", location.href) });
  tokens = new Tokens(this.client, () => this.#forget());
  /** @type {ServiceStatus | null} */ service = null;
  /** @type {Profile[]} */ profiles = [];
  /** @type {Choice | null} */ choice = JSON.parse(sessionStorage.getItem(CHOICE_KEY) ?? "null");
  /** @type {Session | null} */ session = null;
  /** @type {Calibration | null} One that ended with the chosen stream. */ interruption = null;
  /** @type {ServiceError | null} Why the latest action failed. */ failure = null;
  isOffline = false;
  /** @type {AbortController | null} */ #following = null;
  #refreshes = 0;

  get streams() {
    return this.service?.streams ?? [];
  }

  /** The state of the chosen stream, for as long as the chosen person wears it. */
  get stream() {
    const { choice } = this;
    return this.streams.find(({ id, person }) => id === choice?.id && person === choice.person);
  }

  get isOwner() {
    return !this.service?.caller;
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

  async keepRefreshing() {
    for (;;) {
      // Describing thousands of streams costs the service time that their frames need.
      if (await this.refresh()) await sleep(POLL_MS + POLL_MS_PER_STREAM * this.streams.length);
      else await this.tokens.tryAnother();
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

  /** @param {Choice} choice such as a stream's state */
  choose({ id, person }) {
    if (id !== this.choice?.id || person !== this.choice.person) {
      this.#dropSession();
      [this.choice, this.interruption] = [{ id, person }, null];
      sessionStorage.setItem(CHOICE_KEY, JSON.stringify(this.choice));
    }
    this.#followChoice();
    this.#announce();
  }

  /** @returns {Promise<boolean>} false if the service wants another token */
  async refresh() {
    const turn = ++this.#refreshes;
    /** @type {ServiceStatus | null} */
    let service = null;
    const failure = await failureOf(async () => {
      if (!this.profiles.length)
        this.profiles = (await this.client.devices({ scan: false })).profiles;
      service = await this.client.status();
    });
    if (turn !== this.#refreshes) return true; // a later answer knows better
    const isRefused = failure?.code === "unauthorized";
    if (this.isOffline && !failure) this.failure = null;
    this.isOffline = Boolean(failure) && !isRefused;
    if (isRefused) this.#forget();
    else if (service) {
      this.service = service;
      this.#followChoice();
    }
    this.#announce();
    return !isRefused;
  }

  #followChoice() {
    const { choice, session, stream, streams } = this;
    if (!choice?.id) {
      // With no choice yet any stream will do, and after that only one of the chosen person's.
      const fitting = streams.filter(
        ({ person }) => !choice || (person && person === choice.person),
      );
      const first = fitting.find(({ id }) => id === "default") ?? fitting[0];
      if (first) this.choose(first);
      return;
    }
    const isCurrent = this.#following || stream?.state === session?.status?.state;
    if (session && session.wearerSession === stream?.wearer_session && isCurrent) return;
    this.#dropSession();
    if (!stream) return;
    this.session = new Session(stream, this.interruption);
    this.interruption = null;
    void this.#follow(this.session);
  }

  /** @param {Session} session */
  async #follow(session) {
    const following = (this.#following = new AbortController());
    const recall = async () => session.recall(await this.client.events(session.id));
    /** @param {Message} message */
    const take = (message) => {
      if (following.signal.aborted) return;
      if (session.endsWith(message)) {
        this.#dropSession();
        void this.refresh();
      } else {
        // A greeting ends with a status. All that stands has come by then, and the rest is past.
        const isGreeting = !session.isConnected;
        session.take(message);
        if (isGreeting && session.isConnected) void failureOf(recall).then(() => this.#announce());
      }
      this.#announce();
    };
    // If it is refused, the next refresh finds out why.
    await failureOf(() => this.client.follow(session.id, take, { signal: following.signal }));
    if (this.#following === following) this.#following = null;
  }

  #dropSession() {
    this.#following?.abort();
    if (this.session) this.interruption = this.session.interruption;
    this.session = this.#following = null;
  }

  /** What one token was shown is not for the next. */
  #forget() {
    this.#dropSession();
    this.#refreshes++;
    this.service = this.choice = this.interruption = this.failure = null;
    sessionStorage.removeItem(CHOICE_KEY);
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }
}
