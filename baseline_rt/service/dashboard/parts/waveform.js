// The last few seconds of every channel, filtered for the eye alone.

/** @import { Samples } from "../client.js" */

export const SHOWN_S = 5;
const HIGH_PASS_HZ = 1;
const LOW_PASS_HZ = 45;

export class Waveform {
  #end = -Infinity;

  /**
   * @param {number} nChannels
   * @param {number} rateHz
   */
  constructor(nChannels, rateHz) {
    this.rateHz = rateHz;
    this.channels = Array.from({ length: nChannels }, () => ({
      trace: new Float32Array(Math.round(SHOWN_S * rateHz)).fill(NaN),
      offset: NaN,
      smoothed: 0,
    }));
  }

  /** @param {Samples} samples */
  add({ values, n_channels: width, t }) {
    const [slow, fast] = [HIGH_PASS_HZ, LOW_PASS_HZ].map(
      (hz) => 1 - Math.exp((-2 * Math.PI * hz) / this.rateHz),
    );
    const nRows = values.length / width;
    const advance = Math.max(Math.round((t - this.#end) * this.rateHz), nRows);
    this.#end = t;
    for (const [column, channel] of this.channels.entries()) {
      const { trace } = channel;
      trace.copyWithin(0, advance).fill(NaN, -advance);
      if (advance > nRows) channel.offset = NaN;
      for (let row = Math.max(nRows - trace.length, 0); row < nRows; row++) {
        const value = values[row * width + column];
        if (value === null) continue;
        // Starting from the first value keeps a millivolt offset from swinging through the trace.
        channel.offset = Number.isNaN(channel.offset)
          ? value
          : channel.offset + slow * (value - channel.offset);
        channel.smoothed += fast * (value - channel.offset - channel.smoothed);
        trace[trace.length - nRows + row] = channel.smoothed;
      }
    }
  }
}

/**
 * Draw one channel in the canvas's text colour, clipped at ± `rangeUv`.
 * @param {HTMLCanvasElement} canvas
 * @param {Float32Array} trace
 * @param {number} rangeUv
 */
export function paint(canvas, trace, rangeUv) {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
    Math.round(size * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, {
    strokeStyle: getComputedStyle(canvas).color,
    lineWidth: devicePixelRatio,
    lineJoin: "round",
  });
  pen.beginPath();
  for (const [i, value] of trace.entries()) {
    if (Number.isNaN(value)) continue;
    const x = (i / trace.length) * width;
    const y = height / 2 - Math.min(Math.max(value / rangeUv, -1), 1) * (height / 2 - 1);
    if (Number.isNaN(trace[i - 1])) pen.moveTo(x, y);
    else pen.lineTo(x, y);
  }
  pen.stroke();
}
