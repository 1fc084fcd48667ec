// What an empty server shows: the next step.

import { hasToken } from "./api.js";
import { html } from "./dom.js";
import { card, copyable, heading } from "./parts.js";

const EVENTS = [
  ["ada", "tea"],
  ["bo", "tea"],
  ["bo", "teapot"],
];

export function startView() {
  const url = new URL("v1/events", location.href).href.replaceAll("'", "%27");
  const body = EVENTS.map(([user, item]) => `\n  {"user": "${user}", "item": "${item}"}`).join(",");
  const command = [
    `curl '${url}'`,
    hasToken() && '-H "Authorization: Bearer $RECSYS_HTTP_TOKEN"',
    `-H 'Content-Type: application/json' -d '[${body}]'`,
  ];
  return [
    heading("No events yet", "This page turns as soon as the first ones arrive."),
    card(
      "start",
      "Post three events",
      "they are stored like any others",
      copyable(command.filter(Boolean).join(" \\\n  "), "the command"),
      html(
        "p",
        {},
        "For a simulated tracker, run ",
        html("code", {}, "recsys-stream demo --keep-running"),
        " instead.",
      ),
    ),
  ];
}
