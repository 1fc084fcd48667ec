// Keeps the visitor's place while the view changes: what is under the pointer, and the focus.

import { patch } from "./dom.js";

const FOCUSABLE = "a[href], button, select, textarea, input";
let isPointing = false;

// After a tap, `:hover` stays on although no finger does.
addEventListener("pointerover", () => (isPointing = true));
addEventListener("pointerout", ({ pointerType }) => (isPointing &&= pointerType !== "touch"));

export function patchSteadily(view, wanted, isLive) {
  const focused = document.activeElement;
  const card = focused.matches(":focus-visible") ? focused.closest(".card") : null; // only a keyboard needs its place
  const place = [...(card?.querySelectorAll(FOCUSABLE) ?? [])].indexOf(focused);
  patch(view, wanted, { isLive, held: new Set(isLive && isPointing ? partsAtThePointer(view) : []) });
  if (focused.isConnected) return;
  const controls = card?.isConnected ? card.querySelectorAll(FOCUSABLE) : [];
  (controls[Math.min(place, controls.length - 1)] ?? view).focus({ preventScroll: true });
}

/** The one under it, and those above, which would push it. */
function partsAtThePointer(view) {
  const parts = [...view.querySelectorAll(".card, .heading")];
  const pointed = parts.find((part) => part.matches(":hover"));
  const top = pointed?.getBoundingClientRect().top ?? -Infinity;
  return parts.filter((part) => part === pointed || part.getBoundingClientRect().bottom <= top);
}
