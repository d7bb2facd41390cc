// A person's sessions over time: how usable each was, and what each run of training reached.

import { card, heading, shareBar } from "./controls.js";
import { fill } from "./dom.js";
import { count, day, decibels, duration, electrodes, moment, percent } from "./format.js";
import { Plot } from "./plot.js";
import { table } from "./table.js";
import { trainingTitle } from "./words.js";

/** @import { StreamSummary } from "../client.js" */
/** @import { App } from "../app/app.js" */
/** @import { Pair, Range, Tick } from "./plot.js" */
/** @typedef {{startedAt: number, value: number}} Result */

const MAX_SESSIONS = 200;

/** @param {App} app */
export function sessionsCard(app) {
  const titles = ["Started", "Headset", "Length", "Usable", "Alerts"];
  const list = table("Sessions", titles, "sessions");
  const plot = new Plot("The usable share of each session", "chart");
  const caption = new Text();
  const root = card(heading("Sessions", caption), plot.root, list.root);
  root.hidden = true;
  return {
    root,
    /** @param {StreamSummary[]} all */
    draw(all) {
      const streams = all.slice(-MAX_SESSIONS);
      [root.hidden, plot.root.hidden] = [!streams.length, streams.length < 2];
      if (root.hidden) return;
      caption.data =
        all.length > streams.length
          ? `The latest ${streams.length}; an export holds them all`
          : "The share of each that was usable";
      const shares = streams.map((each) => ({
        startedAt: each.started_at,
        value: each.usable_share,
      }));
      drawInOrder(plot, shares, [0, 1], percent);
      const rows = streams.map((stream) => [
        moment(stream.started_at),
        app.deviceTitle(stream.device),
        duration(stream.seconds),
        shareBar(stream.usable_share),
        stream.alerts.length ? String(stream.alerts.length) : "None",
      ]);
      fill(list.body, ...rows.reverse().map(list.row));
    },
  };
}

/**
 * A card for each thing that was trained, since only the same one on the same electrodes compares.
 * @param {StreamSummary[]} streams
 */
export function trainingCards(streams) {
  const runs = streams.flatMap(({ feedback, device, condition, started_at: startedAt }) =>
    feedback.flatMap((run) =>
      run.mean_power_db === null
        ? []
        : [{ ...run, device, condition, startedAt, value: run.mean_power_db }],
    ),
  );
  const kinds = Map.groupBy(runs, ({ metric, direction, channels, device, condition }) =>
    JSON.stringify([metric, direction, channels, device, condition]),
  );
  return [...kinds.values()].reverse().map((results) => {
    const title = `Training: ${trainingTitle(results[0]).toLowerCase()}`;
    const plot = new Plot(`${title}, run by run`, "chart");
    const values = results.map(({ value }) => value);
    const [low, high] = [Math.min(...values) - 1, Math.max(...values) + 1];
    const range = /** @type {Range} */ ([2 * Math.floor(low / 2), 2 * Math.ceil(high / 2)]);
    drawInOrder(plot, results, range, (db) => decibels(db, 0));
    const caption =
      `Mean power in ${count(results.length, "run")} at ${electrodes(results[0].channels)}. ` +
      "Between days it also moves with how the headset sits.";
    return card(heading(title, caption), plot.root);
  });
}

/**
 * One dot a result, evenly spaced, so that several on one day do not hide each other.
 * @type {(plot: Plot, results: Result[], range: Range, label: (value: number) => string) => void}
 */
function drawInOrder(plot, results, [low, high], label) {
  const points = results.map(({ value }, i) => /** @type {Pair} */ ([i, value]));
  const last = results.length - 1;
  const ticks = [0, Math.floor(last / 2), last]
    .map((i) => /** @type {Tick} */ ([i, day(results[i].startedAt)]))
    .filter(([, date], i, all) => date !== all[i - 1]?.[1]);
  [plot.xRange, plot.yRange] = [
    [-0.5, last + 0.5],
    [low, high],
  ];
  plot.draw(
    ...plot.yAxis([low, (low + high) / 2, high].map((value) => [value, label(value)])),
    ...plot.xAxis(ticks),
    plot.line(points, "past"),
    plot.dots(points, results.length > 40 ? "signal" : "large signal"),
  );
}
