// Live: each band against the baseline, how far to trust it, and what has changed, in the headset
// and in the wearer.

import { bandsCard } from "../parts/bands.js";
import { contacts } from "../parts/contact.js";
import { apart, badge, card, columns, currentCard, heading } from "../parts/controls.js";
import { notice, stack } from "../parts/controls.js";
import { fill, html } from "../parts/dom.js";
import { duration, electrodes, listed, signed, timeOfDay } from "../parts/format.js";
import { headMap } from "../parts/head-map.js";
import { ring } from "../parts/ring.js";
import { alertTitle, alertTone, gatherReasons, reasonName } from "../parts/words.js";
import { scoreTone, shiftTitle } from "../parts/words.js";

/** @import { Drift, Shift } from "../client.js" */
/** @import { Episode } from "../app/episodes.js" */
/** @import { Part, StreamContext } from "../app/main.js" */
/** @import { Tone } from "../parts/controls.js" */

/** The causes whose `size_db` tells a wearer something. A dead electrode's does not. */
const MEASURED_CAUSES = ["electrode_level", "electrode_noise", "mains"];
const MAX_REASONS = 3;
const HELD_S = 1; // long enough to be read

/** @type {(context: StreamContext) => Part} */
export function liveView(context) {
  const { session, config } = context;
  const [bands, reliability] = [bandsCard(context), reliabilityCard(context)];
  const head = headMap(config.channels);
  const aside = html("p", { class: "set-aside", role: "status", "aria-label": "Set aside" });
  const standing = html("div", {
    role: "status",
    "aria-label": "Standing shifts",
    class: "stack current",
  });
  const [alerts, shifts] = ["Alerts", "Shifts"].map((label) =>
    html("ul", { class: "list", "aria-label": label }),
  );
  return {
    root: stack(
      standing,
      columns(
        "live",
        bands.root,
        html(
          "div",
          { class: "aside" },
          reliability.root,
          currentCard(heading("Electrodes"), head.root, aside),
        ),
      ),
      columns(
        "logs",
        card(heading("Alerts", "Faults of the headset"), alerts),
        card(heading("Shifts", "Lasting changes in the wearer"), shifts),
      ),
    ),
    draw() {
      bands.draw();
      reliability.draw();
      head.draw(contacts(session));
      const unused = session.frame?.bad_channels ?? [];
      const carriesOn = session.frame?.usable ? " The others carry on." : "";
      fill(aside, unused.length > 0 && `Set aside: ${electrodes(unused)}.${carriesOn}`);
      fill(standing, ...session.shifts.standing.map(shiftNotice));
      fillLog(
        alerts,
        session.alerts.all.map(alertEntry),
        "A lasting fault raises one; a blink does not.",
      );
      fillLog(shifts, session.shifts.all.map(shiftEntry), "Closing the eyes can raise one.");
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

/** @param {Shift} shift */
const shiftNotice = (shift) =>
  notice(
    "accent",
    "live",
    `${shiftTitle(shift)} at ${electrodes(shift.channels)}`,
    "This is a change in the wearer, not a fault. There is nothing to adjust.",
  );

/** @type {(list: HTMLElement, entries: HTMLElement[], hint: string) => unknown} */
const fillLog = (list, entries, hint) =>
  fill(list, ...entries, !entries.length && html("li", { class: "muted" }, `None so far. ${hint}`));

/** @param {Episode<Drift>} episode */
function alertEntry(episode) {
  const alert = episode.raised;
  return logEntry(episode, alertTitle(alert), alertTone(alert), [
    MEASURED_CAUSES.includes(alert.cause) && `${signed(alert.size_db)} dB`,
    alert.compensated && "made up for by alignment",
  ]);
}

/** @param {Episode<Shift>} episode */
function shiftEntry(episode) {
  const shift = episode.raised;
  const sizes = `${listed(shift.size_db.map(signed))} dB`;
  return logEntry(episode, shiftTitle(shift), "accent", [sizes, electrodes(shift.channels)]);
}

/** @type {(episode: Episode<Drift | Shift>, title: string, tone: Tone, facts: (string | false)[]) => HTMLElement} */
function logEntry({ raised, cleared }, title, tone, facts) {
  const state = cleared
    ? badge("neutral", `Cleared after ${duration(Math.max(cleared.t - raised.t, 0))}`)
    : badge(tone, "Standing");
  const details = [raised.timestamp && timeOfDay(raised.timestamp), ...facts].filter(Boolean);
  const about = html(
    "p",
    { class: "about" },
    html("strong", {}, title),
    html("small", {}, details.join(" · ")),
  );
  return html("li", { class: "episode" }, apart(about, state));
}
