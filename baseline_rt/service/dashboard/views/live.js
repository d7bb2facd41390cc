// Live: each band against the baseline, how far to trust it, and the alerts so far.

import { bandsCard } from "../parts/bands.js";
import { apart, badge, card, columns, currentCard, heading, stack } from "../parts/controls.js";
import { fill, html } from "../parts/dom.js";
import { duration, electrodes, signed, timeOfDay } from "../parts/format.js";
import { headMap } from "../parts/head-map.js";
import { ring } from "../parts/ring.js";
import { alertTitle, gatherReasons, reasonName, scoreTone } from "../parts/words.js";

/** @import { Part, StreamContext } from "../app/main.js" */
/** @import { Episode } from "../app/session.js" */

const MAX_REASONS = 3;
const HELD_S = 1; // long enough to be read

/** @type {(context: StreamContext) => Part} */
export function liveView(context) {
  const { session, config } = context;
  const [bands, reliability] = [bandsCard(context), reliabilityCard(context)];
  const head = headMap(config.channels);
  const log = html("ul", { class: "list", "aria-label": "Alerts" });
  const calm = html(
    "li",
    { class: "muted" },
    "None so far. A lasting change raises one; a blink does not.",
  );
  return {
    root: stack(
      columns(
        "live",
        bands.root,
        html(
          "div",
          { class: "aside" },
          reliability.root,
          currentCard(heading("Electrodes"), head.root),
        ),
      ),
      card(heading("Alerts"), log),
    ),
    draw() {
      bands.draw();
      reliability.draw();
      head.draw(session.contact);
      fill(log, ...(session.episodes.length ? session.episodes.map(logEntry) : [calm]));
    },
  };
}

/** @type {(context: StreamContext) => Part} */
function reliabilityCard({ session, config }) {
  const gauge = ring("meter", "Reliability");
  const verdict = html("div");
  const reasons = html("ul", { "aria-label": "Reasons" });
  return {
    root: currentCard(
      apart(heading("Reliability"), verdict),
      html("div", { class: "reliability" }, gauge.root, reasons),
    ),
    draw() {
      const frame = session.isStale ? undefined : session.frame;
      const tone = frame ? scoreTone(frame.reliability) : "neutral";
      // A dip that leaves the signal usable, such as a blink, is no cause for alarm.
      gauge.draw(frame?.reliability, frame?.usable && tone === "poor" ? "fair" : tone);
      if (frame)
        fill(verdict, frame.usable ? badge("good", "Usable") : badge("poor", "Not usable"));
      else fill(verdict, badge("neutral", session.isStale ? "Stale" : "Waiting"));
      const now = frame ? gatherReasons(session.recent(HELD_S), config.channels) : [];
      fill(
        reasons,
        ...now
          .slice(0, MAX_REASONS)
          .map((reason) =>
            html(
              "li",
              {},
              html("strong", {}, reasonName(reason)),
              " ",
              html("small", {}, electrodes(reason.channels)),
            ),
          ),
        !now.length &&
          html("li", { class: "muted" }, frame ? "The signal is clean." : "No signal."),
      );
    },
  };
}

/** @param {Episode} episode */
function logEntry({ alert, raisedAt, clearedAt }) {
  const facts = [
    timeOfDay(raisedAt),
    `${signed(alert.size_db)} dB`,
    alert.compensated && "made up for by alignment",
  ];
  const state = clearedAt
    ? badge("neutral", `Cleared after ${duration(Math.max(clearedAt - raisedAt, 0))}`)
    : badge(alert.compensated ? "fair" : "poor", "Standing");
  const about = html(
    "p",
    {},
    html("strong", {}, alertTitle(alert)),
    html("small", {}, facts.filter(Boolean).join(" · ")),
  );
  return html("li", { class: "episode" }, apart(about, state));
}
