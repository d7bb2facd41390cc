// Calibrate: choose a protocol, follow its prompts, and read the outcome.

import { prepareSound } from "../parts/chime.js";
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
} from "../parts/controls.js";
import { fill, html } from "../parts/dom.js";
import { count, duration, spoken } from "../parts/format.js";
import { headMap } from "../parts/head-map.js";
import { ring } from "../parts/ring.js";

/** @import { Calibration, Config, ProtocolInfo, Screening } from "../client.js" */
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
      const hadFocus = (isRunning ? idle : running).contains(document.activeElement);
      [idle.hidden, running.hidden] = [isRunning, !isRunning];
      if (hadFocus) (isRunning ? cancel : begin).focus({ preventScroll: true });
      head.draw(session.contact);
      inForce.draw();
      fill(outcome, calibration && !isRunning && describe(calibration, session.screening));
      if (!isRunning) return;
      progress.draw(calibration.progress, "accent");
      const steps =
        calibration.n_steps > 1 ? `Step ${calibration.step} of ${calibration.n_steps} · ` : "";
      fill(step, steps + spoken(calibration.condition));
      fill(prompt, calibration.prompt);
      fill(hindrance, calibration.reason && notice("fair", "warning", calibration.reason));
    },
  };
}

/** @type {(context: StreamContext) => Part} */
function baselineCard({ app, session, config }) {
  const origin = html("span");
  const conditions = new Set(["eyes_open", "eyes_closed", config.condition]);
  const condition = html(
    "select",
    {},
    ...[...conditions].map((name) => option(name, spoken(name))),
  );
  /** @type {Config | null} */
  let shown = null;
  condition.onchange = async () => {
    await app.attempt(() => app.client.changeStream(session.id, { condition: condition.value }));
    shown = null; // if it was refused, go back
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

/** @type {(outcome: Calibration, screening: Screening | null) => HTMLElement} */
function describe({ state, reason }, screening) {
  const unchanged = "The baseline has not changed.";
  if (state === "failed") return notice("poor", "warning", "Calibration failed", reason, unchanged);
  if (state !== "done") return notice("neutral", "info", `Calibration ${state}`, reason, unchanged);
  const kept = screening?.verdicts.filter((verdict) => verdict.kept).length;
  const pooled = screening?.pooled_id ? ", and were pooled with it" : "";
  return notice(
    "good",
    "check",
    "Calibration done",
    "The baseline is saved, and the signal is now compared with it.",
    reason,
    screening &&
      `${kept} of ${count(screening.verdicts.length, "earlier baseline")} resembled it${pooled}.`,
    html("a", { href: "#live" }, "See it live"),
  );
}
