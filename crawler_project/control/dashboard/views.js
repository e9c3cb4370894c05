// Turns the server's answers into the page.

import { drawChart } from "./chart.js";
import { button, byId, clock, counted, duration, element, empty, percent, pill, size, table, whole, withoutScheme } from "./elements.js";
import { replaceWhenFree } from "./steady.js";

const STATES = {
  hosts: ["limited by hosts", "good"], workers: ["limited by workers", "good"],
  idle: ["idle", "plain"], "no-crawl": ["no crawl yet", "plain"], paused: ["paused", "warn"],
  held: ["held", "warn"], recovering: ["recovering", "warn"], "no-workers": ["no workers", "warn"],
  latency: ["limited by Redis's latency", "warn"], trouble: ["in trouble", "bad"],
};
// Any outcome that is not named here counts as failed.
const OUTCOME_GROUPS = [
  { name: "fetched", tone: "good", outcomes: ["fetched", "too-large", "robots-fetched"] },
  { name: "unchanged", tone: "teal", outcomes: ["not-modified"] },
  { name: "duplicate", tone: "violet", outcomes: ["duplicate"] },
  {
    name: "other", tone: "plain",
    outcomes: ["redirected", "gone", "skipped-type", "robots-denied", "trap-closed", "excluded", "ignored"],
  },
  { name: "failed", tone: "bad", outcomes: [] },
];
const SMOOTHED_SAMPLES = 3;
const SILENT_SECONDS = 2.5; // five heartbeats
export const ORDINARY_HOST_STATES = ["ready", "resting", "downloading", "idle"];

const groupOf = (outcome) =>
  OUTCOME_GROUPS.find((group) => group.outcomes.includes(outcome)) ?? OUTCOME_GROUPS.at(-1);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const outcomeCounts = (figures) => [figures.outcomes, figures.robots_outcomes].flatMap(Object.entries);
export const outcomePill = (outcome) => pill(outcome, groupOf(outcome).tone);
const isSilent = (worker) => !worker.alive || worker.silent_seconds > SILENT_SECONDS;

export function headline(status) {
  const name = status.crawl, warning = silenceWarning(status.workers);
  // The limit and its advice are reckoned from the silent worker's old figures.
  if (warning && !status.paused) return { name, state: "worker silent", tone: "bad", warning };
  const [state, tone] = STATES[status.limit];
  // With a verdict, the advice repeats what the run's panel shows.
  return { name, state, tone, advice: status.verdict ? "" : status.advice.replaceAll("`", ""), warning };
}

const onDisk = (database) =>
  !database ? "" : database.bytes === null ? "; the database is away" : `; ${size(database.bytes)} on disk`;

export function showStatus(status) {
  const alive = status.workers.filter((worker) => worker.alive);
  const limit = status.redis_memory_limit_bytes, heldHosts = sum(Object.values(status.held).map((held) => held.hosts));
  byId("crawl-name").textContent = status.crawl;
  const figures = [
    ["Pages a second", status.pages_per_second.toFixed(1), `${counted(alive.length, "worker")}, ${percent(status.idle_slot_share)} of slots idle`],
    ["Fetched", whole(status.fetched), `${size(status.bytes)}, ${counted(status.revisited, "revisit")}`],
    ["Waiting", whole(status.waiting), `${whole(status.leased)} leased, ${whole(status.revisit_backlog)} revisits due`],
    ["Hosts", whole(status.hosts), `${whole(status.ready_hosts)} ready, ${whole(heldHosts)} held`],
    ["Duplicates", percent(status.duplicate_share), counted(status.outcomes.duplicate ?? 0, "page")],
    ["Redis memory", status.redis_memory_bytes ? size(status.redis_memory_bytes) : "–", (limit ? `of ${size(limit)}` : "no limit set") + onDisk(status.database)],
  ];
  byId("figures").classList.toggle("late", alive.some(isSilent));
  byId("figures").replaceChildren(...figures.map(([label, value, note]) =>
    element("div.card.figure", element("span", label), element("b", value), element("span", note))));
  showWorkers(status.workers);
}

function showWorkers(workers) {
  const state = (worker) => {
    if (isSilent(worker)) return pill(`silent for ${duration(worker.silent_seconds)}`, "bad");
    const said = worker.trouble || worker.notice;
    return said ? Object.assign(pill(said, "bad"), { title: said }) : pill("running", "good");
  };
  const columns = { Name: "", State: "", Downloading: ".number.roomy", Pages: ".number", "A second": ".number" };
  const rows = workers.map((worker) => [
    worker.name, state(worker), isSilent(worker) ? "–" : `${worker.downloading} of ${worker.slots}`,
    whole(worker.pages), isSilent(worker) ? "–" : worker.pages_per_second.toFixed(1),
  ]);
  byId("workers").replaceChildren(rows.length ? table(columns, rows) : empty("No worker is running."));
}

export function showCharts(samples) {
  const points = (values) => samples.map((sample) => ({ at: sample.at, values: values(sample) }));
  const totals = points((sample) => OUTCOME_GROUPS.map((group) =>
    sum(outcomeCounts(sample).filter(([name]) => groupOf(name) === group).map(([, n]) => n))));
  const rates = totals.slice(1).map((point, n) => {
    const earlier = totals[Math.max(0, n + 1 - SMOOTHED_SAMPLES)], seconds = point.at - earlier.at;
    return { at: point.at, values: point.values.map((v, i) => Math.max(0, v - earlier.values[i]) / seconds) };
  });
  drawChart(byId("chart-rate"), [{ name: "all workers", tone: "accent" }],
    points((sample) => [sample.pages_per_second]), { nothing: "No page has been fetched lately." });
  drawChart(byId("chart-outcomes"), OUTCOME_GROUPS, rates,
    { stacked: true, nothing: "No attempt has ended lately." });
  drawChart(byId("chart-backlog"), [{ name: "waiting", tone: "violet" }, { name: "revisits due", tone: "warn" }],
    points((sample) => [sample.waiting, sample.revisit_backlog]), { nothing: "No backlog so far." });
}

export function attempts(events, onChoose) {
  const columns = { Time: ".time", Outcome: ".outcome", Page: ".page", Status: ".number.status", Size: ".number", Took: ".number" };
  return table(columns, events.map((event) => {
    const note = event.title ?? event.detail;
    const page = element("span", button(".link", () => onChoose(event.url), withoutScheme(event.url)), element("bdi.faint", note));
    page.title = [event.url, note].filter(Boolean).join("\n");
    return [
      clock(event.at), outcomePill(event.outcome), page, event.status ?? "–",
      event.status ? size(event.bytes ?? 0) : "–", event.seconds === undefined ? "–" : duration(event.seconds),
    ];
  }));
}

// For each cause: what is counted, what became of it, and the words before its `undo`.
const COSTS = {
  closed: ["URL", "Closed by the trap rules", "Reopen the host, or for good:"],
  lowered: ["URL", "Beyond a budget that the trap rules lowered", "To fetch them:"],
  duplicate: ["page", "Not handed on, as duplicates", "To hand them on:"],
  challenge: ["visit", "Met a bot challenge", "If it was none:"],
  purpose: ["page", "Not handed on, as they refuse the purpose", "For another use, change"],
  nofollow: ["link", "Not followed, as nofollow", "To follow them:"],
  javascript: ["page", "Empty without JavaScript", "To render them:"],
  render: ["visit", "Rendered only in part", "For the causes:"],
  unmatched: ["page", "Not matched by PAGE_CONTENT", "To check the guess:"],
  "cut-short": ["page", "Parsed only in part", "For the whole body:"],
};

export function showCosts(costs, onChoose) {
  const groups = Object.entries(COSTS).flatMap(([cause, [noun, fate, advice]]) => {
    const some = costs.filter((cost) => cost.cause === cause);
    const rows = some.map((cost) => element("li",
      button(".link.wraps", () => onChoose(cost.host), cost.where), element("b", counted(cost.pages, noun))));
    return some.length ? [element("div", element("h3", fate), element("ul.entries", ...rows), element("p.faint", advice),
      ...[...new Set(some.map((cost) => cost.undo))].map((undo) => element("div", element("code", undo))))] : [];
  });
  const drawn = element("div.costs", ...(groups.length ? groups : [empty("No guess has cost a page.")]));
  if (!drawn.isEqualNode(byId("costs").firstChild)) replaceWhenFree(byId("costs"), drawn);
}

// The server counts a silent worker's last figures for some seconds more.
function silenceWarning(workers) {
  const late = workers.filter((worker) => worker.alive && isSilent(worker));
  if (!late.length) return null;
  const who = late.length === 1 ? `The worker ${late[0].name} has` : `${late.length} workers have`;
  return [`${who} gone silent.`, "The rate and the downloads that are shown are old."];
}
