// What the dashboard remembers of the stream that it is watching.

import { soundCalibration } from "../parts/chime.js";
import { quantile } from "../parts/statistics.js";

/** @import { Calibration, Config, Drift, Frame, Message, Screening, Status } from "../client.js" */
/**
 * @typedef {object} Episode An alert's life, in Unix time and on the signal's clock.
 * @property {Drift} alert
 * @property {number} raisedAt
 * @property {number | null} clearedAt
 * @property {[from: number, until: number]} span
 */

export const REMEMBERED_S = 600;
const MAX_EPISODES = 50;
const STALE_AFTER_S = 3;
const BLINK_MEMORY_S = 8;
const FIT_FRAMES = 5;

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
  /** @type {Calibration | null} */ calibration = null;
  /** @type {Screening | null} */ screening = null;
  /** @type {Frame[]} */ frames = [];
  /** @type {Episode[]} Newest first. */ episodes = [];
  #frameCameAt = 0;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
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

  /** The latest frames that tell how the headset sits, which those with a blink do not. */
  get fitFrames() {
    return withoutBlinks(this.recent(BLINK_MEMORY_S)).slice(-FIT_FRAMES);
  }

  /** Each electrode's quality, steady enough to adjust a headset by. */
  get contact() {
    const frames = this.fitFrames;
    return this.frame?.quality.map((_, i) =>
      quantile(
        frames.map(({ quality }) => quality[i]),
        0.5,
      ),
    );
  }

  get standingAlerts() {
    return this.episodes.filter(({ clearedAt }) => clearedAt === null).map(({ alert }) => alert);
  }

  get secondsSinceFrame() {
    return (Date.now() - this.#frameCameAt) / 1000;
  }

  get isStale() {
    if (!this.frame) return false;
    return this.status?.state !== "streaming" || this.secondsSinceFrame > STALE_AFTER_S;
  }

  /** @param {number} seconds */
  recent(seconds) {
    const since = (this.frame?.t ?? 0) - seconds;
    return this.frames.filter(({ t }) => t >= since);
  }

  /** @param {Message} message */
  take(message) {
    switch (message.type) {
      case "config":
        return this.#takeConfig(message);
      case "frame":
        return this.#takeFrame(message);
      case "drift":
        return this.#takeAlert(message);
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

  /** @param {Config} config */
  #takeConfig(config) {
    const [before, layout] = [this.config, this.layout];
    this.config = config;
    const restarted = config.t < (this.frame?.t ?? 0) || layout !== this.layout;
    if (restarted) for (const each of this.episodes) each.span = [0, each.clearedAt ? 0 : Infinity];
    // Values against two baselines do not belong in one plot.
    if (restarted || config.baseline_id !== before?.baseline_id) this.frames = [];
    // After a break, the service says again if one is still running.
    if (this.status?.state === "reconnecting") this.calibration = null;
  }

  /** @param {Frame} frame */
  #takeFrame(frame) {
    this.frames.push(frame);
    while (this.frames[0].t < frame.t - REMEMBERED_S) this.frames.shift();
    this.#frameCameAt = Date.now();
  }

  /** @param {Drift} alert */
  #takeAlert(alert) {
    const now = alert.timestamp ?? Date.now() / 1000;
    const episode = this.episodes.find((each) => !each.clearedAt && each.alert.id === alert.id);
    if (episode) {
      episode.alert = alert;
      if (alert.state === "cleared") [episode.clearedAt, episode.span[1]] = [now, alert.t];
    } else if (alert.state === "raised") {
      const kept = this.episodes.filter(({ clearedAt }, i) => !clearedAt || i < MAX_EPISODES);
      this.episodes = [
        { alert, raisedAt: now, clearedAt: null, span: [alert.t, Infinity] },
        ...kept,
      ];
    }
  }
}
