// What a view of a stream shows in its place, and why there is none.

import { button, emptyState, linkTo } from "../parts/controls.js";
import { html } from "../parts/dom.js";
import { slot, still } from "../parts/slot.js";
import { wearerName } from "../parts/words.js";

/** @import { StreamInfo } from "../client.js" */
/** @import { App } from "./app.js" */
/** @import { Context, Part } from "./main.js" */

/** @type {(context: Context) => Part} */
export function noStream({ app }) {
  const place = slot();
  return {
    root: html("div", { role: "status" }, place.root),
    draw() {
      const { choice, stream, streams, interruption } = app;
      const passedOn = stream ? undefined : streams.find(({ id }) => id === choice?.id);
      const key = [choice, !stream, !streams.length, passedOn?.person, interruption];
      place.draw(key, () => still(passedOn ? anotherWearer(app, passedOn) : explanation(app)));
    },
  };
}

/** @type {(app: App, stream: StreamInfo) => HTMLElement} */
const anotherWearer = (app, stream) =>
  emptyState(
    "This stream has another wearer",
    stream.person ? `It is now ${stream.person}’s.` : "It goes on with no person.",
    button(`Show ${wearerName(stream)}`, () => app.choose(stream), { class: "button primary" }),
  );

/** @param {App} app */
function explanation({ choice, stream, streams, interruption, isOwner }) {
  if (stream)
    return emptyState("Waiting for the headset", "This view fills in once it has connected.");
  const whose = choice?.person ? `${choice.person}’s` : "The";
  const news = choice?.id
    ? `${whose} stream has ended`
    : choice?.person && `${choice.person} has no stream open`;
  const lost = interruption && "The calibration was interrupted.";
  const connect = isOwner && linkTo("connect", "Connect a headset");
  /** @type {(...parts: unknown[]) => string} */
  const text = (...parts) => parts.filter(Boolean).join(" ");
  if (streams.length)
    return emptyState(news || "No stream is chosen", text(lost, "Choose a stream above."), connect);
  const advice = isOwner ? "Connect one, or try the simulator." : "Connect it in your study’s app.";
  return emptyState("No headset is connected", text(news && `${news}.`, lost, advice), connect);
}
