// The run's panels: how it ended, its stats, and how to start a worker.

import { byId, counted, element, facts, pill, whole } from "./elements.js";
import { openHost } from "./host.js";
import { lockouts } from "./lockouts.js";
import { isAiming, isInUse, whenFree } from "./steady.js";

const CLASSES = { delivered: "Delivered", site: "Redirected, refused or failed by the site", choice: "Left out by a choice or a guess", short: "Missing" };
// A count is named `family/cause`, and its family says what it counts.
const NOUNS = {
  ended: "request", unsent: "unsent request", left: "waiting URL", refused: "link", items: "item", cut: "page",
  copied: "shared object", earlier: "earlier page",
};

const counts = (byName) => Object.entries(byName).map(([name, number]) => {
  const [family, cause] = name.split("/");
  return `${counted(number, NOUNS[family] ?? family)} (${cause})`;
}).join(", ");

function verdict({ verdict: told }) {
  if (!told) return [];
  const [sums, ...causes] = told.lines, tone = told.is_short ? "bad" : causes.length ? "warn" : "good";
  return [
    element("h2", "The last run", pill(`${sums.split(":")[0]}, exit status ${told.exit_status}`, tone)),
    ...causes.map((line) => element(`p.cause.${tone}`, line.replaceAll("`", ""))),
    facts({
      Pages: Object.entries(told.changes).map(([change, number]) => `${whole(number)} ${change}`).join(", "),
      ...Object.fromEntries(Object.entries(CLASSES).map(([name, label]) => [label, counts(told.classes[name])])),
    }),
  ];
}

function items({ verdict: told, stats: { item_scraped_count: scraped = 0, item_dropped_count: dropped } }) {
  return told && (scraped || dropped) ? [facts({ Items: `${whole(scraped)} scraped${dropped ? `, ${whole(dropped)} dropped` : ""}` })] : [];
}

// The run's panel, from top to bottom. Each part turns the status into elements, or into none.
const PARTS = [verdict, items, (status) => lockouts(status.locked_out, openHost)];

// These panels push the page down, so they wait while the pointer is on a control.
function change(panel, state, draw) {
  const shown = JSON.stringify(state), isNew = panel.dataset.shown !== shown;
  whenFree(panel, () => {
    if (isNew) draw();
    panel.dataset.shown = shown;
  }, () => isNew && (isAiming() || isInUse(panel)));
}

// The frontier's own stats are the figures at the top.
function showStats(stats) {
  const text = (value) => (typeof value === "number" ? value.toLocaleString("en") : typeof value === "string" ? value : JSON.stringify(value));
  const rows = Object.entries(stats).filter(([name]) => !name.startsWith("frontier/"))
    .map(([name, value]) => element("li", element("span", name), element("b", text(value))));
  const list = element("ul.entries", ...rows), shown = byId("stats").lastElementChild;
  byId("stats").hidden = !rows.length;
  if (!list.isEqualNode(shown)) shown.replaceWith(list); // text that is replaced loses its selection
}

export function showRun(status) {
  showStats(status.stats);
  const panel = byId("run"), parts = PARTS.flatMap((part) => part(status));
  change(panel, parts.map((each) => each.textContent), () => {
    panel.hidden = !parts.length;
    panel.replaceChildren(...parts);
  });
}

// `command` starts a worker. It stays in view for as long as none is running.
export function showWelcome(status, command) {
  const panel = byId("welcome"), isFirst = status.fetched === 0;
  change(panel, [command, isFirst], () => {
    panel.hidden = !command;
    panel.classList.toggle("first", isFirst);
    byId("welcome-title").textContent = isFirst ? "Nothing has been crawled yet" : "No worker is running";
    byId("command").textContent = command || "";
  });
  byId("welcome-step").textContent = status.hosts ? "Start a worker with:" : "Add seeds below, and start a worker with:";
}
