// Drift: the signal against the calibration's cloud, before and after alignment, and over time.

import { cloudPanel, rangesOf, scatter } from "../parts/cloud.js";
import {
  apart,
  columns,
  currentCard,
  emptyState,
  heading,
  legend,
  linkTo,
  option,
  row,
  stack,
} from "../parts/controls.js";
import { html } from "../parts/dom.js";
import { duration } from "../parts/format.js";
import { Plot, roundUp, timeline } from "../parts/plot.js";
import { mean, quantile } from "../parts/statistics.js";
import { hasBlink, REMEMBERED_S, withoutBlinks } from "../app/session.js";

/** @import { Alignment, BaselineCloud, Config, Frame } from "../client.js" */
/** @import { Part, StreamContext } from "../app/main.js" */

const RECENT_S = 15;
const MIN_DISTANCE = 10;
const SPANS_S = [60, 120, 180, 240, 360, 480];
const SWITCH_MARGIN_Z = 0.75;
/** @type {Record<Alignment, string>} */
const ALIGNMENTS = {
  ema: "Tracked whitening",
  riemann: "Riemannian recentring",
  whiten: "Fixed whitening",
  zscore: "Z-scores",
  none: "No alignment",
};

/** @type {(context: StreamContext) => Part} */
export function driftView(context) {
  const parts = [cloudsCard(context), distanceCard(context)];
  const plots = stack(...parts.map(({ root }) => root));
  const waiting = emptyState(
    "There is no baseline yet",
    "Drift is measured from one. Calibrate now, or wait for the first usable minute.",
    linkTo("calibrate", "Calibrate"),
  );
  return {
    root: html("div", {}, waiting, plots),
    draw() {
      waiting.hidden = Boolean(context.session.config?.baseline_id);
      plots.hidden = !waiting.hidden;
      if (waiting.hidden) for (const part of parts) part.draw();
    },
  };
}

/** @type {(context: StreamContext) => Part} */
function cloudsCard({ app, session, config: first }) {
  const before = cloudPanel("Before alignment", "What the electrodes deliver");
  const after = cloudPanel("After alignment", "What a decoder receives");
  const automatic = option("", "Most changed");
  const where = html(
    "select",
    { "aria-label": "Electrode" },
    automatic,
    ...first.channels.map((name, i) => option(String(i), name)),
  );
  const alignment = html(
    "select",
    { "aria-label": "Alignment" },
    ...Object.entries(ALIGNMENTS).map(([name, label]) => option(name, label)),
  );
  const frozen = html("input", { type: "checkbox" });
  /** @type {{config?: Config, cloud?: BaselineCloud}} */
  let fetched = {};
  let mostChanged = 0;

  alignment.onchange = frozen.onchange = async () => {
    const changes = {
      alignment: /** @type {Alignment} */ (alignment.value),
      frozen: frozen.checked,
    };
    await app.attempt(() => app.client.changeStream(session.id, changes));
    if (app.failure && session.config) showSettings(session.config);
  };

  /** @param {Config} config */
  function showSettings({ settings }) {
    [alignment.value, frozen.checked] = [settings.alignment, settings.frozen];
    frozen.disabled = !["ema", "riemann"].includes(settings.alignment);
  }

  /** @param {Config} config */
  function adopt(config) {
    const request = (fetched = { config });
    showSettings(config);
    void app.load(async () =>
      Object.assign(request, { cloud: await app.client.baselineCloud(session.id) }),
    );
  }

  function draw() {
    const config = session.config ?? first;
    if (config !== fetched.config) adopt(config);
    const { cloud } = fetched;
    if (!cloud) return;
    const frames = withoutBlinks(session.recent(RECENT_S));
    const bands = session.bands.map(([name]) => name);
    mostChanged = findMostChanged(frames, bands.length, mostChanged);
    const channel = config.channels[where.value ? Number(where.value) : mostChanged];
    const current = frames.filter(({ revision }) => revision === config.revision);
    const scatters = [
      scatter(
        cloud.zscores,
        frames.map(({ zscores }) => zscores),
        config.feature_names,
        channel,
        bands,
      ),
      scatter(
        cloud.aligned,
        current.map(({ aligned }) => aligned),
        config.aligned_names,
        channel,
        bands,
      ),
    ];
    for (const [i, panel] of [before, after].entries()) panel.draw(scatters[i], rangesOf(scatters));
  }

  where.onchange = draw;
  return {
    root: currentCard(
      apart(
        html(
          "div",
          {},
          heading("Against the calibration"),
          legend(["past", "Calibration"], ["signal", `Last ${RECENT_S} s, without blinks`]),
        ),
        row(where, alignment, html("label", { class: "row check" }, frozen, "Freeze")),
      ),
      columns("clouds", before.root, after.root),
    ),
    draw,
  };
}

/**
 * The channel that lies farthest from the baseline. The one on show stays unless clearly beaten.
 * @type {(frames: Frame[], nBands: number, shown: number) => number}
 */
function findMostChanged(frames, nBands, shown) {
  const rows = frames.flatMap(({ zscores }) => (zscores ? [zscores] : []));
  if (!rows.length) return shown;
  const shifts = frames[0].quality.map((_, channel) => {
    const levels = rows.map((z) => mean(z.slice(channel * nBands, (channel + 1) * nBands)));
    return Math.abs(quantile(levels, 0.5));
  });
  const largest = Math.max(...shifts);
  return largest > shifts[shown] + SWITCH_MARGIN_Z ? shifts.indexOf(largest) : shown;
}

/** @type {(context: StreamContext) => Part} */
function distanceCard({ session }) {
  const plot = new Plot("Distance from the calibration over time", "chart");
  return {
    root: currentCard(
      apart(
        heading(
          "Distance over time",
          "Mahalanobis distance from the calibration, before alignment",
        ),
        legend(["signal", "Distance"], ["past", "Blink"], ["alarm", "Alert"]),
      ),
      plot.root,
    ),
    draw() {
      const { frames } = session;
      const now = session.frame?.t ?? 0;
      const span = SPANS_S.find((s) => s >= now - (frames[0]?.t ?? now)) ?? REMEMBERED_S;
      const top = roundUp(
        1.5 *
          Math.max(
            MIN_DISTANCE,
            quantile([0, ...withoutBlinks(frames).map(({ distance }) => distance ?? 0)], 0.98),
          ),
      );
      [plot.xRange, plot.yRange] = [
        [now - span, now],
        [0, top],
      ];
      plot.draw(
        ...session.alerts.all.map(({ raised, cleared }) =>
          plot.box([raised.t, cleared?.t ?? now], plot.yRange, "alarm"),
        ),
        ...plot.yAxis([0, top / 2, top].map((value) => [value, String(value)])),
        ...plot.xAxis([span, span / 2, 0].map((s) => [now - s, s ? `${duration(s)} ago` : "now"])),
        plot.line(
          timeline(frames, ({ distance }) => distance),
          "past",
        ),
        plot.line(
          timeline(frames, (frame) => (hasBlink(frame) ? null : frame.distance)),
          "signal",
        ),
      );
    },
  };
}
