// Turns, tokens, cost and calls by day: the tenant's for an admin, and their own for anyone else.

import { api } from "../js/api.js";
import { chart } from "../js/chart.js";
import { h } from "../js/dom.js";
import { duration, number } from "../js/format.js";
import { empty, load, table } from "../js/ui.js";
import { budgetCard } from "./budget.js";
import { select } from "./inputs.js";
import { remember } from "./navigation.js";
import { listing, muted, stats } from "./parts.js";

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
const days = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", timeZone: "UTC" });

const sum = (key) => (rows) => rows.reduce((total, row) => total + (row[key] ?? 0), 0);
const count = (title, key) => ({ title, number: true, of: sum(key), worded: number });

/** What is measured, and which of it is drawn. A measure's `of` takes rows of the hub's report. */
function measuresOf(by, { rows, currency }) {
  if (by === "agent") {
    const [calls, failed] = [count("Calls", "calls"), count("Failed", "failed")];
    const mean = {
      title: "Mean time",
      number: true,
      of: (some) => sum("seconds")(some) / (calls.of(some) || 1),
      worded: duration,
    };
    return {
      measures: [calls, failed, mean],
      charts: [
        ["Calls", [calls]],
        ["Failed calls", [failed]],
      ],
    };
  }
  const [turns, input, output] = [
    count("Turns", "turns"),
    count("Tokens in", "input_tokens"),
    count("Tokens out", "output_tokens"),
  ];
  const money = (value) =>
    `${value.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: value < 1 ? 4 : 2 })} ${currency}`;
  const cost = rows.some((row) => row.cost !== null) ? [{ ...count("Cost", "cost"), worded: money }] : [];
  return {
    measures: [turns, input, output, ...cost],
    charts: [
      ["Turns", [turns]],
      ["Tokens", [input, output]],
    ],
  };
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
      : chart(`${title} by day`, dates.map(days.format), values, "line");
    return h("section.card.stack.tight", h("h2", `${title} by day`), picture);
  }
  const groups = [...Map.groupBy(rows, (row) => row.id).values()].sort((a, b) => measures[0].of(b) - measures[0].of(a));
  const groupRow = (some) => [h(".name.truncate", some[0].name || some[0].id || `No ${by}`), ...figures(some)];
  const dayRows = [...byDay].sort(([a], [b]) => b - a).map(([date, some]) => [days.format(date), ...figures(some)]);
  return [
    stats(figures(rows).map((figure, at) => [measures[at].title, figure])),
    h(".grid.charts", charts.map(drawn)),
    listing(`Usage by ${by}`, [by[0].toUpperCase() + by.slice(1), ...measures], groups.map(groupRow)),
    h("details", h("summary", "The figures by day"), table("Usage by day", ["Day (UTC)", ...measures], dayRows)),
    by === "model" && muted("A turn that used several models counts for each."),
  ];
}

export async function usage({ query, admin }) {
  const results = h(".stack");
  const show = () => load(results, () => report(by.value, Number(period.value)));
  function onchange() {
    remember({ by: by.value, days: period.value });
    show();
  }
  const by = select(GROUPINGS, query.get("by"), { "aria-label": "Grouping", onchange });
  const period = select(PERIODS, query.get("days") ?? "30", { "aria-label": "Period", onchange });
  const [budget] = await Promise.all([admin && budgetCard(), show()]);
  return { content: [budget, h(".stack", h(".row.toolbar", by, period), results)] };
}
