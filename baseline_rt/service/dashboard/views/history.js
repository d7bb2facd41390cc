// History: the chosen person's baselines and sessions, and the means to export or erase them.

import { failureOf } from "../app/app.js";
import { apart, button, card, emptyState, linkTo, notice, option } from "../parts/controls.js";
import { row, stack } from "../parts/controls.js";
import { confirmLoss } from "../parts/dialogs.js";
import { fill, html, set } from "../parts/dom.js";
import { count } from "../parts/format.js";
import { seriesCard } from "../parts/series.js";
import { sessionsCard, trainingCards } from "../parts/sessions.js";
import { onChange, slot, still } from "../parts/slot.js";

/** @import { History, PersonInfo } from "../client.js" */
/** @import { App } from "../app/app.js" */
/** @import { Context, Part } from "../app/main.js" */

/** The name under which the service files a stream that has no person. */
const ANONYMOUS = "anonymous";

/** @param {App} app */
const chosenName = ({ choice, service }) =>
  choice?.person ?? (choice?.id ? ANONYMOUS : (service?.caller ?? null));

/** @type {(context: Context) => Part} */
export function historyView({ app, left }) {
  const select = html("select", { "aria-label": "Person", class: "picker" });
  const totals = html("span", { class: "muted" });
  const [actions, records] = [slot(left), slot(left)];
  const bar = card(apart(row(select, totals), actions.root));
  /** @type {PersonInfo[] | undefined} */
  let people;
  let fetches = 0;

  /** @param {string} person */
  const choose = (person) => app.choose({ id: null, person });
  select.onchange = () => choose(select.value);

  // Whatever changes the store, here or elsewhere, shows after the next look at the service.
  const fetchPeople = onChange(() => {
    const turn = ++fetches;
    void app.load(async () => {
      if (left.aborted || turn !== fetches) return;
      const found = await app.client.people();
      if (left.aborted || turn !== fetches) return;
      people = found;
      if (!app.choice && people.length === 1) choose(people[0].name);
    });
  });

  const listPeople = onChange((/** @type {string} */ names) => {
    const none = set(option("", "Choose a person"), { disabled: true });
    fill(select, none, ...JSON.parse(names).map((/** @type {string} */ name) => option(name)));
  });

  return {
    root: stack(set(bar, { hidden: true }), records.root),
    draw() {
      fetchPeople(app.service);
      if (!people) return;
      const name = chosenName(app);
      const info = () => people?.find((each) => each.name === name);
      const [stored, names] = [info(), people.map((each) => each.name)];
      if (name && !stored && (app.stream || !app.isOwner)) names.push(name);
      listPeople(JSON.stringify(names));
      const value = name && names.includes(name) ? name : "";
      if (select.value !== value) select.value = value;
      bar.hidden = !names.length;
      fill(
        totals,
        stored &&
          `${count(stored.n_baselines, "baseline")} · ${count(stored.n_streams, "session")}`,
      );
      actions.draw([stored?.name], (left) =>
        still(stored ? personActions({ app, left }, stored.name) : html("div")),
      );
      records.draw([name, !stored, !names.length], (left) =>
        stored
          ? personRecords({ app, left }, stored.name, info)
          : still(nothing(app, name, names.length > 0)),
      );
    },
  };
}

/** @type {(app: App, name: string | null, isAnyone: boolean) => HTMLElement} */
function nothing(app, name, isAnyone) {
  const when = "Records begin with the first seconds of signal.";
  if (name) return emptyState(`Nothing is stored of ${name}`, when);
  if (isAnyone) return emptyState("Whose records?", "Choose a person above.");
  const connect = app.isOwner && linkTo("connect", "Connect a headset");
  return emptyState("Nothing is stored yet", when, connect);
}

/** @type {(context: Context, name: string) => HTMLElement} */
function personActions({ app, left }, name) {
  const outcome = html("div", { role: "alert", class: "export" });

  async function download() {
    const href = URL.createObjectURL(await app.client.exportPerson(name));
    const file = `${name.replace(/[^\p{L}\p{N}]+/gu, "-")}-baseline-rt.zip`;
    html("a", { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  // It stays when the service is back, since an erase may follow on the strength of the export.
  async function tryDownload() {
    fill(outcome);
    const failure = await failureOf(download);
    const title = "The export failed, and nothing was saved";
    fill(outcome, failure && notice("poor", "warning", title, failure.message));
  }

  async function erase() {
    const consequence =
      "Their baselines, sessions and recordings are deleted for good. Export them first to keep a copy.";
    if (!(await confirmLoss(`Erase ${name}?`, consequence, "Erase for good", left))) return;
    await app.client.erasePerson(name);
    if (chosenName(app) === name) app.choose({ id: null, person: null });
  }

  const buttons = row(
    button("Export", tryDownload),
    button("Erase", () => app.attempt(erase), { class: "button danger" }),
  );
  return html("div", { class: "person-actions" }, buttons, outcome);
}

/** @type {(context: Context, name: string, info: () => PersonInfo | undefined) => Part} */
function personRecords({ app, left }, name, info) {
  const [series, training] = [slot(), html("div", { class: "stack" })];
  const sessions = sessionsCard(app);
  let fetches = 0;

  /** @param {string} id */
  async function forget(id) {
    const consequence = "A stream that uses it moves to the next in line.";
    if (await confirmLoss("Delete this baseline?", consequence, "Delete for good", left))
      await app.client.deleteBaseline(name, id);
  }

  /** @param {History} history */
  function show(history) {
    const cards = () =>
      history.series.map((each) =>
        seriesCard(each, app.deviceTitle(each.device), (id) => app.attempt(() => forget(id))),
      );
    series.draw([JSON.stringify(history.series)], () => still(stack(...cards())));
    series.root.hidden = !history.series.length;
    fill(training, ...trainingCards(history.streams));
    sessions.draw(history.streams);
  }

  const fetchHistory = onChange(() => {
    const turn = ++fetches;
    void app.load(async () => {
      if (left.aborted || turn !== fetches) return;
      const history = await app.client.history(name);
      if (turn === fetches) show(history);
    });
  });
  return {
    root: stack(training, series.root, sessions.root),
    draw: () => fetchHistory(JSON.stringify(info())),
  };
}
