// Buttons that make the simulator misbehave, so that a newcomer sees what the service is for.

import { button } from "../parts/controls.js";
import { html, set } from "../parts/dom.js";

/** @import { Fault } from "../client.js" */
/** @import { App } from "./app.js" */

/** @type {[label: string, fault: Fault][]} One with no `seconds` lasts until pressed again. */
const FAULTS = [
  ["Blink", { fault: "blink", seconds: 2 }],
  ["Loose electrode", { fault: "loose" }],
  ["Dropout", { fault: "dropout", seconds: 6 }],
  ["Shifted electrode", { fault: "gain", size: 2.5 }],
  ["More alpha", { fault: "alpha" }],
];

/** @param {App} app */
export function simulatorBar(app) {
  /** @param {Fault} wanted */
  const isOn = (wanted) => app.stream?.faults?.some(({ fault }) => fault === wanted.fault) ?? false;

  /** @param {Fault} fault */
  async function toggle(fault) {
    if (app.stream) await app.client.setFault(app.stream.id, { ...fault, on: !isOn(fault) });
  }

  const buttons = FAULTS.map(([label, fault]) =>
    button(label, () => app.attempt(() => toggle(fault))),
  );
  const root = html(
    "div",
    { class: "simulator row", role: "group", "aria-label": "Simulate a fault" },
    html("p", { class: "muted" }, "Simulate"),
    ...buttons,
  );
  return {
    root,
    draw() {
      root.hidden = !app.isOwner || !app.stream?.faults;
      for (const [i, each] of buttons.entries())
        set(each, { "aria-pressed": String(isOn(FAULTS[i][1])) });
    },
  };
}
