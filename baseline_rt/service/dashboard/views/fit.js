// Fit: each electrode's contact and trace, what to do about the poor ones, and leaving one out.

import { failureOf } from "../app/app.js";
import { CONTACT_TONES, contacts, hums, isSteadilyUnusable } from "../parts/contact.js";
import { apart, button, columns, currentCard, heading, linkTo } from "../parts/controls.js";
import { notice, option } from "../parts/controls.js";
import { fill, html, set } from "../parts/dom.js";
import { electrodes, percent } from "../parts/format.js";
import { headMap } from "../parts/head-map.js";
import { paint, SHOWN_S, Waveform } from "../parts/waveform.js";

/** @import { Message } from "../client.js" */
/** @import { Session } from "../app/session.js" */
/** @import { Part, StreamContext } from "../app/main.js" */
/** @import { Contact } from "../parts/contact.js" */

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
      const now = contacts(session);
      head.draw(now);
      traces.draw(now);
      fill(verdict, now && !session.isStale && advice(session, config.channels, now));
    },
  };
}

/** @type {(session: Session, channels: string[], now: Contact[]) => HTMLElement} */
function advice(session, channels, now) {
  /** @param {Contact["state"]} state */
  const named = (state) => channels.filter((_, i) => now[i].state === state);
  const worst = /** @type {const} */ (["faulty", "disturbed", "unlearned"]).find(
    (state) => named(state).length,
  );
  if (worst) {
    const its = now.filter(({ state }) => state === worst);
    const lines = new Set(its.map(({ title, remedy }) => `${title}. ${remedy}`));
    const title = `${worst === "unlearned" ? "Calibrate to use" : "Check"} ${electrodes(named(worst))}`;
    return notice(CONTACT_TONES[worst], "warning", title, ...[...lines].slice(0, 2));
  }
  if (named("settling").length)
    return notice("accent", "info", "The signal is settling", "This takes a few seconds.");
  if (session.alerts.standing.length)
    return notice("fair", "info", "Every electrode has contact", "But an alert still stands.");
  if (isSteadilyUnusable(session))
    return notice(
      "fair",
      "info",
      "The signal is not usable yet",
      "Sit still, with at least half of the electrodes in use.",
    );
  const excluded = named("excluded");
  const detail = excluded.length
    ? `Left out: ${electrodes(excluded)}. The others have a good signal.`
    : "Every electrode has a good signal.";
  const humming = named("good").filter((name) => hums(session, name));
  const hum = humming.length > 0 && `The mains hum at ${electrodes(humming)} is filtered out.`;
  return notice("good", "check", "The headset sits well", detail, hum);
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
  const excluded = () => session.config?.settings.exclude ?? [];
  /** @param {string} toggled */
  function toggle(toggled) {
    const exclude = channels.filter((name) => excluded().includes(name) !== (name === toggled));
    return app.attempt(() => app.client.changeStream(session.id, { settings: { exclude } }));
  }
  const toggles = channels.map((name) => button("", () => toggle(name), { class: "button quiet" }));
  const rows = channels.map((name, i) =>
    html("li", {}, html("strong", {}, name), canvases[i], scores[i], toggles[i]),
  );

  const painter = setInterval(() => {
    if (document.hidden) return;
    for (const [i, { trace }] of waveform.channels.entries())
      paint(canvases[i], trace, Number(range.value));
  }, PAINT_EVERY_MS);
  left.addEventListener("abort", () => clearInterval(painter));
  let isOver = false;
  /** @param {Message} message */
  function take(message) {
    isOver ||= session.endsWith(message);
    if (message.type === "samples" && !isOver) waveform.add(message);
  }
  // If it is refused, so is the stream's own session, which reports it.
  void failureOf(() => app.client.follow(session.id, take, { types: ["samples"], signal: left }));

  return {
    root: currentCard(
      apart(heading("Traces", `The last ${SHOWN_S} seconds, with each electrode’s quality`), range),
      html("ul", { class: isDense ? "traces dense" : "traces" }, ...rows),
    ),
    /** @param {Contact[] | undefined} now */
    draw(now) {
      for (const [i, row] of rows.entries()) {
        const [its, isOut] = [now?.[i], excluded().includes(channels[i])];
        const hasScore = its && !isOut && its.state !== "settling";
        set(row, { "data-tone": its && CONTACT_TONES[its.state] });
        fill(scores[i], hasScore ? percent(its.quality) : "–");
        const label = isOut ? "Take back" : "Leave out";
        fill(set(toggles[i], { "aria-label": `${label} ${channels[i]}` }), label);
      }
    },
  };
}
