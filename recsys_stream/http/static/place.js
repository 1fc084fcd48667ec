// What is shown is all in the address, so that it can be bookmarked and Back works. The rest stays with the tab.

import { given } from "./api.js";

export function place() {
  const [view, query] = location.hash.slice(1).split("?");
  const found = Object.fromEntries(given(Object.fromEntries(new URLSearchParams(query))));
  return { ...found, view: view || "items", free_only: /^(true|1)$/i.test(found.free_only) || undefined };
}

export const linkTo = ({ view, ...parameters }) => `#${view}?${new URLSearchParams(given(parameters))}`;

export const linkHere = (changes) => linkTo({ ...place(), ...changes });

export const kept = (name) => JSON.parse(sessionStorage.getItem(`recsys-stream ${name}`));

/** The view is drawn again with it. */
export function keep(name, value) {
  sessionStorage.setItem(`recsys-stream ${name}`, JSON.stringify(value));
  dispatchEvent(new Event("kept"));
}

/** Calls `show` when the address changes. Back returns to where the page was scrolled, and a new subject to its top. */
export function followAddress(show, onNewSubject) {
  const scrolls = new Map();
  const subjectHere = () => JSON.stringify([place().view, place().id]);
  const entryHere = () => {
    if (!history.state) history.replaceState(Math.random(), "");
    return history.state;
  };
  let [entry, subject] = [entryHere(), subjectHere()];
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    const isNew = subject !== subjectHere();
    scrolls.set(entry, scrollY);
    [entry, subject] = [entryHere(), subjectHere()];
    show();
    if (isNew) onNewSubject();
    if (isNew || scrolls.has(entry)) scrollTo(0, scrolls.get(entry) ?? 0);
  });
}
