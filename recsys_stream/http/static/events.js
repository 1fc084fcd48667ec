// Use, Like and Dismiss: stores a user's event, waits until the server has applied it, and notes what changed.

import { agreed, get, store } from "./api.js";
import { html } from "./dom.js";
import { nameOf, notify } from "./parts.js";
import { itemsOf } from "./picks.js";
import { keep, kept } from "./place.js";
import { refresh } from "./replies.js";

const [LOOK_EVERY_MS, LOOK_FOR_MS] = [40, 2000];
const EVENTS = {
  Use: () => ({ type: "use" }),
  Like: (overview) => ({ type: "rate", rating: overview.rating_max }),
  Dismiss: () => ({ type: "dismiss" }),
};
let last = {};
let queue = Promise.resolve();

/** The items of this list before the last event that was tried on it. */
export const listBefore = (listQuestion) => (last.list === JSON.stringify(listQuestion) ? last.items : null);

/** `subject` has the `user`, the `platform`, and the questions for their list and their timeline. */
export function eventButtons(entry, subject) {
  return Object.keys(EVENTS).map((name) => {
    const click = () => {
      queue = queue
        .then(() => tryEvent(name, entry, subject))
        .catch((error) => notify(`${name} failed: ${error.message}`));
    };
    return html("button", { "aria-label": `${name} ${nameOf(entry)}`, click }, name);
  });
}

async function tryEvent(name, entry, { user, platform, listQuestion, timelineQuestion }) {
  const overview = await get("overview");
  if (!overview.simulated && !(await mayStore(`${name} “${nameOf(entry)}” as ${user}?`))) return;
  const timeline = async () => JSON.stringify(await get(...timelineQuestion));
  const [list, oldTimeline] = await Promise.all([get(...listQuestion), timeline()]);
  const sentAt = performance.now();
  await store({ user, item: entry.item, platform, ...EVENTS[name](overview) });
  let hasShown = false;
  try {
    while (!(hasShown = (await timeline()) !== oldTimeline) && performance.now() - sentAt < LOOK_FOR_MS)
      await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
  } catch {
    // It is stored, so this is no failure of the event.
  }
  const tookMs = Math.round(performance.now() - sentAt);
  last = { list: JSON.stringify(listQuestion), items: itemsOf(list) };
  await refresh(false);
  notify(
    hasShown
      ? `Stored, and applied after ${tookMs} ms. Changes in the list are marked.`
      : "Stored. It has not changed the timeline: it is a repeat, or the workers lag.",
  );
}

async function mayStore(question) {
  if (kept("may store")) return true;
  document.querySelector("#store-title").textContent = question;
  const isAgreed = await agreed(document.querySelector("#store-dialog"));
  if (isAgreed && document.querySelector("#store-always").checked) keep("may store", true);
  return isAgreed;
}
