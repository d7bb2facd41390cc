// Calibrate: choose a protocol, follow its prompts, and read the outcome.

import { prepareSound } from "../parts/chime.js";
import { contacts } from "../parts/contact.js";
import {
  button,
  card,
  columns,
  currentCard,
  field,
  heading,
  notice,
  option,
  row,
  stack,
  swap,
} from "../parts/controls.js";
import { confirmLoss } from "../parts/dialogs.js";
import { fill, html } from "../parts/dom.js";
import { count, duration, spoken, timeOfDay } from "../parts/format.js";
import { headMap } from "../parts/head-map.js";
import { ring } from "../parts/ring.js";

/** @import { Calibration, Config, ProtocolInfo } from "../client.js" */
/** @import { Session } from "../app/session.js" */
/** @import { Part, StreamContext } from "../app/main.js" */

/** @type {Record<string, string>} */
const ORIGINS = {
  none: "None yet. One is learned by itself from the first usable minute.",
  passive: "Learned by itself, with no calibration.",
  explicit: "From a calibration.",
};

/** @type {(context: StreamContext) => Part} */
export function calibrateView(context) {
  const { app, session, config } = context;
  const choices = html("fieldset", { class: "stack choices", "aria-label": "Protocol" });
  const form = html("form", { class: "stack" });
  function start() {
    prepareSound();
    const protocol = String(new FormData(form).get("protocol") ?? "standard");
    return app.attempt(() => app.client.startCalibration(session.id, { protocol }));
  }
  const begin = button("Start calibration", start, { type: "submit", class: "button primary" });
  const outcome = html("div", { role: "status", "aria-label": "Outcome", class: "outcome" });
  const intro = heading(
    "Choose a calibration",
    "Sit comfortably, and blink as you normally would.",
  );
  const idle = card(outcome, fill(form, intro, choices, row(begin)));
  void app.load(async () => {
    fill(choices, ...(await app.client.protocols()).map(choice));
  });

  const progress = ring("progressbar", "Calibration");
  const step = html("small");
  const prompt = html("h2", { "aria-live": "assertive" });
  const hindrance = html("div", { role: "status" });
  const cancel = button("Cancel", () =>
    app.attempt(() => app.client.cancelCalibration(session.id)),
  );
  const running = card(
    html("div", { class: "running" }, progress.root, step, prompt, hindrance, cancel),
  );

  const head = headMap(config.channels);
  const inForce = baselineCard(context);
  const aside = stack(currentCard(heading("Electrodes"), head.root), inForce.root);

  return {
    root: columns("calibrate", idle, running, aside),
    draw() {
      const { calibration } = session;
      const isRunning = calibration?.state === "running";
      swap(isRunning, [idle, begin], [running, cancel]);
      head.draw(contacts(session));
      inForce.draw();
      fill(outcome, calibration && !isRunning && describe(calibration, session));
      if (!isRunning) return;
      const isHalted = app.isOffline || !session.isConnected || session.isStale;
      progress.draw(calibration.progress, isHalted ? "neutral" : "accent");
      const steps =
        calibration.n_steps > 1 ? `Step ${calibration.step} of ${calibration.n_steps} · ` : "";
      fill(step, steps + spoken(calibration.condition));
      fill(prompt, isHalted ? "Interrupted: no signal is coming." : calibration.prompt);
      const { reason } = calibration;
      fill(hindrance, !isHalted && reason && notice("fair", "warning", reason));
    },
  };
}

/** @type {(context: StreamContext) => Part} */
function baselineCard({ app, session, config, left }) {
  const origin = html("span");
  const conditions = new Set(["eyes_open", "eyes_closed", config.condition]);
  const condition = html(
    "select",
    {},
    ...[...conditions].map((name) => option(name, spoken(name))),
  );
  /** @type {Config | null} */
  let shown = null;
  async function change() {
    const wanted = condition.value;
    const consequence = "Changing the condition ends it, and takes that condition’s baseline.";
    const mayChange =
      session.calibration?.state !== "running" ||
      (await confirmLoss("End this calibration?", consequence, "Change the condition", left));
    if (mayChange) await app.client.changeStream(session.id, { condition: wanted });
  }
  condition.onchange = async () => {
    await app.attempt(change);
    shown = null; // if it was not changed, go back
  };
  return {
    root: card(heading("Baseline in force", origin), field("Condition", condition)),
    draw() {
      if (!session.config || session.config === shown) return;
      shown = session.config;
      condition.value = shown.condition;
      fill(origin, ORIGINS[shown.baseline_kind ?? "none"]);
    },
  };
}

/** @param {ProtocolInfo} protocol */
function choice({ name, title, seconds, steps }) {
  const closesEyes = steps.some(({ condition }) => condition === "eyes_closed");
  const about = closesEyes
    ? "A baseline for each. Tones tell you when to close and open your eyes."
    : seconds < 60
      ? "For someone who has calibrated before, or is in a hurry."
      : "The usual choice.";
  return html(
    "label",
    { class: "choice" },
    html("input", { type: "radio", name: "protocol", value: name, checked: name === "standard" }),
    html("span", {}, html("strong", {}, title), html("small", {}, about)),
    html("span", { class: "muted" }, duration(seconds)),
  );
}

/** @type {(outcome: Calibration, session: Session) => HTMLElement} */
function describe({ state, reason, channels, timestamp }, { person, screening }) {
  const title = `Calibration ${state}${timestamp ? ` at ${timeOfDay(timestamp)}` : ""}`;
  const unchanged = "Nothing was learned.";
  if (state === "failed") return notice("poor", "warning", title, reason, unchanged);
  if (state !== "done")
    return notice(reason ? "fair" : "neutral", "info", title, reason, unchanged);
  const kept = screening?.verdicts.filter((verdict) => verdict.kept).length;
  const pooled = screening?.pooled_id ? ", and were pooled with it" : "";
  return notice(
    channels.length ? "fair" : "good",
    "check",
    title,
    person
      ? `The baseline is saved for ${person}.`
      : "No person is named, so no later stream will take this baseline.",
    reason,
    screening &&
      `${kept} of ${count(screening.verdicts.length, "earlier baseline")} resembled it${pooled}.`,
    html("a", { href: "#live" }, "See it live"),
  );
}
