// Overview: every stream in one table, worst first, and the way to each person's tokens.

import { manageTokens } from "../parts/access.js";
import { apart, badge, button, card, figures, heading } from "../parts/controls.js";
import { row, shareBar, stack } from "../parts/controls.js";
import { arrange, fill, html } from "../parts/dom.js";
import { percent, spoken } from "../parts/format.js";
import { onChange } from "../parts/slot.js";
import { mean } from "../parts/statistics.js";
import { table } from "../parts/table.js";
import { alertTitle, alertTone, sourceTone, wearerName } from "../parts/words.js";

/** @import { StreamInfo } from "../client.js" */
/** @import { Context, Part } from "../app/main.js" */
/** @import { Child } from "../parts/dom.js" */

const TITLES = ["Person", "State", "Usable", "Alerts", "Actions"];
const names = new Intl.Collator(undefined, { numeric: true });

/** @type {((stream: StreamInfo) => boolean)[]} What needs attention, the gravest first. */
const TROUBLES = [
  ({ state }) => state === "failed",
  ({ alerts }) => alerts.some(({ compensated }) => !compensated),
  ({ state }) => state === "stalled" || state === "reconnecting",
  ({ state, usable }) => state === "streaming" && !usable,
  ({ alerts }) => alerts.length > 0,
];

/** @param {StreamInfo} stream */
function gravity(stream) {
  const rank = TROUBLES.findIndex((has) => has(stream));
  return rank < 0 ? 0 : TROUBLES.length - rank;
}

/**
 * Shares count in tenths, so that rows do not trade places over a percent.
 * @type {(a: StreamInfo, b: StreamInfo) => number}
 */
const worstFirst = (a, b) =>
  gravity(b) - gravity(a) ||
  Math.round(10 * (a.usable_share ?? 1)) - Math.round(10 * (b.usable_share ?? 1)) ||
  names.compare(wearerName(a), wearerName(b));

/** @type {(context: Context) => Part} */
export function overviewView(context) {
  const { app } = context;
  const totals = html("section", { class: "card overview", "aria-label": "Totals" });
  const search = html("input", { type: "search", "aria-label": "Find", placeholder: "Find" });
  const streams = table("Streams", TITLES, "overview");
  const none = html("p", { class: "muted" });
  /** @type {Map<string, ReturnType<typeof streamRow>>} */
  let rows = new Map();

  function list() {
    const wanted = search.value.trim().toLowerCase();
    const known = rows;
    rows = new Map();
    for (const stream of app.streams.toSorted(worstFirst)) {
      const entry = known.get(stream.wearer_session) ?? streamRow(context, stream, streams.row);
      entry.draw(stream);
      entry.root.hidden = !`${wearerName(stream)} ${stream.id}`.toLowerCase().includes(wanted);
      rows.set(stream.wearer_session, entry);
    }
    const roots = [...rows.values()].map(({ root }) => root);
    arrange(streams.body, roots);
    streams.root.hidden = roots.every(({ hidden }) => hidden);
    fill(none, streams.root.hidden && (roots.length ? "No stream matches." : "No stream is open."));
    fill(totals, summarise(app.streams));
  }

  search.oninput = list;
  const update = onChange(list);
  return {
    root: stack(
      totals,
      card(apart(heading("Streams"), search), streams.root, none),
      accessCard(context),
    ),
    draw: () => update(app.service),
  };
}

/** @param {StreamInfo[]} streams */
function summarise(streams) {
  const shares = streams.flatMap(({ usable_share: share }) => share ?? []);
  return figures(
    ["Streams", String(streams.length)],
    ["Streaming", String(streams.filter(({ state }) => state === "streaming").length)],
    ["Need attention", String(streams.filter(gravity).length)],
    ["Usable, on average", shares.length ? percent(mean(shares)) : "–"],
  );
}

/**
 * One wearer's row. A cell is touched only when its text changes, which keeps hundreds smooth.
 * @param {Context} context
 * @param {StreamInfo} first
 * @param {(cells: Child[]) => HTMLTableRowElement} newRow
 */
function streamRow(context, first, newRow) {
  const { app } = context;
  const { id, person } = first;
  function show() {
    app.choose(first);
    location.hash = "live";
  }
  const quiet = { class: "button quiet" };
  const root = newRow([
    html(
      "div",
      { class: "who" },
      html("strong", {}, wearerName(first)),
      html("small", {}, `${app.sourceTitle(first)} · ${id}`),
    ),
    null,
    null,
    null,
    row(
      person !== null && button("Tokens", () => manageTokens(context, person), quiet),
      button("Show", show, quiet),
    ),
  ]);
  const [, stateCell, shareCell, alertsCell] = root.cells;
  const drawState = onChange((/** @type {string} */ state) => {
    fill(stateCell, badge(sourceTone(state), spoken(state)));
  });
  const drawShare = onChange((/** @type {number | null} */ hundredths) => {
    fill(shareCell, hundredths === null ? "–" : shareBar(hundredths / 100));
  });
  return {
    root,
    /** @param {StreamInfo} stream */
    draw({ state, usable, usable_share: share, alerts }) {
      drawState(state === "streaming" && !usable ? "not_usable" : state);
      drawShare(share === null ? null : Math.round(100 * share));
      fill(
        alertsCell,
        ...alerts.map((alert) => html("p", { "data-tone": alertTone(alert) }, alertTitle(alert))),
      );
    },
  };
}

/** @param {Context} context */
function accessCard(context) {
  const person = html("input", {
    "aria-label": "Person",
    placeholder: "Name or code",
    autocomplete: "off",
    required: true,
    pattern: ".*\\S.*",
  });
  const manage = () => manageTokens(context, person.value.trim());
  return card(
    apart(
      heading("Access", "Give anyone a token, even before their first stream."),
      html("form", { class: "row" }, person, button("Manage tokens", manage, { type: "submit" })),
    ),
  );
}
