// The service's codes in plain words. A code that is not listed is shown as it is spelled.

import { electrodes, listed, spoken } from "./format.js";

/** @import { Drift, Frame, Reason, Shift } from "../client.js" */
/** @import { Tone } from "./controls.js" */

/** @type {Record<string, [name: string, remedy?: string]>} The gravest come first. */
const REASONS = {
  missing: ["Lost samples", "Move closer to the receiver, and check the battery."],
  flat: ["Flat signal", "Reseat it against bare skin, and check its lead."],
  railed: ["Out of range", "Reseat it, and check the reference."],
  no_contact: ["No contact", "Move hair aside, and reseat it against bare skin."],
  poor_contact: ["Poor contact", "Move hair aside, dampen the skin, and reseat it."],
  bridged: ["Bridged", "Dry the skin between the electrodes."],
  wrong_rate: ["Wrong sampling rate", "Open the stream with the rate that the headset has."],
  mains: ["Mains hum", "Move away from chargers and power cables."],
  muscle: ["Muscle tension", "Relax your jaw and forehead."],
  blink: ["Blink"],
  motion: ["Movement", "Sit still. If it stays, reseat the electrode."],
  pop: ["Electrode pop", "Make sure that the headset cannot slip."],
  unsettled: ["Settling"],
};

/** @type {Record<string, string>} */
const CAUSES = {
  electrode_level: "Signal level changed",
  electrode_noise: "Noisy signal",
  bridged: "Bridged electrodes",
  mains: "Mains hum",
  refit: "The headset sits differently",
  no_contact: "No contact",
  headset_off: "The headset is off",
};

/** @type {Record<string, Tone>} */
const SOURCE_TONES = {
  connecting: "accent",
  streaming: "good",
  stalled: "fair",
  reconnecting: "fair",
  not_usable: "fair",
  failed: "poor",
};

/**
 * Each reason that the frames give, once, with those of `channels` that it named.
 * @type {(frames: Frame[], channels: string[]) => Reason[]}
 */
export function gatherReasons(frames, channels) {
  const reasons = frames.flatMap((frame) => frame.reasons);
  const codes = new Set([...Object.keys(REASONS), ...reasons.map(({ code }) => code)]);
  return [...codes].flatMap((code) => {
    const given = reasons.filter((each) => each.code === code);
    const named = channels.filter((name) => given.some((each) => each.channels.includes(name)));
    return given.length ? [{ code, channels: named }] : [];
  });
}

/** @param {{code: string}} reason */
export const reasonName = ({ code }) => REASONS[code]?.[0] ?? spoken(code);

/** @param {{code: string}} reason */
export const reasonRemedy = ({ code }) => REASONS[code]?.[1];

/** @param {Drift} alert */
export const causeName = ({ cause }) => CAUSES[cause] ?? spoken(cause);

/** @param {Drift} alert */
export function alertTitle(alert) {
  const [{ cause, channels }, title] = [alert, causeName(alert)];
  const isLocal = channels.length && !["refit", "headset_off"].includes(cause);
  return isLocal ? `${title} at ${electrodes(channels)}` : title;
}

/** @type {(alert: Drift) => Tone} */
export const alertTone = ({ compensated }) => (compensated ? "fair" : "poor");

/** @param {Shift} shift */
export function shiftTitle({ bands, size_db: sizes }) {
  const moves = bands.map((band, i) => `${sizes[i] > 0 ? "more" : "less"} ${band}`);
  return spoken(listed(moves));
}

/** @param {{metric?: string, direction?: string}} feedback */
export const trainingTitle = ({ metric, direction }) =>
  `${direction === "down" ? "Lowering" : "Raising"} ${metric}`;

/** @param {{person: string | null}} stream */
export const wearerName = ({ person }) => person ?? "Anonymous";

/** @param {string} state */
export const sourceTone = (state) => SOURCE_TONES[state] ?? "neutral";

/** @type {(score: number) => Tone} */
export const scoreTone = (score) => (score >= 0.75 ? "good" : score >= 0.5 ? "fair" : "poor");

/** @param {string} kind */
export const baselineKind = (kind) => (kind === "explicit" ? "Calibrated" : spoken(kind));
