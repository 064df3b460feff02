import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { duration, number } from "../js/format.js";
import { badge, button, empty, note } from "../js/ui.js";
import { select } from "./inputs.js";
import { refresh, turnPath } from "./navigation.js";
import { byCursor, loadFiltered, outcomeBadge, outcomeOf, paged, turnName, when } from "./parts.js";

const COLUMNS = ["Turn", "Agents", "Outcome", { title: "Time", number: true }, { title: "Tokens", number: true }];
const OUTCOMES = [
  ["", "Any outcome"],
  ...["completed", "failed", "stopped"].map((outcome) => [outcome, outcomeOf(outcome)[0]]),
];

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
    filters.agent || filters.outcome
      ? empty("search", "No turn matches")
      : empty("turns", "No turns yet", "Each question that someone asks shows here, with how it was answered.");
  return paged("Turns", COLUMNS, byCursor("/api/inspect/turns", filters, "turns", row), nothing);
}

export async function turnList({ query }) {
  const [agents, { inspect_content }] = await Promise.all([api.get("/api/agents"), api.get("/api/tenant")]);
  // The address may name an agent that has been removed.
  const names = new Set(["", ...agents.map(({ name }) => name), query.get("agent") ?? ""]);
  const options = [...names].map((name) => [name, name ? `@${name}` : "Any agent"]);
  const agent = select(options, query.get("agent"), { "aria-label": "Agent" });
  const outcome = select(OUTCOMES, query.get("outcome"), { "aria-label": "Outcome" });
  const results = h("");
  await loadFiltered(results, { agent, outcome }, turnPages);
  const policy = inspect_content
    ? "Opening another user’s turn shows what was said, and each look is recorded in the audit log."
    : "Of other users’ turns you see the timings and outcomes. Your organisation’s policy hides what was said.";
  return {
    actions: button("Refresh", refresh, { icon: "retry" }),
    content: h(".stack", h(".row.toolbar", agent, outcome), note("", policy), results),
  };
}
