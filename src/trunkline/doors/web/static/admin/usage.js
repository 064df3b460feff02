// Turns, tokens, cost and calls by day: the tenant's for an admin, and their own for anyone else.

import { api } from "../js/api.js";
import { chart } from "../js/chart.js";
import { h } from "../js/dom.js";
import { duration, number } from "../js/format.js";
import { empty, table } from "../js/ui.js";
import { budgetCard, ownBudgetCard } from "./budget.js";
import { select } from "./inputs.js";
import { bySlice, loadFiltered, money, muted, paged, shortDay, stats } from "./parts.js";

const DAY = 86_400_000;
const GROUPINGS = [
  ["user", "By user"],
  ["key", "By key"],
  ["model", "By model"],
  ["agent", "By agent"],
];
const PERIODS = [
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["90", "Last 90 days"],
];

const sum = (key) => (rows) => rows.reduce((total, row) => total + (row[key] ?? 0), 0);

/** A measure, as a column of a table. Its `of` takes rows of the hub's report. */
const column = (title, of, worded = number) => ({ title, number: true, of, worded });
const CALLS = column("Calls", sum("calls"));
const FAILED = column("Failed", sum("failed"));
const MEAN_TIME = column("Mean time", (rows) => sum("seconds")(rows) / (CALLS.of(rows) || 1), duration);
const TURNS = column("Turns", sum("turns"));
const TOKENS = [column("Tokens in", sum("input_tokens")), column("Tokens out", sum("output_tokens"))];

/** What is measured, and which of it is drawn under which title. */
function measuresOf(by, { rows, currency, unpriced }) {
  if (by === "agent") {
    return { measures: [CALLS, FAILED, MEAN_TIME], charts: { Calls: [CALLS], "Failed calls": [FAILED] } };
  }
  const more = unpriced.length > 0 && `Leaves out what has no price: ${unpriced.join(", ")}`;
  const cost = rows.some((row) => row.cost !== null) ? [{ ...column("Cost", sum("cost"), (value) => money(value, currency)), more }] : [];
  return { measures: [TURNS, ...TOKENS, ...cost], charts: { Turns: [TURNS], Tokens: TOKENS } };
}

function nameCell(by, { id, name, label }) {
  if (by === "key" && id) return h(".name.key-label", label ?? "A key of a removed user");
  return h(".name.truncate", name || id || `No ${by}`);
}

async function report(by, period) {
  const found = await api.get("/api/usage", { by, days: period });
  const { rows } = found;
  if (!rows.length) return empty("chart", "Nothing was used in this period");
  const { measures, charts } = measuresOf(by, found);
  const figures = (some) => measures.map((measure) => measure.worded(measure.of(some)));
  const byDay = Map.groupBy(rows, (row) => Date.parse(row.day));
  const last = Math.max(Math.floor(Date.now() / DAY) * DAY, ...byDay.keys());
  const dates = Array.from({ length: period }, (_, at) => last - (period - 1 - at) * DAY);

  function drawn([title, series]) {
    const values = series.map((measure) => ({
      name: measure.title,
      values: dates.map((date) => measure.of(byDay.get(date) ?? [])),
    }));
    const nothing = series.every((measure) => !measure.of(rows));
    const picture = nothing
      ? empty("chart", "None in this period")
      : chart(`${title} by day`, dates.map(shortDay), values, "line");
    return h("section.card.stack.tight", h("h2", `${title} by day`), picture);
  }
  const groups = [...Map.groupBy(rows, (row) => row.id).values()].sort((a, b) => measures[0].of(b) - measures[0].of(a));
  const groupRow = (some) => [nameCell(by, some[0]), ...figures(some)];
  const dayRows = [...byDay].sort(([a], [b]) => b - a).map(([date, some]) => [shortDay(date), ...figures(some)]);
  return [
    stats(figures(rows).map((figure, at) => [measures[at].title, figure, measures[at].more])),
    h(".grid.charts", Object.entries(charts).map(drawn)),
    await paged(`Usage by ${by}`, [by[0].toUpperCase() + by.slice(1), ...measures], bySlice(groups, groupRow)),
    h("details", h("summary", "The figures by day"), table("Usage by day", ["Day (UTC)", ...measures], dayRows)),
    by === "model" && muted("A turn that used several models counts for each."),
  ];
}

export async function usage({ query, me, admin }) {
  const results = h(".stack");
  const by = select(GROUPINGS, query.get("by"), { "aria-label": "Grouping" });
  const period = select(PERIODS, query.get("days") ?? "30", { "aria-label": "Period" });
  const render = (chosen) => report(chosen.by, Number(chosen.days));
  const [budget] = await Promise.all([admin && budgetCard(), loadFiltered(results, { by, days: period }, render)]);
  return { content: [budget, me.budget && ownBudgetCard(me.budget), h(".stack", h(".row.toolbar", by, period), results)] };
}
