// History: a person's baselines and sessions, and the means to export or erase them.

import {
  apart,
  button,
  card,
  emptyState,
  heading,
  linkTo,
  option,
  row,
  stack,
  table,
} from "../parts/controls.js";
import { confirmLoss } from "../parts/dialogs.js";
import { fill, html } from "../parts/dom.js";
import { count, duration, moment, percent } from "../parts/format.js";
import { seriesCard } from "../parts/series.js";

/** @import { StreamSummary } from "../client.js" */
/** @import { App } from "../app/app.js" */
/** @import { Context, Part } from "../app/main.js" */

const MAX_SESSIONS = 200;

/** @type {(context: Context) => Part} */
export function historyView({ app }) {
  const person = html("select", { "aria-label": "Person", class: "picker" });
  const records = stack();
  const totals = html("span", { class: "muted" });
  const actions = row(
    button("Export", () => app.attempt(download)),
    button("Erase", () => app.attempt(erase), { class: "button danger" }),
  );
  const known = stack(card(apart(row(person, totals), actions)), records);
  const nobody = emptyState(
    "Nothing is stored yet",
    "A person appears here once they have worn a headset.",
    linkTo("connect", "Connect a headset"),
  );
  known.hidden = nobody.hidden = true;

  async function showPeople() {
    const names = (await app.client.people()).map(({ name }) => name);
    const wanted = [person.value, app.stream?.person, ...names].find(
      (name) => name && names.includes(name),
    );
    fill(person, ...names.map((name) => option(name)));
    [known.hidden, nobody.hidden] = [!wanted, Boolean(wanted)];
    if (!wanted) return;
    person.value = wanted;
    await showRecords();
  }

  async function showRecords() {
    const name = person.value;
    const { series, streams } = await app.client.history(name);
    if (name !== person.value) return;
    const nBaselines = series.flatMap(({ baselines }) => baselines).length;
    fill(totals, `${count(nBaselines, "baseline")} · ${count(streams.length, "session")}`);
    records.replaceChildren(
      ...series.map((each) =>
        seriesCard(each, app.deviceTitle(each.device), (id) => app.attempt(() => forget(name, id))),
      ),
      ...(streams.length ? [sessionsCard(app, streams)] : []),
    );
  }

  async function download() {
    const name = person.value;
    const href = URL.createObjectURL(await app.client.exportPerson(name));
    html("a", {
      href,
      download: `${name.replace(/[^\p{L}\p{N}]+/gu, "-")}-baseline-rt.zip`,
    }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async function erase() {
    const name = person.value;
    const consequence =
      "Their baselines, sessions and recordings are deleted for good. Export them first to keep a copy.";
    if (!(await confirmLoss(`Erase ${name}?`, consequence, "Erase for good"))) return;
    await app.client.erasePerson(name);
    await showPeople();
  }

  /** @type {(name: string, id: string) => Promise<void>} */
  async function forget(name, id) {
    const consequence = "A stream that uses it moves to the next in line.";
    if (!(await confirmLoss("Delete this baseline?", consequence, "Delete for good"))) return;
    await app.client.deleteBaseline(name, id);
    await showPeople();
  }

  person.onchange = () => {
    records.replaceChildren();
    void app.load(showRecords);
  };
  void app.load(showPeople);
  return { root: html("div", {}, nobody, known), draw() {} };
}

/** @type {(app: App, streams: StreamSummary[]) => HTMLElement} */
function sessionsCard(app, streams) {
  const rows = streams
    .slice(-MAX_SESSIONS)
    .reverse()
    .map((stream) => [
      moment(stream.started_at),
      app.deviceTitle(stream.device),
      duration(stream.seconds),
      html(
        "span",
        { class: "row" },
        html("meter", { value: stream.usable_share, "aria-hidden": "true" }),
        percent(stream.usable_share),
      ),
      stream.alerts.length ? String(stream.alerts.length) : "None",
    ]);
  return card(
    heading(
      "Sessions",
      streams.length > rows.length && `The latest ${rows.length}; an export holds them all`,
    ),
    table("Sessions", ["Started", "Headset", "Length", "Usable", "Alerts"], rows),
  );
}
