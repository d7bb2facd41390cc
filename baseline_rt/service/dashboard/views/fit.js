// Fit: each electrode's quality and trace, and what to do about the poor ones.

import { failureOf } from "../app/app.js";
import { apart, columns, currentCard, heading, linkTo, notice, option } from "../parts/controls.js";
import { fill, html, set } from "../parts/dom.js";
import { electrodes, percent } from "../parts/format.js";
import { headMap } from "../parts/head-map.js";
import { paint, SHOWN_S, Waveform } from "../parts/waveform.js";
import { gatherReasons, reasonName, reasonRemedy, scoreTone } from "../parts/words.js";

/** @import { Message } from "../client.js" */
/** @import { Session } from "../app/session.js" */
/** @import { Part, StreamContext } from "../app/main.js" */

const RANGES_UV = [50, 100, 200, 1000];
const PAINT_EVERY_MS = 60;

/** @type {(context: StreamContext) => Part} */
export function fitView(context) {
  const { session, config } = context;
  const head = headMap(config.channels);
  const traces = tracesCard(context);
  const verdict = html("div", { class: "fit-advice" });
  return {
    root: columns(
      "fit",
      currentCard(
        heading("Electrodes", "Seen from above"),
        head.root,
        verdict,
        linkTo("calibrate", "Go on to calibrate"),
      ),
      traces.root,
    ),
    draw() {
      const quality = session.contact;
      head.draw(quality);
      traces.draw(quality);
      fill(verdict, quality && !session.isStale && advice(session, config.channels, quality));
    },
  };
}

/** @type {(session: Session, channels: string[], quality: number[]) => HTMLElement} */
function advice(session, channels, quality) {
  const poor = channels.filter((_, i) => scoreTone(quality[i]) !== "good");
  if (!poor.length && session.standingAlerts.length) {
    return notice("fair", "info", "The signal is clean", "But it differs from the calibration’s.");
  }
  if (!poor.length)
    return notice("good", "check", "The headset sits well", "Every electrode has a good signal.");
  const remedies = gatherReasons(session.fitFrames, poor)
    .filter((reason) => reason.channels.length && reasonRemedy(reason))
    .map((reason) => `${reasonName(reason)}. ${reasonRemedy(reason)}`);
  const lines = remedies.length ? remedies.slice(0, 2) : ["Sit still for a moment."];
  return notice(scoreTone(Math.min(...quality)), "warning", `Check ${electrodes(poor)}`, ...lines);
}

/** @param {StreamContext} context */
function tracesCard({ app, session, config, left }) {
  const { channels } = config;
  const isDense = channels.length > 8;
  const waveform = new Waveform(channels.length, config.rate_hz);
  const range = html(
    "select",
    { "aria-label": "Range" },
    ...RANGES_UV.map((uv) => option(String(uv), `±${uv} µV`)),
  );
  range.value = isDense ? "50" : "100";
  const canvases = channels.map((name) =>
    html("canvas", { role: "img", "aria-label": `Trace of ${name}` }),
  );
  const scores = channels.map(() => html("span", { class: "score" }));
  const rows = channels.map((name, i) =>
    html("li", {}, html("strong", {}, name), canvases[i], scores[i]),
  );

  const painter = setInterval(() => {
    if (document.hidden) return;
    for (const [i, { trace }] of waveform.channels.entries())
      paint(canvases[i], trace, Number(range.value));
  }, PAINT_EVERY_MS);
  left.addEventListener("abort", () => clearInterval(painter));
  /** @param {Message} message */
  const take = (message) => message.type === "samples" && waveform.add(message);
  // If it is refused, so is the stream's own session, which reports it.
  void failureOf(() => app.client.follow(session.id, take, { types: ["samples"], signal: left }));

  return {
    root: currentCard(
      apart(heading("Traces", `The last ${SHOWN_S} seconds, with each electrode’s quality`), range),
      html("ul", { class: isDense ? "traces dense" : "traces" }, ...rows),
    ),
    /** @param {number[] | undefined} quality */
    draw(quality) {
      for (const [i, row] of rows.entries()) {
        set(row, { "data-tone": quality && scoreTone(quality[i]) });
        fill(scores[i], quality ? percent(quality[i]) : "–");
      }
    },
  };
}
