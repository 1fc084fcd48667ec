// The pieces that several views are made of.

import { html } from "./dom.js";
import { linkHere, linkTo, place } from "./place.js";

const SYSTEMS = { mac: "Mac", windows: "Windows", linux: "Linux", android: "Android", ios: "iOS", web: "Web" };
const NOTICE_MS = 8000;
let noticeTimer = null;

export const nameOf = (entry) => entry.title ?? entry.item;
export const figure = (number) => number.toLocaleString("en");
export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
export const platformName = (platform) => (Object.hasOwn(SYSTEMS, platform) ? SYSTEMS[platform] : platform);
export const onPlatform = (platform) => (platform && platform !== "all" ? ` on ${platformName(platform)}` : "");
export const itemLink = (item, platform) => linkTo({ view: "items", id: item, platform });
export const userLink = (user, platform) => linkTo({ view: "users", id: user, platform });
export const empty = (text) => html("p", { class: "empty" }, text);
export const failure = (error) => html("p", { class: "failure", "data-key": "failure" }, error.message);

export function titlesOf({ titles = {} }, items) {
  const names = items.map((item) => (Object.hasOwn(titles, item) ? titles[item] : item));
  return names.join(names.some((name) => name.includes(",")) ? "; " : ", ");
}

export const card = (key, title, hint, ...content) => cardWith({}, key, title, hint, content);

/** A card that `draw` fills from one reply. After a failure, it says so above what it last had. */
export function cardOf({ data, error }, key, title, hint, draw) {
  if (!data && !error) return cardWith({ "aria-busy": "true" }, key, title, hint, empty("Loading…"));
  return cardWith({ "data-failed": Boolean(error) }, key, title, hint, [error && failure(error), data && draw(data)]);
}

function cardWith(attributes, key, title, hint, content) {
  const head = html("div", { class: "card-head" }, html("h2", {}, title), html("p", {}, hint));
  return html("section", { class: `card ${key}`, "data-key": key, "aria-label": title, ...attributes }, head, content);
}

export const columns = (kind, ...cards) => html("div", { class: `columns ${kind}`, "data-key": kind }, cards);

export function heading(title, subtitle, ...controls) {
  const text = html("div", {}, html("h1", {}, title), html("p", {}, subtitle));
  return html("div", { class: "heading" }, text, html("div", { class: "controls" }, controls));
}

export function avatar(name) {
  const hue = [...name].reduce((hash, letter) => (hash * 47 + letter.codePointAt(0)) % 360, 0);
  const initial = name.match(/[\p{L}\p{N}]/u)?.[0].toUpperCase() ?? "#";
  return html("span", { class: "avatar", style: `--hue: ${hue}`, "data-initial": initial, "aria-hidden": "true" });
}

/** `describe` gives an entry's key, name and link, and maybe a value, its label, a note, a mark, actions and details. */
export function ranking(entries, whenEmpty, describe) {
  if (!entries.length) return empty(whenEmpty);
  const rows = entries.map(describe);
  const top = Math.max(...rows.map((row) => row.value ?? 0), Number.MIN_VALUE);
  return html(
    "ol",
    { class: "ranking" },
    rows.map((row) => rankedRow(row, top)),
  );
}

function rankedRow({ key, name, link, value, label = value?.toFixed(3), note, mark, actions, details }, top) {
  const title = [html("a", { href: link }, name), mark && html("mark", {}, mark)];
  const meter = () => html("span", { class: "meter", style: `--share: ${Math.max(value / top, 0).toFixed(3)}` });
  return html(
    "li",
    { "data-key": key },
    avatar(name),
    html("div", { class: "what" }, title, note ? html("small", {}, note) : null),
    value != null && html("span", { class: "value", "data-key": "value" }, label, meter()),
    actions && html("span", { class: "actions", "data-key": "actions" }, actions),
    details,
  );
}

export function platformChoice(platforms, current) {
  const all = [...new Set([...platforms, ...(current ? [current] : [])])];
  const choice = (platform) =>
    html("a", { href: linkHere({ platform }), "aria-current": platform === current && "true" }, platformName(platform));
  return all.length > 1 && html("div", { class: "choice", "data-key": "platform" }, all.map(choice));
}

/** `choices` has the text of each value. */
export function menu(label, choices, current, onChange) {
  const options = choices.map(([value, text]) => html("option", { value, selected: value === current }, text));
  const change = ({ target }) => onChange(target.value);
  return html("select", { "data-key": label, "aria-label": label, change }, options);
}

export function filters({ categories }) {
  const { category = "", free_only: free } = place();
  const choices = [...new Set(["", ...categories, category])].map((name) => [name, name || "Any category"]);
  const toggle = { class: "toggle", href: linkHere({ free_only: free ? null : true }), "aria-current": free && "true" };
  if (choices.length === 1 && !free) return null;
  return [
    menu("Category", choices, category, (chosen) => (location.hash = linkHere({ category: chosen }))),
    html("a", toggle, "Free only"),
  ];
}

/** Text to take along. Over plain HTTP a page may not write to the clipboard, so it is also selected. */
export function copyable(text, what) {
  const click = async ({ target }) => {
    getSelection().selectAllChildren(target.closest(".copyable").querySelector("pre"));
    try {
      await navigator.clipboard.writeText(text);
      notify(`Copied ${what}.`);
    } catch {
      notify(`Selected ${what}. Copy it with your keyboard.`);
    }
  };
  return html("div", { class: "copyable" }, html("pre", {}, text), html("button", { click }, `Copy ${what}`));
}

export function notify(text) {
  const notice = document.querySelector("#notice");
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.textContent = ""), NOTICE_MS);
}
