import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { duration, number } from "../js/format.js";
import { badge, button, empty, field, note } from "../js/ui.js";
import { select } from "./inputs.js";
import { refresh, turnPath } from "./navigation.js";
import { byCursor, loadFiltered, outcomeBadge, outcomeOf, paged, turnName, when } from "./parts.js";

const COLUMNS = ["Turn", "Agents", "Outcome", { title: "Time", number: true }, { title: "Tokens", number: true }];
const OUTCOMES = [
  ["", "Any outcome"],
  ...["running", "completed", "failed", "partly_failed", "stopped"].map((outcome) => [outcome, outcomeOf(outcome)[0]]),
];

const DURATIONS = [["", "Any duration"], ...[1, 5, 10, 30, 60, 300].map((least) => [`${least}`, `${least} s or more`])];

/** The fields hold local times, and the hub takes Unix times. */
const unixTime = (local) => Date.parse(local) / 1000 || "";

function callBadge({ agent, outcome }) {
  const [label, tone] = outcomeOf(outcome);
  return outcome === "completed" ? badge(agent) : badge(`${agent}: ${label.toLowerCase()}`, tone);
}

const row = (turn) => [
  [
    h("a.whole.truncate", { href: turnPath(turn.id) }, turn.message || turnName(turn)),
    h(".muted.small.truncate", when(turn.started), ` · ${turn.user}`),
  ],
  turn.calls.length > 0 && h(".row.wrap.chips.calls", turn.calls.map(callBadge)),
  outcomeBadge(turn.outcome),
  duration(turn.seconds),
  number(turn.input_tokens + turn.output_tokens),
];

function turnPages(filters) {
  const nothing =
    Object.values(filters).some(Boolean)
      ? empty("search", "No turn matches")
      : empty("turns", "No turns yet", "Each question that someone asks shows here, with how it was answered.");
  const id = filters.id.replace(/^\s*Turn /i, "");
  const sought = { ...filters, id, since: unixTime(filters.since), until: unixTime(filters.until) };
  return paged("Turns", COLUMNS, byCursor("/api/inspect/turns", sought, "turns", row), nothing);
}

export async function turnList({ query }) {
  const [agents, { inspect_content }] = await Promise.all([api.get("/api/agents"), api.get("/api/tenant")]);
  // The address may name an agent that has been removed.
  const names = new Set(["", ...agents.map(({ name }) => name), query.get("agent") ?? ""]);
  const options = [...names].map((name) => [name, name ? `@${name}` : "Any agent"]);
  const agent = select(options, query.get("agent"), { "aria-label": "Agent" });
  const outcome = select(OUTCOMES, query.get("outcome"), { "aria-label": "Outcome" });
  const min_seconds = select(DURATIONS, query.get("min_seconds"), { "aria-label": "Duration" });
  const input = (name, type, placeholder) => h("input", { type, placeholder, value: query.get(name) });
  const user = input("user", "search", "The start of an address");
  const id = input("id", "search", "Of a turn or a thread");
  const since = input("since", "datetime-local");
  const until = input("until", "datetime-local");
  const fields = Object.entries({ User: user, Id: id, "Ended after": since, "Ended before": until });
  const filters = [
    h(".row.wrap.toolbar", agent, outcome, min_seconds),
    h(".row.wrap", fields.map(([label, control]) => field(label, control))),
  ];
  const results = h("");
  await loadFiltered(results, { agent, outcome, min_seconds, user, id, since, until }, turnPages);
  const policy = inspect_content
    ? "Opening another user’s turn shows what was said, and each look is recorded in the audit log."
    : "Of other users’ turns you see the timings and outcomes. Your organisation’s policy hides what was said.";
  return {
    actions: button("Refresh", refresh, { icon: "retry" }),
    content: h(".stack", filters, note("", policy), results),
  };
}
