// Keeps the last reply to each question. A region of the page is drawn from these alone, so a late reply can only
// land under its own question, and a failure only spoils the parts that asked it.

import { get, post } from "./api.js";

const KEPT_QUESTIONS = 200;
const questions = new Map();
const regions = [];
let drawing = null;

/**
 * Returns a function that draws the region. `draw` is told whether it runs for a live update, which nobody asked for.
 * What it asks is asked again by each `refresh`, until it is drawn without.
 */
export function region(draw) {
  const own = { asked: new Set() };
  own.draw = (isLive = false) => {
    drawing = { before: own.asked, asked: (own.asked = new Set()), isLive };
    draw(isLive);
  };
  regions.push(own);
  return own.draw;
}

/** While a region is drawn: the last `data`, if any, and the `error`, if the last try failed. */
export function ask(route, parameters = {}, { method = get, keptMs = 0 } = {}) {
  const key = JSON.stringify([route, parameters]);
  const question = questions.get(key) ?? { send: () => method(route, parameters), keptMs, sentAt: -Infinity };
  questions.delete(key);
  questions.set(key, question);
  if (questions.size > KEPT_QUESTIONS) questions.delete(questions.keys().next().value);
  if (!drawing.before.has(question) && !drawing.asked.has(question)) send(question, drawing.isLive);
  if (!question.data) question.isLive &&= drawing.isLive; // a live update may have asked first what the visitor awaits
  drawing.asked.add(question);
  return { data: question.data, error: question.error };
}

export const askByPost = (route, fields) => ask(route, fields, { method: post });

/** Asks again all that is shown. Unless it `isLive`, replies that are still under way no longer count. */
export function refresh(isLive) {
  const shown = [...new Set(regions.flatMap(({ asked }) => [...asked]))];
  const isDue = ({ waiting, error, sentAt, keptMs }) =>
    !isLive || (!waiting && (error || performance.now() - sentAt >= keptMs));
  return Promise.all(shown.filter(isDue).map((question) => send(question, isLive)));
}

async function send(question, isLive) {
  Object.assign(question, { isLive, sentAt: performance.now() });
  const waiting = (question.waiting = question.send().then(
    (data) => ({ data, error: undefined }),
    (error) => (error.status === 404 ? { data: undefined, error } : { error }),
  ));
  const outcome = await waiting;
  if (question.waiting !== waiting) return;
  Object.assign(question, outcome, { waiting: null });
  for (const { asked, draw } of regions) if (asked.has(question)) draw(question.isLive);
}
