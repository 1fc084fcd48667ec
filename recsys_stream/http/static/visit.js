// Recommendations for items that the visitor puts in order. The server stores nothing of it.

import { html } from "./dom.js";
import { card, cardOf, columns, filters, heading, itemLink, nameOf, onPlatform } from "./parts.js";
import { platformChoice, ranking } from "./parts.js";
import { picks, visit, visitButton } from "./picks.js";
import { keep } from "./place.js";
import { askByPost } from "./replies.js";

export function visitView({ platform, category, free_only }, overview) {
  const steps = visit();
  const list = askByPost("recommendations", { session: steps.map((step) => step.item), platform, category, free_only });
  const shownPlatform = platform ?? list.data?.platform;
  const rows = ranking(steps, "Empty. Search for an item, or add one with +.", (step, place) => ({
    key: step.item,
    name: nameOf(step),
    link: itemLink(step.item, platform),
    note: place === steps.length - 1 && "the latest, which leads the list",
    actions: [place < steps.length - 1 && laterButton(steps, place), visitButton(step)],
  }));
  return [
    heading(
      "Visit",
      `What a stranger would get after these items, in this order${onPlatform(shownPlatform)}.`,
      platformChoice(overview.platforms, shownPlatform),
      filters(overview),
    ),
    columns(
      "uneven",
      card("steps", "The visit", "never stored on the server", rows),
      cardOf(list, "picks", "Recommendations", "by score", (record) =>
        picks(record, { extras: (pick) => ({ actions: visitButton(pick) }) }),
      ),
    ),
  ];
}

function laterButton(steps, place) {
  const label = `Move ${nameOf(steps[place])} later`;
  const click = () => keep("visit", steps.toSpliced(place, 2, steps[place + 1], steps[place]));
  return html("button", { class: "round", title: label, "aria-label": label, click }, "↓");
}
