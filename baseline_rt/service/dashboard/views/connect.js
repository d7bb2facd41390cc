// Connect: open a stream for a headset and a person, and see the streams that are open.

import {
  apart,
  badge,
  button,
  card,
  columns,
  field,
  heading,
  option,
  row,
  stack,
} from "../parts/controls.js";
import { arrange, fill, html, set } from "../parts/dom.js";
import { count, spoken } from "../parts/format.js";
import { headMap } from "../parts/head-map.js";
import { onChange } from "../parts/slot.js";
import { sourceTone, wearerName } from "../parts/words.js";

/** @import { Found, Profile, StreamInfo, StreamRequest } from "../client.js" */
/** @import { App } from "../app/app.js" */
/** @import { Context, Part } from "../app/main.js" */

const PAUSE_AFTER_STOP_MS = 1000;
const UNKNOWN_HINT = "Nothing tells which headset is on this port. Choose it.";
const LSL_HINT = "Start muse-lsl, BlueMuse, Petal, the OpenBCI GUI or EmotivPRO first.";
const SIMULATOR_HINT = "Realistic EEG with no hardware, and faults to switch on.";
/** @type {Record<string, {title: string, like: string, request: StreamRequest}>} */
const SIMULATORS = {
  simulator: { title: "Simulator, 4 channels", like: "muse-2", request: { device: "simulator" } },
  "simulator-16": {
    title: "Simulator, 16 channels",
    like: "cyton-daisy",
    request: { device: "cyton-daisy", via: "simulator" },
  },
};

/** @type {(context: Context) => Part} */
export function connectView({ app }) {
  const streams = streamsCard(app);
  return { root: stack(newStreamCard(app), streams.root), draw: streams.draw };
}

/** @param {App} app */
function newStreamCard(app) {
  const device = headsetSelect(app.profiles);
  const hint = html("small", { class: "hint" });
  const person = html("input", { list: "people", autocomplete: "off", placeholder: "Optional" });
  const people = html("datalist", { id: "people" });
  const address = html("input", {
    autocomplete: "off",
    placeholder: "Only if several are in reach",
  });
  const addressField = field("Address", address);
  const persistent = html("input", { type: "checkbox" });
  const found = html("div", { class: "stack found", role: "status" });
  const preview = html("figure", { class: "preview", "data-tone": "accent" });
  /** @type {() => StreamRequest} */
  const chosen = () => SIMULATORS[device.value]?.request ?? { device: device.value };

  async function connect() {
    const stream = await app.client.openStream({
      ...chosen(),
      address: (!addressField.hidden && address.value.trim()) || null,
      person: person.value.trim() || null,
      persistent: persistent.checked,
    });
    await app.refresh();
    app.choose(stream);
    location.hash = "fit";
  }

  /** @param {Found} unit */
  function foundRow(unit) {
    const use = button("Use", () => {
      [device.value, address.value] = [unit.device ?? "", unit.address];
      describeChoice();
      (unit.device ? person : device).focus();
    });
    return apart(
      heading(unit.device ? app.deviceTitle(unit.device) : unit.address, unit.description),
      use,
    );
  }

  async function search() {
    fill(found, html("small", {}, "Searching…"));
    const reach = await app.client.devices().finally(() => fill(found));
    const notes = reach.found.length ? reach.notes : ["Nothing was found.", ...reach.notes];
    fill(found, ...reach.found.map(foundRow), ...notes.map((note) => html("small", {}, note)));
  }

  function describeChoice() {
    const simulator = SIMULATORS[device.value];
    const profile = app.profiles.find(({ id }) => id === (simulator?.like ?? device.value));
    addressField.hidden = Boolean(simulator);
    const otherwise = device.value ? LSL_HINT : UNKNOWN_HINT;
    fill(hint, simulator ? SIMULATOR_HINT : (profile?.hint ?? otherwise));
    const signal = profile
      ? describeSignal(profile.channels, profile.rate_hz)
      : device.value && "The outlet names its channels";
    fill(preview, headMap(profile?.channels ?? []).root, html("small", {}, signal));
  }

  device.value = "simulator";
  device.onchange = describeChoice;
  describeChoice();
  void app.load(async () =>
    fill(people, ...(await app.client.people()).map(({ name }) => option(name))),
  );
  const form = html(
    "form",
    { class: "stack" },
    heading("New stream"),
    html("div", { class: "field" }, field("Headset", device), hint),
    addressField,
    html(
      "div",
      { class: "field" },
      field("Person", person),
      html("small", {}, "Their baseline is kept under this name for next time."),
      people,
    ),
    html("label", { class: "row check" }, persistent, "Open it again after a restart"),
    row(
      button("Connect", () => app.attempt(connect), { type: "submit", class: "button primary" }),
      button("Search for headsets", () => app.attempt(search)),
    ),
  );
  return card(columns("connect", form, preview), found);
}

/** @param {Profile[]} profiles */
function headsetSelect(profiles) {
  /** @type {(label: string, choices: {id: string, title: string}[]) => HTMLElement} */
  const group = (label, choices) =>
    html("optgroup", { label }, ...choices.map(({ id, title }) => option(id, title)));
  const makers = [...new Set(profiles.map(({ maker }) => maker))].sort();
  return html(
    "select",
    { required: true },
    set(option("", "Choose the headset"), { disabled: true, hidden: true }),
    group(
      "No hardware",
      Object.entries(SIMULATORS).map(([id, { title }]) => ({ id, title })),
    ),
    ...makers.map((maker) =>
      group(
        maker || "Your own",
        profiles.filter((each) => each.maker === maker),
      ),
    ),
    group("Another program", [{ id: "lsl", title: "LSL outlet" }]),
  );
}

/** @type {(channels: string[], rateHz: number | null) => string} */
const describeSignal = (channels, rateHz) => `${count(channels.length, "channel")} at ${rateHz} Hz`;

/** @param {App} app */
function streamsCard(app) {
  const list = html("ul", { class: "list" });
  const controls = html("fieldset", {}, list);
  /** @type {Map<string, ReturnType<typeof streamRow>>} */
  let rows = new Map();
  const none = html("li", { class: "muted" }, "None yet.");

  // The next person's Stop moves in under the pointer, so the list rests for a moment.
  /** @param {string} id */
  async function stop(id) {
    controls.disabled = true;
    await app.attempt(() => app.client.closeStream(id));
    setTimeout(() => (controls.disabled = false), PAUSE_AFTER_STOP_MS);
  }

  const update = onChange(() => {
    rows = new Map(
      app.streams.map((each) => [
        each.wearer_session,
        rows.get(each.wearer_session) ?? streamRow(app, each, stop),
      ]),
    );
    for (const stream of app.streams) rows.get(stream.wearer_session)?.draw(stream);
    arrange(list, rows.size ? [...rows.values()].map(({ root }) => root) : [none]);
  });
  return { root: card(heading("Open streams"), controls), draw: () => update(app.service) };
}

/**
 * @param {App} app
 * @param {StreamInfo} first
 * @param {(id: string) => unknown} onStop
 */
function streamRow(app, first, onStop) {
  const { id } = first;
  const about = html("div", { class: "about" });
  const show = button("Show", () => {
    app.choose(first);
    location.hash = "live";
  });
  const stop = button("Stop", () => onStop(id));
  return {
    root: html("li", { "data-stream": id }, apart(about, row(show, stop))),
    /** @param {StreamInfo} stream */
    draw(stream) {
      const { state, advice, channels, rate_hz } = stream;
      const signal = channels && describeSignal(channels, rate_hz);
      fill(
        about,
        row(html("strong", {}, wearerName(stream)), badge(sourceTone(state), spoken(state))),
        html("small", {}, [app.sourceTitle(stream), signal, id].filter(Boolean).join(" · ")),
        advice && html("p", {}, advice),
      );
    },
  };
}
