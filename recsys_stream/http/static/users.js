// The most active users, and one user's recommendations, timeline and peers.

import { path } from "./api.js";
import { html } from "./dom.js";
import { eventButtons, listBefore } from "./events.js";
import { explanation } from "./explanation.js";
import { cardOf, columns, counted, figure, filters, heading, itemLink, nameOf, onPlatform } from "./parts.js";
import { platformChoice, ranking, titlesOf, userLink } from "./parts.js";
import { picks } from "./picks.js";
import { linkHere, linkTo } from "./place.js";
import { ask } from "./replies.js";

const [TIMELINE_LENGTH, SHORT_LENGTH] = [50, 5];
const MOMENT = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });

export function usersView({ id, platform, category, free_only, why }, overview) {
  if (!id) return [heading("Users", "Open one to see their list, and to turn it with an event."), mostActive()];
  const filtered = { platform, category, free_only };
  const listQuestion = [path`users/${id}/recommendations`, filtered];
  const timelineQuestion = [path`users/${id}/timeline`, { platform, n: TIMELINE_LENGTH }];
  const [list, timeline] = [ask(...listQuestion), ask(...timelineQuestion)];
  const again = ask(path`users/${id}/recommendations`, { ...filtered, seen: "only", n: SHORT_LENGTH });
  const similar = ask(path`users/${id}/similar`, { platform, n: SHORT_LENGTH });
  const shownPlatform = platform ?? (timeline.data ?? list.data)?.platform;
  const buttons = (entry) => eventButtons(entry, { user: id, platform: shownPlatform, listQuestion, timelineQuestion });
  const explained = (pick) => ({
    actions: [buttons(pick), whyButton(pick, pick.item === why)],
    details: pick.item === why && explanation(ask(path`users/${id}/explanations/${why}`, { platform })),
  });
  const recommendations = (record) => picks(record, { extras: explained, before: listBefore(listQuestion) });
  const habits = (record) =>
    picks(record, { extras: (pick) => ({ actions: buttons(pick) }), whenEmpty: "They have used nothing yet." });
  return [
    heading(
      id,
      timeline.data ? summary(timeline.data) : "…",
      platformChoice(timeline.data?.platforms ?? [], shownPlatform),
      filters(overview),
      html(
        "a",
        { class: "toggle", href: linkTo({ view: "scenarios", user: id, platform }), "data-key": "rules" },
        "Try rules",
      ),
    ),
    columns(
      "even",
      columns(
        "stack",
        cardOf(list, "picks", "Recommendations", "by score", recommendations),
        cardOf(similar, "peers", "Similar users", "and what they share", peers),
      ),
      columns(
        "stack",
        cardOf(timeline, "timeline", "Timeline", "newest first", (record) => moments(record, buttons)),
        cardOf(again, "again", "Buy it again", "likeliest first", habits),
      ),
    ),
  ];
}

function summary({ count, platform, platforms, dismissed }) {
  const isUnknown = !count && !platforms.length && !dismissed.length;
  return isUnknown
    ? "Unknown user: they get popular items until their first event."
    : `A user with ${counted(count, "item")}${onPlatform(platform)}`;
}

function whyButton(pick, isOpen) {
  const toggle = { href: linkHere({ why: isOpen ? null : pick.item }), "aria-expanded": String(isOpen) };
  return html("a", { class: "round", title: "Why?", "aria-label": `Why ${nameOf(pick)}?`, ...toggle }, "?");
}

function moments({ items, dismissed, platform }, buttons) {
  const said = ({ type, time }) =>
    [{ use: "used", view: "viewed" }[type] ?? "dismissed", time && MOMENT.format(new Date(time))]
      .filter(Boolean)
      .join(" ");
  return ranking([...items, ...dismissed], "Nothing yet.", (moment) => ({
    key: moment.item,
    name: nameOf(moment),
    link: itemLink(moment.item, platform),
    note: said(moment),
    actions: buttons(moment),
  }));
}

function peers(record) {
  return ranking(record.users, "Nobody is like them yet.", (peer) => ({
    key: peer.user,
    name: peer.user,
    link: userLink(peer.user, record.platform),
    note: titlesOf(record, peer.shared),
    value: peer.similarity,
  }));
}

function mostActive() {
  return cardOf(ask("users", { n: 20 }), "wide", "Most active", "items in use", ({ users }) =>
    ranking(users, "No users.", ({ user, items }) => ({
      key: user,
      name: user,
      link: userLink(user),
      value: items,
      label: figure(items),
    })),
  );
}
