// Puts the page together, and shows the view that the address names.

import { apart, emptyState, linkTo } from "../parts/controls.js";
import { fill, html, set } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { calibrateView } from "../views/calibrate.js";
import { connectView } from "../views/connect.js";
import { driftView } from "../views/drift.js";
import { fitView } from "../views/fit.js";
import { historyView } from "../views/history.js";
import { liveView } from "../views/live.js";
import { App } from "./app.js";
import { notices } from "./notices.js";
import { simulatorBar } from "./simulator.js";
import { streamPicker } from "./stream-picker.js";
import { themeButton } from "./theme.js";

/** @import { Config } from "../client.js" */
/** @import { Session } from "./session.js" */
/** @typedef {{root: Element, draw(): void}} Part */
/** @typedef {{app: App, left: AbortSignal}} Context `left` aborts when the view is replaced. */
/** @typedef {Context & {session: Session, config: Config}} StreamContext */

/** @type {(view: (context: StreamContext) => Part) => (context: Context) => Part} */
const withStream = (view) => (context) => {
  const { session } = context.app;
  if (session?.config) return view({ ...context, session, config: session.config });
  const root = session
    ? emptyState("Waiting for the headset", "This view fills in once it has connected.")
    : emptyState(
        "No headset is connected",
        "Connect one, or try the simulator.",
        linkTo("connect", "Connect a headset"),
      );
  return { root, draw() {} };
};

/** @type {Record<string, [title: string, lead: string, build: (context: Context) => Part]>} */
const VIEWS = {
  connect: ["Connect", "Choose a headset and who is wearing it.", connectView],
  fit: ["Fit", "Adjust the headset until every electrode is green.", withStream(fitView)],
  calibrate: ["Calibrate", "Record this person’s own baseline.", withStream(calibrateView)],
  live: ["Live", "The signal now, and how far to trust it.", withStream(liveView)],
  drift: ["Drift", "How far the signal has moved since calibration.", withStream(driftView)],
  history: ["History", "A person’s baselines and sessions over time.", historyView],
};

const app = new App();
const title = html("h1", { tabindex: -1 });
const lead = html("p", { class: "muted" });
const stage = html("div");
const links = Object.entries(VIEWS).map(([name, [label]]) =>
  html("a", { href: `#${name}` }, icon(name), label),
);
const [picker, banners, simulator] = [streamPicker(app), notices(app), simulatorBar(app)];

/** @type {{view: Part, key: unknown[], leaving: AbortController} | undefined} */
let shown;
let drawIsDue = false;

function viewName() {
  const name = location.hash.slice(1);
  if (Object.hasOwn(VIEWS, name)) return name;
  if (!app.service) return "connect";
  history.replaceState(null, "", app.streams.length ? "#live" : "#connect");
  return location.hash.slice(1);
}

function draw() {
  drawIsDue = false;
  const name = viewName();
  const [label, summary, build] = VIEWS[name];
  const { session } = app;
  const onStream = !["connect", "history"].includes(name);
  const key = [name, !app.service, onStream && session, onStream && session?.layout];
  if (!shown || shown.key.some((part, i) => part !== key[i])) {
    shown?.leaving.abort();
    const leaving = new AbortController();
    const view = app.service
      ? build({ app, left: leaving.signal })
      : { root: html("div"), draw() {} };
    shown = { view, key, leaving };
    stage.replaceChildren(view.root);
    document.title = `${label} · baseline-rt`;
    fill(title, label);
    fill(lead, summary);
    for (const link of links) set(link, { "aria-current": link.hash === `#${name}` && "page" });
  }
  document.body.classList.toggle("stale", session?.isStale ?? false);
  for (const part of [picker, banners, shown.view]) part.draw();
  simulator.draw();
  simulator.root.toggleAttribute("hidden", !onStream || !app.stream?.faults);
}

function requestDraw() {
  if (!drawIsDue) requestAnimationFrame(draw);
  drawIsDue = true;
}

/** Takes the token out of `#token=...`, so that it stays out of the history and off the screen. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token === null) return;
  app.useToken(token);
  history.replaceState(null, "", location.pathname);
}

const logo = html("img", { src: "logo.svg", alt: "", width: 28, height: 28 });
fill(
  document.body,
  html(
    "header",
    { class: "sidebar" },
    html("div", { class: "brand" }, logo, "baseline-rt"),
    html("nav", { "aria-label": "Views" }, ...links),
    themeButton(),
  ),
  html(
    "main",
    {},
    html(
      "div",
      { class: "page" },
      html("header", {}, apart(html("div", {}, title, lead), picker.root)),
      banners.root,
      stage,
    ),
    simulator.root,
  ),
);

addEventListener("hashchange", () => {
  takeToken();
  app.failure = null;
  draw();
  title.focus({ preventScroll: true });
  scrollTo(0, 0);
});
app.addEventListener("change", requestDraw);
setInterval(requestDraw, 1000); // staleness grows when nothing comes
takeToken();
draw();
void app.keepRefreshing();
