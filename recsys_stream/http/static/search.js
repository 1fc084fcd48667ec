// The search box. Empty, it offers what is trending. In a visit, choosing an item adds it, and in a scenario a user.

import { html, patch } from "./dom.js";
import { avatar, counted, empty, failure, itemLink, nameOf, userLink } from "./parts.js";
import { addToVisit } from "./picks.js";
import { linkHere, place } from "./place.js";
import { ask, region } from "./replies.js";

const [FIRST_LENGTH, LONGEST] = [6, 200];
const ONCE = { keptMs: Infinity }; // matches stay as they are while the visitor chooses
const input = document.querySelector("#search");
const matches = document.querySelector("#matches");
const CLOSED = { isOpen: false, length: FIRST_LENGTH, selected: 0, wantsFirst: false };
let state = CLOSED;
let options = [];

const draw = region(() => {
  const found = state.isOpen ? find(input.value.trim()) : { options: [], replies: [] };
  const isWaiting = found.replies.some(({ data, error }) => !data && !error);
  options = isWaiting ? [] : found.options;
  if (state.wantsFirst && options.length) return queueMicrotask(() => state.wantsFirst && choose(options[0]));
  matches.hidden = !state.isOpen;
  input.ariaExpanded = state.isOpen;
  matches.inert = isWaiting; // the matches of the text before stay in sight, but cannot be chosen
  if (isWaiting) return;
  const { error } = found.replies.find((reply) => reply.error) ?? {};
  const nothing = input.value.trim() ? "No item or user matches." : "Type a part of a title or an id.";
  patch(matches, [error && failure(error), options.length ? options.map(option) : !error && empty(nothing)]);
  input.setAttribute("aria-activedescendant", options.length ? `match-${state.selected}` : "");
});

function change(changes) {
  state = { ...state, ...changes };
  draw();
}

export function startSearch() {
  const open = () => change({ ...CLOSED, isOpen: true });
  for (const type of ["focus", "click", "input"]) input.addEventListener(type, open);
  input.addEventListener("blur", () => change(CLOSED));
  input.addEventListener("keydown", onKey);
  matches.addEventListener("mousedown", (event) => event.preventDefault()); // or the blur would come before the click
}

function onKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") {
    event.preventDefault(); // the browser would clear the text, which opens the list again
    if (!state.isOpen) input.value = "";
    change(CLOSED);
  }
  if (step) {
    event.preventDefault();
    change({ isOpen: true, selected: options.length && (state.selected + step + options.length) % options.length });
    matches.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }
  if (event.key === "Enter" && !event.isComposing) {
    if (options[state.selected]) choose(options[state.selected]);
    else change({ isOpen: true, wantsFirst: true });
  }
}

function choose({ go, staysOpen }) {
  if (!staysOpen) {
    input.value = "";
    change(CLOSED);
  }
  go();
}

function find(q) {
  const { view, platform } = place();
  const open = (link) => () => (location.hash = link);
  const ofItem = (kind) => (found) => ({
    name: nameOf(found),
    note: `${kind} · ${counted(found.users, "user")}`,
    go: view === "visit" ? () => addToVisit(found) : open(itemLink(found.item)),
  });
  const ofUser = ({ user, items }) => ({
    name: user,
    note: `user · ${counted(items, "item")}`,
    go: open(view === "scenarios" ? linkHere({ user }) : userLink(user)),
  });
  const n = state.length + 1;
  const sources = q
    ? [
        [ask("items", { q, n }, ONCE), ({ items }) => items.map(ofItem("item"))],
        ...(view === "visit" ? [] : [[ask("users", { q, n }, ONCE), ({ users }) => users.map(ofUser)]]),
      ]
    : [[ask("trending", { platform, n }, ONCE), ({ items }) => items.map(ofItem("trending"))]];
  if (view === "users" || view === "scenarios") sources.reverse();
  const groups = sources.map(([{ data }, optionsOf]) => (data ? optionsOf(data) : []));
  const more = { name: "More matches", staysOpen: true, go: () => change({ length: state.length * 3 }) };
  const hasMore = state.length * 3 <= LONGEST && groups.some((group) => group.length > state.length);
  const shown = groups.flatMap((group) => group.slice(0, state.length));
  return { options: hasMore ? [...shown, more] : shown, replies: sources.map(([reply]) => reply) };
}

function option(match, place) {
  const attributes = { role: "option", id: `match-${place}`, "aria-selected": String(place === state.selected) };
  return html(
    "div",
    { ...attributes, click: () => choose(match) },
    !match.staysOpen && avatar(match.name),
    html("span", { class: "what" }, match.name),
    match.note && html("small", {}, match.note),
  );
}
