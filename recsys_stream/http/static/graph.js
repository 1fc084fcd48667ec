// An item among its nearest neighbors. Each label has a cell of its own, so that no title is cut or covered.

import { path } from "./api.js";
import { html, svg } from "./dom.js";
import { empty, itemLink, nameOf } from "./parts.js";
import { ask } from "./replies.js";

const LINKS_EACH = 4;
const KEPT_MS = 10_000; // spares the server ten requests a second
const CENTER = { x: 50, y: 50 }; // places are in percent

export function graph({ neighbors, platform }) {
  if (!neighbors.length) return empty("It has no neighbors yet.");
  const top = Math.max(...neighbors.map((neighbor) => neighbor.similarity), Number.MIN_VALUE);
  const rows = Math.ceil(neighbors.length / 2);
  const nodes = ring(neighbors.map((neighbor) => ({ ...neighbor, row: closest(neighbor.item, platform) })));
  nodes.forEach((node, step) => {
    node.side = step < rows ? "right" : "left";
    node.line = step < rows ? step : 2 * rows - 1 - step;
    node.y = (100 * (node.line + 0.5)) / rows;
    node.reach = 3 + 13 * Math.sin((Math.PI * node.y) / 100) ** 2;
    node.x = CENTER.x + (step < rows ? node.reach : -node.reach);
    node.strength = Math.max(node.similarity / top, 0);
  });
  const line = (from, to, attributes) => svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y, ...attributes });
  const links = nodes.flatMap((one, step) =>
    nodes.slice(step + 1).map((other) => linked(one, other) && line(one, other, { class: "link" })),
  );
  const spokes = nodes.map((node) => line(CENTER, node, { "stroke-width": 0.5 + 4 * node.strength ** 2 }));
  return html(
    "div",
    { class: "web" },
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, links, spokes),
    nodes.map((node) => label(node, platform)),
  );
}

function label(node, platform) {
  const style = `grid-row: ${node.line + 1}; --reach: ${node.reach.toFixed(1)}; --strength: ${node.strength.toFixed(2)}`;
  return html(
    "a",
    { href: itemLink(node.item, platform), class: node.side, "data-key": node.item, style },
    nameOf(node),
  );
}

const linked = (one, other) => one.row.has(other.item) || other.row.has(one.item);

/** Puts linked nodes side by side. Going by id, not by rank, keeps them in place while similarities move. */
function ring(nodes) {
  const left = nodes.toSorted((one, other) => (one.item < other.item ? -1 : 1));
  const order = left.splice(0, 1);
  while (left.length) {
    const next = left.findIndex((node) => linked(node, order.at(-1)));
    order.push(...left.splice(Math.max(next, 0), 1));
  }
  return order;
}

/** None, if they cannot be had. */
function closest(item, platform) {
  const { data } = ask(path`items/${item}/neighbors`, { platform, by: "users", n: LINKS_EACH }, { keptMs: KEPT_MS });
  return new Set(data?.neighbors.map((neighbor) => neighbor.item));
}
