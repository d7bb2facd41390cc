// What the user must know in every view: lost contact with the service, stale data, and alerts.

import { notice } from "../parts/controls.js";
import { fill, html } from "../parts/dom.js";
import { duration, spoken } from "../parts/format.js";
import { alertTitle, alertTone } from "../parts/words.js";

/** @import { App } from "./app.js" */
/** @import { Session } from "./session.js" */

const MAX_ALERTS = 3;

/** @param {App} app */
export function notices(app) {
  const failure = html("div", { role: "alert" });
  const source = html("div", { role: "status", "aria-label": "Signal" });
  const alerts = html("div", { role: "alert", "aria-label": "Standing alerts", class: "current" });
  // Its ticking is no news, so it is kept from screen readers.
  const age = html("span", { "aria-hidden": "true" });
  let shownTrouble = "";

  /** @type {(session: Session | null) => [title: string, advice?: string] | []} */
  function trouble(session) {
    if (app.isOffline) return ["The service cannot be reached", "Reconnecting by itself."];
    if (session?.isStale) return ["These values are stale", session.status?.advice ?? undefined];
    const status = session?.status;
    return status?.advice ? [spoken(status.state), status.advice] : [];
  }

  return {
    root: html("div", { class: "notices" }, failure, source, alerts),
    /** @param {Session | null} session the one on show */
    draw(session) {
      const problems = [app.failure?.message, ...(app.service?.problems ?? [])];
      fill(failure, ...problems.map((text) => text && notice("poor", "warning", text)));

      const [title, advice = ""] = trouble(session);
      if (`${title}${advice}` !== shownTrouble) {
        shownTrouble = `${title}${advice}`;
        source.replaceChildren();
        fill(source, title && notice("neutral", "pause", title, html("span", {}, age, advice)));
      }
      fill(
        age,
        session?.isStale && `The last frame came ${duration(session.secondsSinceFrame)} ago. `,
      );

      const standing = session?.alerts.standing ?? [];
      const unlisted = standing.length - MAX_ALERTS;
      fill(
        alerts,
        ...standing
          .slice(0, MAX_ALERTS)
          .map((alert) => notice(alertTone(alert), "warning", alertTitle(alert), alert.advice)),
        unlisted > 0 && notice("poor", "warning", `And ${unlisted} more, listed under Live`),
      );
    },
  };
}
