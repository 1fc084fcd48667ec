// What is trending and most used, and one item's neighbors and attributes.

import { path } from "./api.js";
import { html } from "./dom.js";
import { graph } from "./graph.js";
import { card, cardOf, columns, counted, empty, figure, heading, itemLink, nameOf, onPlatform } from "./parts.js";
import { platformChoice, ranking } from "./parts.js";
import { visitButton } from "./picks.js";
import { ask } from "./replies.js";

const RELATIONS = [
  ["users", "Similar", "by shared users", "It shares no user with another item"],
  ["sequence", "Next", "what people go on to", "Nothing with a time has come after it"],
  ["content", "By content", "by the catalog alone", "Nothing in the catalog is described like it"],
];

export function itemsView({ id, platform }, overview) {
  if (!id) return allItems(platform, overview);
  const entry = ask(path`items/${id}`);
  const replies = RELATIONS.map(([by]) => ask(path`items/${id}/neighbors`, { platform, by, n: 10 }));
  const record = replies.find((reply) => reply.data)?.data;
  const [item, shownPlatform] = [{ item: id, title: record?.title }, platform ?? record?.platform];
  const isUnlisted = entry.error?.status === 404;
  const isUnknown = isUnlisted && record?.users === 0;
  const users = record ? counted(record.users, "user") + onPlatform(shownPlatform) : "…";
  const lists = RELATIONS.map(([by, title, hint, whenEmpty], place) =>
    cardOf(replies[place], by, title, hint, (found) => neighbors(found, `${whenEmpty}${onPlatform(found.platform)}.`)),
  );
  return [
    heading(
      nameOf(item),
      isUnknown ? `Unknown item: it is not in the catalog, and has ${users}.` : users,
      platformChoice(overview.platforms, shownPlatform),
      !isUnknown && visitButton(item, "primary"),
    ),
    columns("three", lists),
    columns(
      "uneven",
      isUnlisted
        ? card("attributes", "Attributes", "", empty("It has no catalog entry."))
        : cardOf(entry, "attributes", "Attributes", "from the catalog", attributes),
      cardOf(replies[0], "graph", "Neighborhood", "gray lines join neighbors of each other", graph),
    ),
  ];
}

function neighbors(record, whenEmpty) {
  return ranking(record.neighbors, whenEmpty, (neighbor) => ({
    key: neighbor.item,
    name: nameOf(neighbor),
    link: itemLink(neighbor.item, record.platform),
    value: neighbor.similarity,
    actions: visitButton(neighbor),
  }));
}

function attributes(entry) {
  const fields = Object.entries(entry).filter(([name]) => name !== "title");
  return html(
    "dl",
    {},
    fields.map(([name, value]) => [html("dt", {}, name), html("dd", {}, [value].flat().join(", "))]),
  );
}

function allItems(platform, overview) {
  const trending = ask("trending", { platform, n: 15 });
  const byUsers = (whenEmpty) => (record) =>
    ranking(record.items, whenEmpty, (found) => ({
      key: found.item,
      name: nameOf(found),
      link: itemLink(found.item, record.platform),
      note: found.categories?.join(", "),
      value: found.users,
      label: figure(found.users),
      actions: visitButton(found),
    }));
  return [
    heading(
      "Items",
      "Open one to see what goes with it, or open a user to try an event.",
      platformChoice(overview.platforms, platform ?? trending.data?.platform),
    ),
    columns(
      "even",
      cardOf(trending, "trending", "Trending", "users in the last 7 days", byUsers("No use has a time yet.")),
      cardOf(ask("items", { n: 15 }), "most", "Most used", "users on the item's main platform", byUsers("No items.")),
    ),
  ];
}
