// Try rules on one user's list, and see how the stored ones do. Nothing here changes the server's settings.

import { html } from "./dom.js";
import { card, cardOf, columns, copyable, empty, heading, menu, onPlatform } from "./parts.js";
import { itemsOf, picks } from "./picks.js";
import { keep, kept, linkHere } from "./place.js";
import { ask, askByPost } from "./replies.js";
import { hitRate, report } from "./report.js";

const RULES = {
  where: ["Only where", "price<20"],
  boost: ["Boost", "brand=acme:1.5"],
  pin: ["Pin", "an item's id"],
  max_per: ["At most, per", "category:2"],
};
const SEEN = {
  "": "Leave out what they have seen",
  include: "Allow what they have seen",
  only: "Only what they have used",
};

export function scenariosView({ scenario: name = "default", user, platform }) {
  const stored = ask("scenarios");
  const scenarios = new Map(Object.entries(stored.data?.scenarios ?? {}));
  const names = [...new Set(["default", ...scenarios.keys(), name])];
  const choices = names.map((one) => [one, scenarios.has(one) ? one : `${one} (not stored)`]);
  const edits = kept(`draft ${name}`) ?? {};
  const typed = { scenario: name, ...asTyped(scenarios.get(name) ?? {}), ...edits };
  const someone = user ? { data: { users: [{ user }] } } : ask("users", { n: 1 }, { keptMs: Infinity });
  const draft = { ...fromTyped(typed), user: someone.data?.users[0]?.user ?? "a stranger", platform };
  const preview = [stored, someone].find((reply) => !reply.data) ?? askByPost("preview", draft);
  const edit = (field, value) => keep(`draft ${name}`, { ...edits, [field]: value });
  const reset = html("button", { click: () => keep(`draft ${name}`, null) }, "Back to the stored rules");
  return [
    heading(
      "Scenarios",
      "Try rules on a user's list; search for another user above. Nothing here changes the stored settings.",
      menu("Scenario", choices, name, (chosen) => (location.hash = linkHere({ scenario: chosen }))),
    ),
    columns(
      "three",
      card("rules", "Rules", "one on each line", form(typed, edit), reset),
      cardOf(preview, "with", "With these rules", described(preview.data?.with_rules), (lists) =>
        picks(lists.with_rules, { before: itemsOf(lists.without_rules), whenEmpty: "No item passes these rules." }),
      ),
      cardOf(withoutError(preview), "without", "Without them", "", (lists) =>
        lists.without_rules ? picks(lists.without_rules, {}) : empty("–"),
      ),
    ),
    columns(
      "uneven",
      cardOf(withoutError(preview), "toml", "To store them", "recsys-stream configure --config FILE", ({ toml }) =>
        toml ? copyable(toml, "the TOML") : empty("–"),
      ),
      columns(
        "stack",
        cardOf(ask("report"), "report", "Variants", "click rate, and its 95% interval", report),
        cardOf(ask("activity"), "hits", "Live hit rate", "was a first use in the list just before?", hitRate),
      ),
    ),
  ];
}

/** One card says what is wrong with the rules, and that is enough. */
const withoutError = (reply) => (reply.error ? { data: reply.data ?? {} } : reply);

const described = (list) =>
  list ? `for ${list.user}${onPlatform(list.platform)}${list.variant ? `, variant ${list.variant}` : ""}` : "";

function asTyped(scenario) {
  const rules = Object.keys(RULES).map((kind) => [kind, (scenario[kind] ?? []).join("\n")]);
  return {
    ...Object.fromEntries(rules),
    seen: scenario.seen === "exclude" ? "" : (scenario.seen ?? ""),
    n: String(scenario.n ?? ""),
  };
}

function fromTyped(typed) {
  const lines = (text) => text.split("\n").map((line) => line.trim());
  const rules = Object.keys(RULES).map((kind) => [kind, lines(typed[kind]).filter(Boolean)]);
  return { ...typed, ...Object.fromEntries(rules), n: /^\d+$/.test(typed.n) ? Number(typed.n) : typed.n };
}

function form(typed, edit) {
  const listening = (field) => ({ input: ({ target }) => edit(field, target.value), spellcheck: "false" });
  const line = (field, placeholder) => html("input", { value: typed[field], placeholder, ...listening(field) });
  const labeled = (text, control) => html("label", {}, html("span", {}, text), control);
  const rules = Object.entries(RULES).map(([kind, [text, placeholder]]) =>
    labeled(text, html("textarea", { rows: 2, placeholder, ...listening(kind) }, typed[kind])),
  );
  return html(
    "div",
    { class: "form" },
    labeled("Name", line("scenario", "default")),
    rules,
    labeled("Length", line("n", "the default")),
    menu("Seen items", Object.entries(SEEN), typed.seen, (chosen) => edit("seen", chosen)),
  );
}
