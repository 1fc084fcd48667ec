// The live charts: the last minute of what the answering process reports.

import { html, svg } from "./dom.js";

const [MINUTE_S, LEAST_S, GAP_S, HEIGHT] = [60, 10, 2.5, 30];
const CHARTS = [
  { key: "rate", name: "Events", unit: "per second" },
  { key: "lag", name: "Lag", unit: "records" },
  { key: "freshness_ms", name: "Freshness", unit: "ms" },
  { key: "rejected", name: "Rejected", unit: "in all" },
];
let samples = [];

export function activityTiles({ data, error }) {
  const now = performance.now() / 1000;
  if (data && data !== samples.at(-1)?.reply) {
    const before = samples.at(-3) ?? samples[0]; // a few seconds smooth out events that come in batches
    const rate = before ? Math.max(data.events - before.events, 0) / (now - before.seconds) : null;
    samples.push({ ...data, rate, rejected: data.dead_letters + data.rejected_posts, seconds: now, reply: data });
  }
  samples = samples.filter((sample) => sample === samples.at(-1) || now - sample.seconds < MINUTE_S);
  return CHARTS.map((chart) => tile(chart, error ? undefined : samples.at(-1), now));
}

function tile({ key, name, unit }, latest, now) {
  const shown = latest?.[key]?.toLocaleString("en", { maximumFractionDigits: latest[key] < 10 ? 1 : 0 }) ?? "–";
  const text = html("div", {}, html("h2", {}, name), html("p", {}, html("b", {}, shown), ` ${unit}`));
  const title =
    key === "rejected" && latest && `Dead letters: ${latest.dead_letters}. Posted: ${latest.rejected_posts}.`;
  return html("div", { class: `tile ${key}`, "data-key": key, title }, text, chart(key, name, now));
}

/** A line for each stretch with answers, so that an outage shows as a gap. */
function chart(key, name, now) {
  const known = samples.filter((sample) => sample[key] != null);
  const top = Math.max(...known.map((sample) => sample[key]), 0);
  const width = Math.min(Math.max(now - (known[0]?.seconds ?? now), LEAST_S), MINUTE_S);
  const stretches = [];
  known.forEach(({ seconds, [key]: value }, step) => {
    if (!step || seconds - known[step - 1].seconds > GAP_S) stretches.push([]);
    stretches.at(-1).push([width - (now - seconds), HEIGHT * (1 - value / (top * 1.2 || 1))]);
  });
  const drawn = (points) => [
    svg("polygon", { points: [[points[0][0], HEIGHT + 1], ...points, [points.at(-1)[0], HEIGHT + 1]].join(" ") }),
    svg("polyline", { points: points.join(" ") }),
  ];
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT + 1}`, preserveAspectRatio: "none", role: "img" },
    svg("title", {}, `${name} in the last minute: at most ${Math.ceil(top).toLocaleString("en")}`),
    stretches.map(drawn),
  );
}
