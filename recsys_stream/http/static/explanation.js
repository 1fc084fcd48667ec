// The parts of one score, which add up as they are shown.

import { html } from "./dom.js";
import { counted, empty, failure, nameOf } from "./parts.js";

const SHOWN_PARTS = 8;
const ADJUSTMENTS = {
  sequence: (part) => `Comes after ${nameOf(part)}`,
  "no-platform": (part) => `Goes with ${nameOf(part)}, by use with no platform`,
  trend: (part) => (part.factor > 1 ? "Rising lately" : "Falling lately"),
  dislike: (part) => `Dismissed ${nameOf(part)}`,
  contacts: (part) => `Used by ${counted(part.count, "contact")}`,
  "similar-users": () => "Used by similar users",
  content: () => "Described like what they use",
  habit: () => "Used before",
  boost: () => "Boosted",
  commercial: () => "Commercial",
  hidden: () => "Hidden",
};

export function explanation({ data, error }) {
  return html(
    "div",
    { class: "why", "data-key": "why" },
    error ? failure(error) : data ? lines(data) : empty("Loading…"),
  );
}

function lines({ score, neighbors, adjustments }) {
  const parts = [
    ...neighbors.map((part) => [`Uses ${nameOf(part)}`, part.contribution]),
    ...adjustments.map((part) => [ADJUSTMENTS[part.kind]?.(part) ?? part.kind, part.contribution]),
  ].sort(([, one], [, other]) => Math.abs(other) - Math.abs(one));
  if (!parts.length) return empty("It is here only because it is popular or pinned.");
  if (parts.length > SHOWN_PARTS) parts.push([`${parts.splice(SHOWN_PARTS - 1).length} smaller parts`, 0]);
  // Rounding the running total, and not each part, makes them add up. The last one takes the rest.
  let [total, shown] = [0, 0];
  const rounded = parts.map(([text, contribution], place) => {
    const before = shown;
    total = place === parts.length - 1 ? score : total + contribution;
    shown = Number(total.toFixed(3));
    return line(text, (shown < before ? "−" : "+") + Math.abs(shown - before).toFixed(3));
  });
  return [rounded, line("Score", score.toFixed(3), "total")];
}

const line = (text, amount, kind) => html("p", { class: kind }, html("span", {}, text), html("b", {}, amount));
