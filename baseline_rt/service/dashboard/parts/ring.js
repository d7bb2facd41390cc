// A share from 0 to 1, as an arc around a figure.

import { fill, html, set, svg } from "./dom.js";
import { percent } from "./format.js";

/** @import { Tone } from "./controls.js" */

/** @type {(role: "meter" | "progressbar", label: string) => {root: HTMLElement, draw: (share: number | undefined, tone: Tone) => void}} */
export function ring(role, label) {
  const circle = { r: 45, pathLength: 100 };
  const arc = svg("circle", { ...circle, class: "arc" });
  const figure = html("span");
  const drawing = svg("svg", { viewBox: "-50 -50 100 100" }, svg("circle", circle), arc);
  const root = html("div", { class: "ring", role, "aria-label": label }, drawing, figure);
  return {
    root,
    draw(share, tone) {
      const hundredths = Math.round(100 * (share ?? 0));
      set(root, { "data-tone": tone, "aria-valuenow": hundredths });
      set(arc, { "stroke-dasharray": `${hundredths} 100`, opacity: hundredths ? 1 : 0 });
      fill(figure, share === undefined ? "–" : percent(share));
    },
  };
}
