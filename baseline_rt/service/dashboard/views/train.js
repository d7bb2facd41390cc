// Train: choose a metric, follow its meter and reward tone, and read how the run went.

import { prepareSound, rewardTone } from "../parts/chime.js";
import { apart, button, card, currentCard, field, figures } from "../parts/controls.js";
import { heading, option, row, stack, swap } from "../parts/controls.js";
import { fill, html, set } from "../parts/dom.js";
import { decibels, duration, electrodes, percent, spoken } from "../parts/format.js";
import { trainingTitle } from "../parts/words.js";

/** @import { FeedbackSettings, FeedbackSummary } from "../client.js" */
/** @import { Part, StreamContext } from "../app/main.js" */

const RATIOS = ["theta/beta", "alpha/theta"];
const REWARD_RATES = { Easy: 0.8, Usual: 0.6, Hard: 0.4 };

/** @type {(context: StreamContext) => Part} */
export function trainView(context) {
  const { app, session } = context;
  /** @param {FeedbackSettings | null} feedback */
  const train = (feedback) =>
    app.attempt(() => app.client.changeStream(session.id, { settings: { feedback } }));
  const form = choiceForm(context, train);
  const summary = html("section", { class: "card", role: "status", "aria-label": "Summary" });
  const idle = stack(summary, card(form.root));
  const finish = button("Finish", () => train(null));
  const running = runningCard(context, finish);

  return {
    root: html("div", {}, idle, running.root),
    draw() {
      const setting = session.config?.settings.feedback;
      swap(Boolean(setting), [idle, form.start], [running.root, finish]);
      if (setting) running.draw();
      // Until the service has been asked again, its summary lacks the run's last seconds.
      const run = !app.stream?.settings.feedback && app.stream?.feedback;
      summary.hidden = !run;
      if (run) fill(summary, ...summarise(run));
    },
  };
}

/**
 * @param {StreamContext} context
 * @param {(feedback: FeedbackSettings) => unknown} train
 */
function choiceForm({ app, session, config }, train) {
  const bands = session.bands.map(([name]) => name);
  const ratios = RATIOS.filter((ratio) => ratio.split("/").every((band) => bands.includes(band)));
  const metrics = [...bands, ...ratios];
  const metric = html("select", {}, ...metrics.map((name) => option(name, spoken(name))));
  const direction = html("select", {}, option("up", "Raise it"), option("down", "Lower it"));
  const rate = html(
    "select",
    {},
    ...Object.entries(REWARD_RATES).map(([name, share]) =>
      option(String(share), `${name}: ${percent(share)} rewarded`),
    ),
  );
  const last = app.stream?.feedback;
  metric.value = [last?.metric, "alpha"].find((name) => name && metrics.includes(name)) ?? bands[0];
  [direction.value, rate.value] = [last?.direction ?? "up", String(REWARD_RATES.Usual)];
  const boxes = config.channels.map((value) =>
    html("input", { type: "checkbox", value, checked: last?.channels.includes(value) ?? true }),
  );
  const chosen = () => boxes.filter(({ checked }) => checked).map(({ value }) => value);

  function begin() {
    prepareSound();
    return train({
      metric: metric.value,
      direction: direction.value === "down" ? "down" : "up",
      reward_rate: Number(rate.value),
      channels: chosen(),
    });
  }

  const start = button("Start training", begin, { type: "submit", class: "button primary" });
  const root = html(
    "form",
    { class: "stack" },
    heading("Choose what to train", "It needs no calibration: the meter follows today’s signal."),
    html(
      "div",
      { class: "fields" },
      field("Metric", metric),
      field("Goal", direction),
      field("Difficulty", rate),
    ),
    html(
      "fieldset",
      { class: "chips" },
      html("legend", {}, "Electrodes"),
      ...boxes.map((box) => html("label", {}, box, box.value)),
    ),
    row(start),
  );
  root.onchange = () => boxes[0].setCustomValidity(chosen().length ? "" : "Choose an electrode.");
  return { root, start };
}

/** @type {(context: StreamContext, finish: HTMLElement) => {root: HTMLElement, draw(): void}} */
function runningCard({ app, session, config, left }, finish) {
  const [title, caption, hint] = [html("span"), html("span"), html("p", { class: "muted" })];
  const [level, mark] = [html("div", { class: "level" }), html("div", { class: "mark" })];
  const meter = html(
    "div",
    { class: "gauge", role: "meter", "aria-label": "Feedback" },
    level,
    mark,
  );
  const soFar = html("div");
  const sound = html("input", { type: "checkbox", checked: true });

  // Not in `draw`, which stops while the tab is hidden: a wearer may train by ear alone.
  const tone = rewardTone(left);
  let heard = session.feedback;
  function listen() {
    if (session.feedback !== heard) tone(sound.checked && Boolean(session.feedback?.reward));
    heard = session.feedback;
  }
  app.addEventListener("change", listen, { signal: left });

  return {
    root: currentCard(
      apart(
        heading(title, caption),
        row(html("label", { class: "row check" }, sound, "Tone"), finish),
      ),
      html("div", { class: "training" }, meter, hint),
      soFar,
    ),
    draw() {
      const setting = session.config?.settings.feedback ?? {};
      const now = session.isStale ? null : session.feedback;
      fill(title, trainingTitle(setting));
      fill(caption, `At ${electrodes(setting.channels ?? config.channels)}`);
      const advice = now?.held ? "Held until the signal is clean." : "Keep the bar past the line.";
      fill(hint, now ? advice : "Waiting for signal.");
      set(meter, {
        "data-tone": now?.reward ? "good" : "accent",
        "data-held": now?.held,
        "aria-valuenow": Math.round(100 * (now?.value ?? 0)),
      });
      level.style.scale = `${now?.value ?? 0} 1`;
      mark.style.translate = `${100 * (now?.threshold ?? 0.5)}%`;
      fill(soFar, runFigures(app.stream?.settings.feedback ? app.stream.feedback : null));
    },
  };
}

/** @param {FeedbackSummary | null} run */
const runFigures = (run) =>
  figures(
    ["Length", run ? duration(run.seconds) : "–"],
    ["Rewarded", run?.reward_share == null ? "–" : percent(run.reward_share)],
    ["Held for artifacts", run ? percent(run.held_share) : "–"],
    ["Mean power", run?.mean_power_db == null ? "–" : decibels(run.mean_power_db)],
  );

/** @param {FeedbackSummary} run */
const summarise = (run) => [
  apart(
    heading("The last run", `${trainingTitle(run)} at ${electrodes(run.channels)}`),
    html("a", { href: "#history" }, "Compare in History"),
  ),
  runFigures(run),
  html("small", {}, "The line moves to keep the rewarded share steady, so judge by the power."),
];
