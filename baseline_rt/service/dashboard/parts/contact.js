// How each electrode sits, in the service's own verdicts. The page judges no signal.

import { withoutBlinks } from "../app/session.js";
import { quantile } from "./statistics.js";
import { causeName, reasonName, reasonRemedy } from "./words.js";

/** @import { Frame } from "../client.js" */
/** @import { Session } from "../app/session.js" */
/** @import { Tone } from "./controls.js" */
/**
 * @typedef {object} Contact
 * @property {"good" | "settling" | "disturbed" | "faulty" | "unlearned" | "excluded"} state
 * @property {string} title
 * @property {string} [remedy]
 * @property {number} quality
 * @property {boolean} isAside
 */

/** A verdict shows once it has held for most of this time, so that one frame's does not flicker. */
const STEADY_S = 3;
/** The reasons that blame an electrode, the gravest first. */
const FAULTS = ["railed", "flat", "no_contact", "poor_contact", "bridged"];
/** Those that pass by themselves. They count only while the service finds the signal unusable. */
const DISTURBANCES = ["wrong_rate", "missing", "motion", "pop", "muscle"];

/** @type {Record<Contact["state"], Tone>} */
export const CONTACT_TONES = {
  good: "good",
  settling: "accent",
  disturbed: "fair",
  faulty: "poor",
  unlearned: "fair",
  excluded: "neutral",
};

/**
 * One for each channel, or none before the first frame.
 * @param {Session} session
 * @returns {Contact[] | undefined}
 */
export function contacts(session) {
  const { config, frame } = session;
  if (!config || !frame) return undefined;
  const frames = session.recent(STEADY_S);
  const calm = withoutBlinks(frames);
  return config.channels.map((name, i) => ({
    ...verdict(session, frames, name),
    quality: quantile(
      calm.map(({ quality }) => quality[i]),
      0.5,
    ),
    isAside: frame.bad_channels.includes(name),
  }));
}

/** @param {Session} session */
export const isSteadilyUnusable = (session) =>
  !session.frame?.usable && inMost(session.recent(STEADY_S), ({ usable }) => !usable);

/** @type {(session: Session, name: string) => boolean} */
export const hums = (session, name) =>
  inMost(session.recent(STEADY_S), (frame) => gives(frame, ["mains"], name));

/** @type {(frames: Frame[], holds: (frame: Frame) => boolean) => boolean} */
const inMost = (frames, holds) => 2 * frames.filter(holds).length > frames.length;

/** @type {(frame: Frame, codes: string[], name: string) => boolean} */
const gives = ({ reasons }, codes, name) =>
  reasons.some(({ code, channels }) => codes.includes(code) && channels.includes(name));

/** @type {(session: Session, frames: Frame[], name: string) => Omit<Contact, "quality" | "isAside">} */
function verdict(session, frames, name) {
  const { config, alerts, frame } = session;
  /** @param {string[]} codes */
  function gravest(codes) {
    const code = codes.find((code) => frames.some((each) => gives(each, [code], name)));
    return code && { title: reasonName({ code }), remedy: reasonRemedy({ code }) };
  }
  /** @param {Frame} each */
  const isUnsettled = (each) => gives(each, ["unsettled"], name);

  if (config?.settings.exclude.includes(name)) return { state: "excluded", title: "Left out" };
  const isFaulty = inMost(frames, (each) => !isUnsettled(each) && gives(each, FAULTS, name));
  const fault = isFaulty && gravest(FAULTS);
  if (fault) return { state: "faulty", ...fault };
  if (frame?.bad_channels.includes(name)) {
    const alert = alerts.standing.find(({ channels }) => channels.includes(name));
    if (alert) return { state: "faulty", title: causeName(alert), remedy: "Reseat it." };
    const remedy = "It is set aside until a calibration has learned it.";
    return { state: "unlearned", title: "Not in the baseline", remedy };
  }
  if (!frame?.usable && frames.some(isUnsettled)) return { state: "settling", title: "Settling" };
  const passing = isSteadilyUnusable(session) && gravest(DISTURBANCES);
  return passing ? { state: "disturbed", ...passing } : { state: "good", title: "Good" };
}
