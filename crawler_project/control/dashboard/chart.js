// A time chart in SVG. A series is { name, tone }; a point is { at, values }, one value a series.

import { clock, compact, element, empty } from "./elements.js";

const HEIGHT = 152, TOP = 6, BOTTOM = HEIGHT - 20, LEFT = 38;
const LEAST_SECONDS = 30;
const GAP_SECONDS = 15; // no line is drawn across an outage

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}

function unbrokenRuns(points) {
  const runs = [];
  points.forEach((point, n) => {
    if (!n || point.at - points[n - 1].at > GAP_SECONDS) runs.push([]);
    runs.at(-1).push(point);
  });
  return runs;
}

export function drawChart(box, series, points, { stacked = false, nothing }) {
  if (points.length < 2 || !points.some((point) => point.values.some(Boolean))) {
    box.onpointermove = null;
    box.replaceChildren(empty(nothing));
    return;
  }
  const upTo = (point, n) => point.values.slice(0, n).reduce((sum, value) => sum + value, 0);
  const top = (point, n) => (stacked ? upTo(point, n + 1) : point.values[n]);
  const width = box.clientWidth, end = points.at(-1).at;
  const span = Math.max(LEAST_SECONDS, end - points[0].at);
  const most = roundUp(Math.max(1, ...points.flatMap((point) => series.map((_, n) => top(point, n)))));
  const x = (at) => width - ((end - at) / span) * (width - LEFT);
  const y = (value) => BOTTOM - (value / most) * (BOTTOM - TOP);

  const latest = series.map(({ name }, n) => `${name} ${compact(points.at(-1).values[n])}`);
  const svg = shape("svg", { role: "img", "aria-label": `Now: ${latest.join(", ")}` });
  for (const [share, anchor] of [[0, "start"], [0.5, "middle"], [1, "end"]]) {
    const level = y(most * share), at = end - span * (1 - share);
    svg.append(
      shape("line", { class: "rule", x1: LEFT, x2: width, y1: level, y2: level }),
      shape("text", { x: LEFT - 7, y: level + 4, "text-anchor": "end" }, compact(most * share)),
      shape("text", { x: x(at), y: HEIGHT - 3, "text-anchor": anchor }, clock(at)));
  }
  const trace = (run, value) => run.map((p) => `${x(p.at).toFixed(1)},${y(value(p)).toFixed(1)}`);
  series.forEach(({ tone }, n) => {
    for (const run of unbrokenRuns(points)) {
      const upper = trace(run, (point) => top(point, n));
      const lower = trace(run, (point) => (stacked ? upTo(point, n) : 0)).reverse();
      const classes = `area ${tone}${stacked ? " solid" : ""}`;
      svg.append(shape("polygon", { class: classes, points: [...upper, ...lower].join(" ") }));
      if (!stacked) svg.append(shape("polyline", { class: `edge ${tone}`, points: upper.join(" ") }));
    }
  });
  const keys = series.map(({ name, tone }) => element(`span.key.${tone}`, name));
  box.replaceChildren(svg, element("div.legend", ...keys));
  followPointer(box, svg, series, points, x);
}

function followPointer(box, svg, series, points, x) {
  const cursor = shape("line", { class: "cursor", y1: TOP, y2: BOTTOM });
  const tip = element("div.tip");
  const point = (pointerX) => {
    const distance = (each) => Math.abs(x(each.at) - pointerX);
    const nearest = points.reduce((best, each) => (distance(each) < distance(best) ? each : best));
    const left = x(nearest.at), onLeft = left < box.clientWidth / 2;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, left);
    tip.replaceChildren(element("b", clock(nearest.at)), ...series.map(({ name, tone }, n) =>
      element(`div.key.${tone}`, `${name}: ${compact(nearest.values[n])}`)));
    tip.style.left = onLeft ? `${left + 10}px` : "";
    tip.style.right = onLeft ? "" : `${box.clientWidth - left + 10}px`;
    svg.append(cursor);
    box.append(tip);
  };
  box.onpointermove = (event) => {
    box.dataset.pointerX = event.clientX - box.getBoundingClientRect().left;
    point(box.dataset.pointerX);
  };
  box.onpointerleave = () => {
    delete box.dataset.pointerX;
    cursor.remove();
    tip.remove();
  };
  if (box.dataset.pointerX) point(box.dataset.pointerX);
}
