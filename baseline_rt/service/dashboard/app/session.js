// What the dashboard remembers of one wearer on one stream. Another wearer gets another session.

import { soundCalibration } from "../parts/chime.js";
import { Episodes } from "./episodes.js";

/** @import { Calibration, Config, Drift, Feedback, Frame, LoggedEvent } from "../client.js" */
/** @import { Message, Screening, Shift, Status, StreamInfo } from "../client.js" */

export const REMEMBERED_S = 600;
const STALE_AFTER_S = 3;

/** @param {Frame} frame */
export const hasBlink = ({ reasons }) => reasons.some(({ code }) => code === "blink");

/**
 * The frames that have no blink, or all of them if that would leave none.
 * @param {Frame[]} frames
 */
export const withoutBlinks = (frames) =>
  frames.every(hasBlink) ? frames : frames.filter((frame) => !hasBlink(frame));

export class Session {
  /** @type {Config | null} */ config = null;
  /** @type {Status | null} */ status = null;
  /** @type {Screening | null} */ screening = null;
  /** @type {Feedback | null} The latest under the present setting. */ feedback = null;
  /** @type {Frame[]} */ frames = [];
  /** @type {Episodes<Drift>} */ alerts = new Episodes();
  /** @type {Episodes<Shift>} */ shifts = new Episodes();
  /** @type {Calibration | null} */ #inherited;
  #frameCameAt = 0;

  /**
   * @param {StreamInfo} stream
   * @param {Calibration | null} interruption what became of this wearer's last calibration
   */
  constructor({ id, person, wearer_session: wearerSession }, interruption) {
    this.id = id;
    this.person = person;
    this.wearerSession = wearerSession;
    this.calibration = this.#inherited = interruption;
  }

  get frame() {
    return this.frames.at(-1);
  }

  /** @returns {[name: string, edges: [number, number]][]} */
  get bands() {
    return Object.entries(this.config?.settings.bands ?? {});
  }

  /** What a view is built for. It changes only if the stream is opened again, differently. */
  get layout() {
    return JSON.stringify([this.config?.channels, this.config?.rate_hz, this.bands]);
  }

  get secondsSinceFrame() {
    return (Date.now() - this.#frameCameAt) / 1000;
  }

  get isConnected() {
    return this.status !== null && this.status.cursor !== null;
  }

  get isStale() {
    if (!this.frame) return false;
    return this.status?.state !== "streaming" || this.secondsSinceFrame > STALE_AFTER_S;
  }

  /**
   * What to tell of the calibration if the stream goes now, and takes its events with it.
   * @returns {Calibration | null}
   */
  get interruption() {
    const { calibration } = this;
    if (calibration?.state !== "running")
      return calibration?.state === "cancelled" && calibration.reason ? calibration : null;
    const reason = "It was interrupted, because the stream or the service stopped.";
    return { ...calibration, state: "cancelled", reason };
  }

  /** @param {number} seconds */
  recent(seconds) {
    const since = (this.frame?.t ?? 0) - seconds;
    return this.frames.filter(({ t }) => t >= since);
  }

  /**
   * Whether the messages from this one on are of someone else.
   * @param {Message} message
   */
  endsWith(message) {
    return message.type === "config" && message.person !== this.person;
  }

  /** @param {Message} message */
  take(message) {
    switch (message.type) {
      case "config":
        return this.#takeConfig(message);
      case "frame":
        return this.#takeFrame(message);
      case "drift":
        return this.alerts.take(message);
      case "shift":
        return this.shifts.take(message);
      case "feedback":
        this.feedback = message;
        return;
      case "status":
        this.status = message;
        return;
      case "screening":
        this.screening = message;
        return;
      case "calibration":
        soundCalibration(this.calibration, message);
        this.calibration = message;
        if (message.state === "running") this.screening = null;
    }
  }

  /**
   * Add what happened before the page looked.
   * @param {LoggedEvent[]} logged
   */
  recall(logged) {
    const events = logged.filter(({ person }) => person === this.person);
    this.alerts.recall(events.filter((event) => event.type === "drift"));
    this.shifts.recall(events.filter((event) => event.type === "shift"));
    const outcome = events.findLast((event) => event.type === "calibration");
    if (outcome && this.calibration === this.#inherited) this.calibration = outcome;
  }

  /** @param {Config} config */
  #takeConfig(config) {
    const [before, layout] = [this.config, this.layout];
    this.config = config;
    const restarted = config.t < (this.frame?.t ?? 0) || layout !== this.layout;
    // Values against two baselines do not belong in one plot.
    if (restarted || config.baseline_id !== before?.baseline_id) this.frames = [];
    if (!config.settings.feedback) this.feedback = null;
  }

  /** @param {Frame} frame */
  #takeFrame(frame) {
    this.frames.push(frame);
    while (this.frames[0].t < frame.t - REMEMBERED_S) this.frames.shift();
    this.#frameCameAt = Date.now();
  }
}
