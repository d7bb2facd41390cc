// Where electrodes lie on a head seen from above: the nose is at y = -1, the right ear at x = 1.

/** @typedef {{x: number, y: number}} Point */

/** @type {Record<string, number>} Rows of the 10-10 system, in tenths from nose to nape. */
// prettier-ignore
const ROWS = { N: 0, FP: 1, AF: 2, F: 3, FC: 4, FT: 4, C: 5, T: 5, CP: 6, TP: 6, P: 7, PO: 8, O: 9, I: 10 };
/** @type {Record<string, string>} */
// prettier-ignore
const OTHER_NAMES = { T3: "T7", T4: "T8", T5: "P7", T6: "P8", A1: "T9", A2: "T10", M1: "TP9", M2: "TP10" };
const RING = 0.8;

/** @type {(name: string) => Point | null} */
function position(name) {
  const upper = name.toUpperCase().replace(/^(EEG|RAW)[ ._-]*|(-REF|-LE)?\.*$/g, "");
  const match = /^([A-Z]+?)(Z|10|[1-9])$/.exec(OTHER_NAMES[upper] ?? upper);
  if (!match || !(match[1] in ROWS)) return null;
  const row = ROWS[match[1]];
  const midline = (row - 5) / 5;
  if (match[2] === "Z") return { x: 0, y: midline };

  const number = Number(match[2]);
  const angle = (row * Math.PI) / 10;
  const edge = { x: Math.sin(angle) * (number % 2 ? -1 : 1), y: -Math.cos(angle) };
  if (number > 8) return edge;
  const outward = row === 1 || row === 9 ? 1 : Math.ceil(number / 2) / 4;
  return { x: outward * RING * edge.x, y: midline + outward * (RING * edge.y - midline) };
}

/** @type {(points: Point[], spacing: number) => void} */
function pushApart(points, spacing) {
  for (let pass = 0; pass < 20; pass++) {
    for (const [i, a] of points.entries()) {
      for (const b of points.slice(i + 1)) {
        const [dx, dy] = [b.x - a.x || 1e-3, b.y - a.y];
        const step = Math.max(spacing / Math.hypot(dx, dy) - 1, 0) / 2;
        [a.x, a.y, b.x, b.y] = [a.x - step * dx, a.y - step * dy, b.x + step * dx, b.y + step * dy];
      }
    }
  }
}

/**
 * Discs that do not overlap: on a head if every name is a standard one, else in a grid.
 * @param {string[]} channels
 * @returns {{points: Point[], radius: number, onHead: boolean}}
 */
export function layOut(channels) {
  const n = channels.length;
  const points = channels.map(position).filter((point) => point !== null);
  if (points.length === n) {
    const radius = Math.min(0.21, 0.58 / Math.sqrt(n));
    pushApart(points, 2.25 * radius);
    return { points, radius, onHead: true };
  }
  const across = Math.ceil(Math.sqrt(n));
  const pitch = Math.min(0.6, 2.3 / across);
  const grid = channels.map((_, i) => ({
    x: pitch * ((i % across) - (across - 1) / 2),
    y: pitch * (Math.floor(i / across) - (Math.ceil(n / across) - 1) / 2),
  }));
  return { points: grid, radius: 0.42 * pitch, onHead: false };
}
