// Numbers, times and lists as people read them.

const lists = new Intl.ListFormat("en-GB");
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const times = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} value */
export const signed = (value) =>
  `${value <= -0.05 ? "−" : value >= 0.05 ? "+" : ""}${Math.abs(value).toFixed(1)}`;

/** @type {(value: number, digits?: number) => string} */
export const decibels = (value, digits = 1) => `${value.toFixed(digits).replace("-", "−")} dB`;

/** @param {number} unix */
export const moment = (unix) => moments.format(1000 * unix);

/** @param {number} unix */
export const day = (unix) => days.format(1000 * unix);

/** @param {number} unix */
export const timeOfDay = (unix) => times.format(1000 * unix);

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string[]} items */
export const listed = (items) => lists.format(items);

/** @param {string[]} channels */
export const electrodes = (channels) =>
  channels.length > 4 ? count(channels.length, "electrode") : listed(channels);

/**
 * "eyes_open" becomes "Eyes open".
 * @param {string} code
 */
export const spoken = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
