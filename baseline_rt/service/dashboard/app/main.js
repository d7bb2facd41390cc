// Puts the page together, and shows the view that the address names.

import { apart } from "../parts/controls.js";
import { fill, html, set } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { onChange, slot, still } from "../parts/slot.js";
import { calibrateView } from "../views/calibrate.js";
import { connectView } from "../views/connect.js";
import { driftView } from "../views/drift.js";
import { fitView } from "../views/fit.js";
import { historyView } from "../views/history.js";
import { liveView } from "../views/live.js";
import { overviewView } from "../views/overview.js";
import { trainView } from "../views/train.js";
import { App } from "./app.js";
import { noStream } from "./no-stream.js";
import { notices } from "./notices.js";
import { simulatorBar } from "./simulator.js";
import { streamPicker } from "./stream-picker.js";
import { themeButton } from "./theme.js";

/** @import { Config } from "../client.js" */
/** @import { Session } from "./session.js" */
/** @typedef {{root: Element, draw(): void}} Part */
/** @typedef {{app: App, left: AbortSignal}} Context `left` aborts when the view is replaced. */
/** @typedef {Context & {session: Session, config: Config}} StreamContext */

/**
 * A view of a stream is built for one session, so nothing in it outlasts the wearer.
 * @type {(view: (context: StreamContext) => Part) => (context: Context) => Part}
 */
const withStream =
  (view) =>
  ({ app, left }) => {
    const [place, simulator] = [slot(left), simulatorBar(app)];
    return {
      root: html("div", { class: "stream-view" }, place.root, simulator.root),
      draw() {
        const { session } = app;
        place.draw([session, session?.layout], (left) =>
          session?.config
            ? view({ app, left, session, config: session.config })
            : noStream({ app, left }),
        );
        simulator.draw();
      },
    };
  };

/** @type {Record<string, [title: string, lead: string, build: (context: Context) => Part]>} */
const VIEWS = {
  overview: ["Overview", "Every stream, with those that need attention first.", overviewView],
  connect: ["Connect", "Choose a headset and who is wearing it.", connectView],
  fit: ["Fit", "Adjust the headset until every electrode is green.", withStream(fitView)],
  calibrate: ["Calibrate", "Record this person’s own baseline.", withStream(calibrateView)],
  live: ["Live", "The signal now, and how far to trust it.", withStream(liveView)],
  train: ["Train", "Feedback on one band, or on a ratio of two.", withStream(trainView)],
  drift: ["Drift", "How far the signal has moved since calibration.", withStream(driftView)],
  history: ["History", "A person’s baselines and sessions over time.", historyView],
};
const OWNERS_VIEWS = ["overview", "connect"];

const app = new App();
const title = html("h1", { tabindex: -1 });
const lead = html("p", { class: "muted" });
const links = Object.entries(VIEWS).map(([name, [label]]) =>
  html("a", { href: `#${name}` }, icon(name), label),
);
const [stage, picker, banners] = [slot(), streamPicker(app), notices(app)];
let drawIsDue = false;

/** @param {string} name */
const isAllowed = (name) => app.isOwner || !OWNERS_VIEWS.includes(name);

function viewName() {
  const name = location.hash.slice(1);
  if (Object.hasOwn(VIEWS, name) && isAllowed(name)) return name;
  if (!app.service) return "connect";
  history.replaceState(null, "", app.streams.length || !app.isOwner ? "#live" : "#connect");
  return location.hash.slice(1);
}

const showName = onChange((/** @type {string} */ name) => {
  const [label, summary] = VIEWS[name];
  document.title = `${label} · baseline-rt`;
  fill(title, label);
  fill(lead, summary);
  for (const link of links) set(link, { "aria-current": link.hash === `#${name}` && "page" });
});

function draw() {
  drawIsDue = false;
  const name = viewName();
  const isOfOnePerson = name !== "overview";
  showName(name);
  for (const link of links) link.hidden = !isAllowed(link.hash.slice(1));
  document.body.classList.toggle("stale", isOfOnePerson && Boolean(app.session?.isStale));
  document.body.classList.toggle("offline", app.isOffline);
  picker.root.hidden = !isOfOnePerson;
  if (isOfOnePerson) picker.draw();
  banners.draw(isOfOnePerson ? app.session : null);
  stage.draw([name, app.service?.caller], (left) =>
    app.service ? VIEWS[name][2]({ app, left }) : still(html("div")),
  );
}

function requestDraw() {
  if (!drawIsDue) requestAnimationFrame(draw);
  drawIsDue = true;
}

const logo = html("img", { src: "logo.svg", alt: "", width: 28, height: 28 });
fill(
  document.body,
  html(
    "header",
    { class: "sidebar" },
    html("div", { class: "brand" }, logo, "baseline-rt"),
    html("nav", { "aria-label": "Study", class: "study" }, links[0]),
    html("nav", { "aria-label": "Views", class: "tabs" }, ...links.slice(1)),
    themeButton(),
  ),
  html(
    "main",
    { class: "page" },
    html("header", {}, apart(html("div", {}, title, lead), picker.root)),
    banners.root,
    set(stage.root, { class: "stage" }),
  ),
);

addEventListener("hashchange", () => {
  app.tokens.takeFromAddress();
  app.failure = null;
  draw();
  title.focus({ preventScroll: true });
  scrollTo(0, 0);
});
app.addEventListener("change", requestDraw);
setInterval(requestDraw, 1000); // staleness grows when nothing comes
app.tokens.takeFromAddress();
draw();
void app.keepRefreshing();
