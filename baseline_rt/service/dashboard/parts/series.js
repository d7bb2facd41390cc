// Baselines that can be compared: how far each lies from the current one, and which were kept.

import { apart, badge, button, card, heading, legend } from "./controls.js";
import { fill, html } from "./dom.js";
import { count, day, moment, spoken, timeOfDay } from "./format.js";
import { Plot, roundUp } from "./plot.js";
import { table } from "./table.js";
import { baselineKind } from "./words.js";

/** @import { PlacedBaseline, Series } from "../client.js" */
/** @import { Pair } from "./plot.js" */
/** @typedef {"latest" | "kept" | "dropped" | "unscreened"} Standing */

const DAY_S = 86_400;

/** @type {(series: Series, device: string, onDelete: (id: string) => unknown) => HTMLElement} */
export function seriesCard(series, device, onDelete) {
  const verdicts = new Map(
    series.latest_screening?.verdicts.map((each) => [each.baseline_id, each]),
  );

  /** @type {(baseline: PlacedBaseline) => Standing} */
  function standing({ id }) {
    if (id === series.latest_id) return "latest";
    const verdict = verdicts.get(id);
    return !verdict ? "unscreened" : verdict.kept ? "kept" : "dropped";
  }

  const rows = series.baselines.toReversed().map((baseline) => {
    const { id, created_at: createdAt, pooled_from: pooledFrom } = baseline;
    const label = {
      latest: () => badge("accent", "Current"),
      kept: () => badge("good", "Kept"),
      dropped: () => badge("fair", "Left out"),
      unscreened: () => html("span", { class: "muted" }, "Not screened"),
    }[standing(baseline)]();
    return [
      moment(createdAt),
      label,
      id !== series.latest_id && `${baseline.from_latest_db.toFixed(1)} dB`,
      pooledFrom.length ? `Pooled from ${pooledFrom.length}` : baselineKind(baseline.kind),
      verdicts.has(id) && html("small", { class: "why" }, verdicts.get(id)?.reason),
      button("Delete", () => onDelete(id), {
        class: "button quiet",
        "aria-label": `Delete the baseline of ${moment(createdAt)}`,
      }),
    ];
  });

  const title = `${device}, ${spoken(series.condition).toLowerCase()}`;
  const titles = ["Learned", "Screening", "Distance", "Kind", "Why", "Actions"];
  const list = table(`Baselines: ${title}`, titles, "baselines");
  fill(list.body, ...rows.map(list.row));
  const hasPlot = rows.length > 1;
  return card(
    apart(
      heading(
        title,
        hasPlot
          ? "Each baseline’s distance from the current one"
          : count(series.channels.length, "channel"),
      ),
      hasPlot &&
        legend(
          ["latest", "Current"],
          ["kept", "Kept"],
          ["dropped", "Left out"],
          ["unscreened", "Not screened"],
        ),
    ),
    hasPlot && distances(series.baselines, standing),
    list.root,
  );
}

/** @type {(baselines: PlacedBaseline[], standing: (baseline: PlacedBaseline) => Standing) => HTMLElement} */
function distances(baselines, standing) {
  const plot = new Plot("Each baseline’s distance from the current one, over time", "chart");
  const [first, last] = [baselines[0].created_at, baselines[baselines.length - 1].created_at];
  const margin = Math.max(0.03 * (last - first), 1);
  const top = roundUp(Math.max(1, ...baselines.map((each) => 1.05 * each.from_latest_db)));
  const when = last - first > 2 * DAY_S ? day : last - first > DAY_S / 2 ? moment : timeOfDay;
  const ticks = when === day ? [first, (first + last) / 2, last] : [first, last];
  /** @type {(baseline: PlacedBaseline) => Pair} */
  const point = (baseline) => [baseline.created_at, baseline.from_latest_db];
  const points = (/** @type {string} */ kind) =>
    baselines.filter((each) => standing(each) === kind).map(point);
  [plot.xRange, plot.yRange] = [
    [first - margin, last + margin],
    [0, top],
  ];
  plot.draw(
    ...plot.yAxis([0, top / 2, top].map((db) => [db, `${db} dB`])),
    ...plot.xAxis(ticks.map((unix) => [unix, when(unix)])),
    plot.line(baselines.map(point), "past"),
    ...["unscreened", "dropped", "kept", "latest"].map((kind) =>
      plot.dots(points(kind), `large ${kind}`),
    ),
    plot.dots(points("dropped"), "hole"),
  );
  return plot.root;
}
