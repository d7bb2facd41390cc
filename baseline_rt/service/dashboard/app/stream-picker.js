// Whose stream the page shows, and how its source is doing.

import { badge, option } from "../parts/controls.js";
import { fill, html, set } from "../parts/dom.js";
import { spoken } from "../parts/format.js";
import { sourceTone } from "../parts/words.js";

/** @import { StreamInfo } from "../client.js" */
/** @import { App } from "./app.js" */

/** @param {App} app */
export function streamPicker(app) {
  const select = html("select", { "aria-label": "Stream", class: "picker" });
  select.onchange = () => {
    const stream = app.streams.find(({ id }) => id === select.value);
    if (stream) app.choose(stream);
  };
  const state = html("span", { role: "status", "aria-label": "Source" });
  /** @type {unknown[]} */
  let listed = [];

  function list() {
    const { choice, stream, streams } = app;
    /** @param {StreamInfo} each */
    const label = (each) => `${each.person ?? each.id} · ${app.sourceTitle(each)}`;
    const alike = Object.groupBy(streams, label);
    const none = choice?.person ? `${choice.person} · no stream` : "Choose a stream";
    fill(
      select,
      !stream && set(option("", none), { disabled: true }),
      ...streams.map((each) =>
        option(each.id, alike[label(each)]?.[1] ? `${each.person} · ${each.id}` : label(each)),
      ),
    );
    if (select.value !== (stream?.id ?? "") || !stream) select.value = stream?.id ?? "";
    select.hidden = !streams.length;
  }

  return {
    root: html("div", { class: "row source" }, state, select),
    draw() {
      if (listed[0] !== app.service || listed[1] !== app.choice) list();
      listed = [app.service, app.choice];
      const now = app.isOffline ? "offline" : (app.session?.status ?? app.stream)?.state;
      fill(state, now && badge(sourceTone(now), spoken(now)));
    },
  };
}
