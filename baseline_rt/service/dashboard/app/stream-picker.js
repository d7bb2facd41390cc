// Which stream the page shows, and how its source is doing.

import { badge, option, row } from "../parts/controls.js";
import { fill, html } from "../parts/dom.js";
import { spoken } from "../parts/format.js";
import { sourceTone } from "../parts/words.js";

/** @import { StreamInfo } from "../client.js" */
/** @import { App } from "./app.js" */

/** @param {App} app */
export function streamPicker(app) {
  const select = html("select", { "aria-label": "Stream", class: "picker" });
  select.onchange = () => app.watch(select.value);
  const state = html("span", { role: "status", "aria-label": "Source" });
  /** @param {StreamInfo} stream */
  const label = (stream) =>
    stream.person
      ? `${stream.person} · ${app.sourceTitle(stream)}`
      : `${app.sourceTitle(stream)} · ${stream.id}`;
  let listed = app.service;
  return {
    root: row(state, select),
    draw() {
      if (listed !== app.service)
        fill(select, ...app.streams.map((each) => option(each.id, label(each))));
      listed = app.service;
      select.hidden = !app.session;
      if (app.session && select.value !== app.session.id) select.value = app.session.id;
      const now = app.isOffline ? "offline" : (app.session?.status ?? app.stream)?.state;
      fill(state, now && badge(sourceTone(now), spoken(now)));
    },
  };
}
