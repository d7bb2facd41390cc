// Plots that stretch to any size: positions are percentages, so nothing is measured or resized.

import { fill, html, svg } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @typedef {[low: number, high: number]} Range */
/** @typedef {[x: number, y: number]} Pair */
/** @typedef {[value: number, label: string]} Tick */

/** @type {(value: number, range: Range) => number} */
const along = (value, [low, high]) =>
  Math.round(1e4 * Math.min(Math.max((value - low) / (high - low), 0), 1)) / 100;

/**
 * The smallest round number that is at least `value`, and whose half is round too.
 * @param {number} value
 */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/**
 * A value for each frame, with a null where there is none and where frames are missing.
 * @template {{t: number}} Timed
 * @param {Timed[]} frames
 * @param {(frame: Timed) => number | null} valueOf
 * @returns {(Pair | null)[]}
 */
export function timeline(frames, valueOf) {
  const hop = Math.min(...frames.slice(1).map(({ t }, i) => t - frames[i].t));
  return frames.flatMap((frame, i) => {
    const value = valueOf(frame);
    /** @type {Pair | null} */
    const point = value === null ? null : [frame.t, value];
    return i && frame.t - frames[i - 1].t > 2 * hop ? [null, point] : [point];
  });
}

export class Plot {
  /** @type {Range} */ xRange = [0, 1];
  /** @type {Range} */ yRange = [0, 1];

  /**
   * @param {string} label
   * @param {string} kind
   */
  constructor(label, kind) {
    this.canvas = svg("svg", { role: "img", "aria-label": label });
    this.root = html("div", { class: `plot ${kind}` }, this.canvas);
  }

  /** @param {Child[]} marks */
  draw(...marks) {
    fill(this.canvas, ...marks);
  }

  /** @param {number} value */
  x = (value) => along(value, this.xRange);

  /** @param {number} value */
  y = (value) => 100 - along(value, this.yRange);

  /**
   * A line through the points, which breaks at each null.
   * @param {(Pair | null)[]} points
   * @param {string} kind
   */
  line(points, kind) {
    const steps = points.map((point, i) =>
      point ? (points[i - 1] ? "L" : "M") + this.#at(point) : "",
    );
    return this.#path(steps.join(""), `line ${kind}`);
  }

  /** @type {(points: Pair[], kind: string) => SVGElement} */
  dots = (points, kind) =>
    this.#path(points.map((point) => `M${this.#at(point)}h0`).join(""), `dots ${kind}`);

  /** @type {(xs: Range, ys: Range, kind: string) => SVGElement} */
  box = ([left, right], [low, high], kind) =>
    svg("rect", {
      class: kind,
      x: `${this.x(left)}%`,
      y: `${this.y(high)}%`,
      width: `${Math.max(this.x(right) - this.x(left), 0)}%`,
      height: `${this.y(low) - this.y(high)}%`,
    });

  /** @param {number} value */
  level = (value) =>
    this.line(
      this.xRange.map((x) => [x, value]),
      "grid",
    );

  /** @param {number} value */
  upright = (value) =>
    this.line(
      this.yRange.map((y) => [value, y]),
      "grid",
    );

  /** @param {Tick[]} ticks */
  yAxis = (ticks) =>
    ticks.flatMap(([value, label]) => [
      this.level(value),
      svg("text", { x: -8, y: `${this.y(value)}%`, dy: "0.35em", "text-anchor": "end" }, label),
    ]);

  /** @param {Tick[]} ticks */
  xAxis = (ticks) =>
    ticks.map(([value, label]) => {
      const x = this.x(value);
      const anchor = x < 5 ? "start" : x > 95 ? "end" : "middle";
      return svg("text", { x: `${x}%`, y: "100%", dy: "1.6em", "text-anchor": anchor }, label);
    });

  /** @param {Pair} point */
  #at([x, y]) {
    return `${this.x(x)} ${this.y(y).toFixed(2)}`;
  }

  /** @type {(d: string, kind: string) => SVGElement} */
  #path = (d, kind) =>
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("path", { class: kind, d }),
    );
}
