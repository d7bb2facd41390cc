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

const QUALITY_S = 4;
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
  const frames = withoutBlinks(session.recent(QUALITY_S));
  return config.channels.map((name, i) => ({
    ...verdict(session, frame, name),
    quality: quantile(
      frames.map(({ quality }) => quality[i]),
      0.5,
    ),
    isAside: frame.bad_channels.includes(name),
  }));
}

/** @type {(session: Session, frame: Frame, name: string) => Omit<Contact, "quality" | "isAside">} */
function verdict({ config, alerts }, frame, name) {
  /** @param {string[]} codes */
  const firstOf = (codes) =>
    codes
      .flatMap((wanted) => frame.reasons.filter(({ code }) => code === wanted))
      .find(({ channels }) => channels.includes(name));
  if (config?.settings.exclude.includes(name)) return { state: "excluded", title: "Left out" };
  if (firstOf(["unsettled"])) return { state: "settling", title: "Settling" };
  const fault = firstOf(FAULTS);
  if (fault) return { state: "faulty", title: reasonName(fault), remedy: reasonRemedy(fault) };
  if (frame.bad_channels.includes(name)) {
    const alert = alerts.standing.find(({ channels }) => channels.includes(name));
    if (alert) return { state: "faulty", title: causeName(alert), remedy: "Reseat it." };
    const remedy = "It is set aside until a calibration has learned it.";
    return { state: "unlearned", title: "Not in the baseline", remedy };
  }
  const passing = !frame.usable && firstOf(DISTURBANCES);
  if (!passing) return { state: "good", title: "Good" };
  return { state: "disturbed", title: reasonName(passing), remedy: reasonRemedy(passing) };
}
