// A list of recommendations, and the visit that its entries can be added to.

import { html } from "./dom.js";
import { itemLink, nameOf, ranking, titlesOf } from "./parts.js";
import { keep, kept, place } from "./place.js";

const SOURCES = {
  contacts: "used by contacts",
  "similar-users": "used by similar users",
  habit: "used before",
  popular: "popular",
  pinned: "pinned",
};
const LEADS = { sequence: "next after", content: "described like" };

/** `extras` gives each pick's actions and details. Changes are marked against the items of the list `before`. */
export function picks(record, { extras = () => ({}), before, whenEmpty = "Nothing to recommend here." }) {
  return ranking(record.items, filteredOut() ?? whenEmpty, (pick, rank) => {
    const reasons = titlesOf(record, pick.because);
    return {
      key: pick.item,
      name: nameOf(pick),
      link: itemLink(pick.item, record.platform),
      value: pick.source === "popular" ? null : pick.score,
      note: reasons ? `${LEADS[pick.source] ?? "because of"} ${reasons}` : SOURCES[pick.source],
      mark: before && change(before.indexOf(pick.item), rank),
      ...extras(pick),
    };
  });
}

function change(from, to) {
  if (from < 0) return "new";
  return from === to ? null : `${from > to ? "up" : "down"} ${Math.abs(from - to)}`;
}

function filteredOut() {
  const { category, free_only } = place();
  const conditions = [category && `in the category “${category}”`, free_only && "free"].filter(Boolean);
  return conditions.length ? `Nothing to offer here is ${conditions.join(" and ")}.` : null;
}

export const itemsOf = (record) => record.items.map((pick) => pick.item);

/** Its items, oldest first, each with a `title`. */
export const visit = () => kept("visit") ?? [];
export const removeFromVisit = ({ item }) => keep("visit", visitWithout(item));
export const addToVisit = ({ item, title }) => keep("visit", [...visitWithout(item), { item, title }]);
const visitWithout = (item) => visit().filter((step) => step.item !== item);

export function visitButton(entry, kind = "round") {
  const isIn = visit().some((step) => step.item === entry.item);
  const label = isIn ? `Remove ${nameOf(entry)} from the visit` : `Add ${nameOf(entry)} to the visit`;
  const text = kind === "round" ? (isIn ? "−" : "+") : isIn ? "Remove from the visit" : "Add to the visit";
  const click = () => (isIn ? removeFromVisit : addToVisit)(entry);
  return html("button", { class: kind, title: label, "aria-label": label, "data-key": "visit", click }, text);
}
