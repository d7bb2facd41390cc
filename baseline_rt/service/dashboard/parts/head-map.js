// Each electrode's contact, by name, where it sits on the head.

import { CONTACT_TONES } from "./contact.js";
import { fill, set, svg } from "./dom.js";
import { layOut } from "./electrodes.js";
import { percent } from "./format.js";

/** @import { Contact } from "./contact.js" */

const SCALE = 100;

const outline = () =>
  svg(
    "g",
    { class: "outline" },
    svg("path", { d: "M-15-98Q-6-116 0-116T15-98" }),
    svg("ellipse", { cx: -101, cy: -2, rx: 9, ry: 20 }),
    svg("ellipse", { cx: 101, cy: -2, rx: 9, ry: 20 }),
    svg("circle", { r: SCALE }),
    svg("path", { class: "guide", d: "M0-100V100M-100 0H100" }),
  );

/** @param {string[]} channels */
export function headMap(channels) {
  const { points, radius, onHead } = layOut(channels);
  const r = SCALE * radius;
  const titles = channels.map((name) => svg("title", {}, name));
  const discs = channels.map((name, i) =>
    svg(
      "g",
      { role: "img", transform: `translate(${SCALE * points[i].x} ${SCALE * points[i].y})` },
      titles[i],
      svg("circle", { r }),
      svg("text", { "font-size": r * Math.min(0.74, 2.4 / name.length) }, name),
    ),
  );
  return {
    root: svg(
      "svg",
      { class: "head", viewBox: "-124 -120 248 228", role: "group", "aria-label": "Head map" },
      onHead && outline(),
      ...discs,
    ),
    /** @param {Contact[] | undefined} contacts */
    draw(contacts) {
      for (const [i, disc] of discs.entries()) {
        const its = contacts?.[i];
        set(disc, { "data-tone": its && CONTACT_TONES[its.state], "data-state": its?.state });
        const facts = its && [its.title, its.isAside ? "set aside" : percent(its.quality)];
        fill(titles[i], `${channels[i]}: ${facts?.join(", ") ?? "no signal"}`);
      }
    },
  };
}
