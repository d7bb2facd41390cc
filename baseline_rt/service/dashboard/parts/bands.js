// The last minute of each band. It shows `zscores` or `relative`, which are made for feedback:
// `aligned` mixes the bands, and absorbs the very change that a wearer may be working for.

import { apart, currentCard, heading, option, row } from "./controls.js";
import { fill, html } from "./dom.js";
import { signed, spoken } from "./format.js";
import { Plot, timeline } from "./plot.js";
import { mean, sum } from "./statistics.js";

/** @import { Frame } from "../client.js" */
/** @import { Part, StreamContext } from "../app/main.js" */
/** @import { Pair } from "./plot.js" */

const SHOWN_S = 60;
const USUAL_Z = 2;
const MIN_RELIABILITY = 0.75;

/** @type {(context: StreamContext) => Part} */
export function bandsCard({ session, config }) {
  const everywhere = config.channels.map((_, i) => i);
  const where = html(
    "select",
    { "aria-label": "Electrode" },
    option("", "All electrodes"),
    ...config.channels.map((name, i) => option(String(i), name)),
  );
  const [power, share] = [true, false].map((checked) =>
    html("input", { type: "radio", name: "measure", checked }),
  );
  const measure = html(
    "fieldset",
    { class: "segments", "aria-label": "Measure" },
    html("label", {}, power, "Power"),
    html(
      "label",
      {
        title: "Each band’s share of its electrode’s power, which a change of contact leaves alone",
      },
      share,
      "Share",
    ),
  );
  const [title, caption] = [html("span"), html("span")];
  const rows = session.bands.map(([name, edges]) => bandRow(name, edges));
  const axis = html(
    "div",
    { class: "band axis" },
    html(
      "small",
      {},
      html("span", {}, `${SHOWN_S} s ago`),
      html("span", { class: "key" }, "dotted where the signal was spoiled"),
      html("span", {}, "now"),
    ),
  );

  function draw() {
    const hasBaseline = Boolean(session.config?.baseline_id);
    const key = !hasBaseline ? "features" : share.checked ? "relative" : "zscores";
    const channels = where.value ? [Number(where.value)] : everywhere;
    const frames = session.recent(SHOWN_S);
    measure.hidden = !hasBaseline;
    fill(title, hasBaseline ? "Bands against the baseline" : "Band power");
    if (hasBaseline)
      fill(caption, "Standard deviations; the shaded range is usual for this person");
    else
      fill(
        caption,
        "The first usable minute becomes a baseline. ",
        html("a", { href: "#calibrate" }, "Calibrate"),
      );
    for (const [band, each] of rows.entries()) {
      const indices = channels.map((channel) => channel * rows.length + band);
      each.draw(
        timeline(frames, (frame) => reliableMean(frame, key, indices)),
        session.frame?.t ?? 0,
        hasBaseline,
      );
    }
  }

  const root = currentCard(
    apart(heading(title, caption), row(measure, where)),
    html("div", { class: "bands" }, ...rows.map((each) => each.root), axis),
  );
  root.onchange = draw;
  return { root, draw };
}

/**
 * The mean of the features that can be trusted, or null if none can.
 * @type {(frame: Frame, key: "features" | "zscores" | "relative", indices: number[]) => number | null}
 */
function reliableMean(frame, key, indices) {
  const [values, weights] = [frame[key], frame.feature_reliability];
  const trusted = indices.filter((i) => weights[i] >= MIN_RELIABILITY);
  if (!values || !trusted.length) return null;
  return sum(trusted.map((i) => weights[i] * values[i])) / sum(trusted.map((i) => weights[i]));
}

/**
 * @param {string} name
 * @param {[number, number]} edges
 */
function bandRow(name, [low, high]) {
  const plot = new Plot(`${name} over the last minute`, "strip");
  const [figure, unit] = [html("strong"), html("small")];
  const label = html(
    "div",
    {},
    html("h3", {}, spoken(name)),
    html("small", {}, `${low}–${high} Hz`),
  );
  return {
    root: html(
      "div",
      { class: "band" },
      label,
      plot.root,
      html("output", { "aria-live": "off", "aria-label": name }, figure, unit),
    ),
    /** @type {(points: (Pair | null)[], now: number, hasBaseline: boolean) => void} */
    draw(points, now, hasBaseline) {
      const trusted = points.filter((point) => point !== null);
      const values = trusted.map(([, value]) => value);
      const centre = hasBaseline || !values.length ? 0 : mean(values);
      const reach = Math.ceil(Math.max(3, ...values.map((value) => Math.abs(value - centre))));
      const latest = points.at(-1);
      plot.xRange = [now - SHOWN_S, now];
      plot.yRange = [centre - reach, centre + reach];
      plot.draw(
        hasBaseline && plot.box(plot.xRange, [-USUAL_Z, USUAL_Z], "usual"),
        plot.level(centre),
        plot.line(trusted, "bridge"),
        plot.line(points, "signal"),
        latest && plot.dots([latest], "signal"),
      );
      fill(figure, !latest ? "–" : hasBaseline ? signed(latest[1]) : latest[1].toFixed(1));
      fill(unit, latest && (hasBaseline ? "SD" : "dB"));
    },
  };
}
