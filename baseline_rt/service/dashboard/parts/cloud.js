// One electrode's slow bands against its fast ones: recent frames over the calibration's windows.

import { apart, heading } from "./controls.js";
import { fill, html, svg } from "./dom.js";
import { Plot } from "./plot.js";
import { deviation, mean, quantile } from "./statistics.js";

/** @import { Pair, Range, Tick } from "./plot.js" */
/** @typedef {{calibration: Pair[], recent: Pair[], labels: string[]}} Scatter */

const TICK_SD = 5;

/**
 * Rows as points, in standard deviations of the calibration, so that any two spaces compare.
 * @param {number[][]} calibration
 * @param {(number[] | null)[]} recent
 * @param {string[]} names of the rows' columns
 * @param {string} channel
 * @param {string[]} bands
 * @returns {Scatter}
 */
export function scatter(calibration, recent, names, channel, bands) {
  const halves = [
    bands.slice(0, Math.ceil(bands.length / 2)),
    bands.slice(-Math.floor(bands.length / 2)),
  ];
  const [x, y] = halves.map((half) => {
    // In a tangent vector, a channel's own power is the diagonal entry.
    const wanted = half.flatMap((band) => [`${channel}.${band}`, `${channel}:${channel}.${band}`]);
    const indices = names.flatMap((name, i) => (wanted.includes(name) ? [i] : []));
    const level = (/** @type {number[]} */ row) => mean(indices.map((i) => row[i]));
    const [centre, spread] = [mean, deviation].map((measure) => measure(calibration.map(level)));
    return (/** @type {number[]} */ row) => (level(row) - centre) / (spread || 1);
  });
  /** @type {(rows: (number[] | null)[]) => Pair[]} */
  const points = (rows) => rows.filter((row) => row !== null).map((row) => [x(row), y(row)]);
  const labels = halves.map(
    (half) => `${channel} ${[...new Set([half[0], half.at(-1)])].join("–")}`,
  );
  return { calibration: points(calibration), recent: points(recent), labels };
}

/**
 * For each axis, a range that holds the calibration and most recent points of all the scatters.
 * @type {(scatters: Scatter[]) => Range[]}
 */
export const rangesOf = (scatters) =>
  [0, 1].map((axis) => {
    const values = scatters.map(({ recent }) => [0, ...recent.map((point) => point[axis])]);
    /** @type {(sign: number) => number} */
    const reach = (sign) => {
      const far = Math.max(
        ...values.map((each) =>
          quantile(
            each.map((v) => sign * v),
            0.85,
          ),
        ),
      );
      return sign * TICK_SD * Math.max(Math.ceil((far + 2) / TICK_SD), 1);
    };
    return [reach(-1), reach(1)];
  });

/**
 * @param {string} title
 * @param {string} caption
 */
export function cloudPanel(title, caption) {
  const plot = new Plot(title, "cloud");
  const offset = html("strong");
  const figure = html(
    "output",
    { "aria-live": "off", "aria-label": `Offset ${title.toLowerCase()}` },
    offset,
    html("small", {}, "SD off centre"),
  );
  return {
    root: html("div", { class: "stack" }, apart(heading(title, caption), figure), plot.root),
    /** @type {(scatter: Scatter, ranges: Range[]) => void} */
    draw({ calibration, recent, labels }, ranges) {
      [plot.xRange, plot.yRange] = ranges;
      const middle = [0, 1].map((axis) =>
        quantile(
          recent.map((point) => point[axis]),
          0.5,
        ),
      );
      const [xTicks, yTicks] = ranges.map(([low, high]) => [low, 0, high].map(tick));
      fill(offset, recent.length ? Math.hypot(...middle).toFixed(1) : "–");
      plot.draw(
        plot.box(plot.xRange, plot.yRange, "ground"),
        ...plot.yAxis(yTicks),
        ...plot.xAxis(xTicks),
        plot.upright(0),
        plot.dots(calibration, "past"),
        plot.dots(recent, "signal"),
        svg(
          "text",
          { x: "100%", y: "100%", dx: -8, dy: -8, "text-anchor": "end" },
          `${labels[0]} →`,
        ),
        svg("text", { x: 8, y: 18 }, `↑ ${labels[1]}`),
      );
    },
  };
}

/** @type {(value: number) => Tick} */
const tick = (value) => [value, String(value).replace("-", "−")];
