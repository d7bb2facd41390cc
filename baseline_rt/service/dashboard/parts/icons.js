// Line icons on a grid of 24. They are drawn from here, so that they show while offline too.

import { svg } from "./dom.js";

const CIRCLE = "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0";

/** @type {Record<string, string>} */
const PATHS = {
  overview: "M4 6h.01M4 12h.01M4 18h.01M9 6h11M9 12h11M9 18h11",
  connect: "M9 3v4M15 3v4M6 7h12v4a6 6 0 0 1-12 0zM12 17v4",
  fit: "M4 18v-6a8 8 0 0 1 16 0v6M4 14h4v6H6a2 2 0 0 1-2-2M20 14h-4v6h2a2 2 0 0 0 2-2",
  calibrate: "M4.5 12a7.5 7.5 0 1 0 15 0 7.5 7.5 0 1 0-15 0M12 2v5M12 17v5M2 12h5M17 12h5M12 12h0",
  live: "M3 13h4l3-8 4 14 3-6h4",
  train: "M4.5 18a9 9 0 1 1 15 0M12 13l4-4.5",
  drift: "M3.5 16a4.5 4.5 0 1 0 9 0 4.5 4.5 0 1 0-9 0M14 10l6-6M15 4h5v5",
  history: `${CIRCLE}M12 7v5l3 2`,
  theme: "M20 14A8.3 8.3 0 1 1 10 4a6.6 6.6 0 0 0 10 10z",
  warning: "M12 3.5 2.5 20h19zM12 10v3.5M12 17h0",
  check: "m5 12.5 4.5 4.5L19 7.5",
  pause: `${CIRCLE}M10 9v6M14 9v6`,
  info: `${CIRCLE}M12 11.5V16M12 8h0`,
};

/** @param {string} name */
export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
