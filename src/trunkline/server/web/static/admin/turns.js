// The tenant's finished turns.

import { api } from "../js/api.js";
import { debounced, h } from "../js/dom.js";
import { duration, number } from "../js/format.js";
import { badge, button, empty, load, note } from "../js/ui.js";
import { searchBox, select } from "./inputs.js";
import { refresh, remember, turnPath } from "./navigation.js";
import { outcomeBadge, outcomeOf, paged, when } from "./parts.js";

const COLUMNS = ["Turn", "Agents", "Outcome", { title: "Time", number: true }, { title: "Tokens", number: true }];
const OUTCOMES = [["", "Any outcome"], ...["completed", "failed", "stopped"].map((outcome) => [outcome, outcomeOf(outcome)[0]])];

function callBadge({ agent, outcome }) {
  const [label, tone] = outcomeOf(outcome);
  return outcome === "completed" ? badge(agent) : badge(`${agent}: ${label.toLowerCase()}`, tone);
}

const row = (turn) => [
  [
    h("a.whole.truncate", { href: turnPath(turn.id) }, turn.message || `Turn ${turn.id.slice(0, 8)}`),
    h(".muted.small.truncate", when(turn.started), ` · ${turn.user}`),
  ],
  turn.calls.length > 0 && h(".row.wrap.chips.calls", turn.calls.map(callBadge)),
  outcomeBadge(turn.outcome),
  duration(turn.seconds),
  number(turn.input_tokens + turn.output_tokens),
];

export async function turnList({ query }) {
  const search = searchBox("An agent’s exact name", query.get("agent"), debounced(() => search.isConnected && filter()));
  const outcome = select(OUTCOMES, query.get("outcome"), { "aria-label": "Outcome", onchange: filter });
  const wanted = () => ({ agent: search.lastChild.value.trim().replace(/^@/, ""), outcome: outcome.value });
  const results = h("");

  function filter() {
    remember(wanted());
    show();
  }
  function show() {
    const filters = wanted();
    async function read(cursor) {
      const { turns, next } = await api.get("/api/inspect/turns", { ...filters, cursor });
      return { rows: turns.map(row), next };
    }
    const nothing = filters.agent || filters.outcome
      ? empty("search", "No turn matches")
      : empty("turns", "No turns yet", "Each question that someone asks shows here, with how it was answered.");
    return load(results, () => paged("Turns", COLUMNS, read, nothing));
  }
  const [{ inspect_content }] = await Promise.all([api.get("/api/tenant"), show()]);
  const policy = inspect_content
    ? "Opening another user’s turn shows what was said, and each look is recorded in the audit log."
    : "Of other users’ turns you see the timings and outcomes. Your organisation’s policy hides what was said.";
  return {
    actions: button("Refresh", refresh, { icon: "retry" }),
    content: h(".stack", h(".row.toolbar", search, outcome), note("", policy), results),
  };
}
