// Ratings by week and by agent, beside what the hub measured, and the rated turns with their comments.

import { api } from "../js/api.js";
import { chart } from "../js/chart.js";
import { h } from "../js/dom.js";
import { duration, number } from "../js/format.js";
import { empty } from "../js/ui.js";
import { caseButton } from "./cases.js";
import { select } from "./inputs.js";
import { turnPath } from "./navigation.js";
import { ACTIONS, byCursor, commentText, listing, loadFiltered, money, muted, paged, ratingBadge, section, shortDay, turnName, when } from "./parts.js";

const PERIODS = ["4", "8", "13", "26"].map((weeks) => [weeks, `Last ${weeks} weeks`]);
const RATINGS = [
  ["", "All ratings"],
  ["down", "Bad answers"],
  ["up", "Good answers"],
];
const EXPLANATION =
  "Each figure is of whole turns, and a turn counts for every agent that it called. " +
  "Unsourced turns had a figure that no agent gave. Weeks start on Monday, in UTC.";

function measuresOf({ weeks, currency }) {
  const measure = (title, key, worded = number) => ({ title, number: true, of: (row) => (row[key] === null ? "–" : worded(row[key])) });
  const isPriced = weeks.some((week) => week.cost !== null);
  return [
    measure("Turns", "turns"),
    measure("Good", "up"),
    measure("Bad", "down"),
    measure("Failed", "failed"),
    measure("Unsourced", "unsourced"),
    measure("Mean time", "mean_seconds", duration),
    ...(isPriced ? [measure("Cost", "cost", (value) => money(value, currency))] : []),
  ];
}

function agentCell({ id, name }) {
  if (!id) return h(".muted", "No agent");
  return h("a.name.truncate", { href: `/admin/feedback?agent=${encodeURIComponent(id)}` }, `@${name}`);
}

async function report({ weeks: period }) {
  const found = await api.get("/api/feedback/report", { weeks: period });
  const { weeks, agents } = found;
  if (!agents.length) return empty("chart", "Nothing was asked in this period");
  const measures = measuresOf(found);
  const figures = (row) => measures.map((measure) => measure.of(row));
  const label = ({ week }) => shortDay(Date.parse(week));
  const series = (name, key) => ({ name, values: weeks.map((week) => week[key]) });
  const drawn = (title, ...lines) => h("section.card.stack.tight", h("h2", title), chart(title, weeks.map(label), lines, "line"));
  const active = weeks.filter((week) => week.turns || week.up || week.down).reverse();
  return [
    h(
      ".grid.charts",
      drawn("Ratings by week", series("Good", "up"), series("Bad", "down")),
      drawn("Trouble by week", series("Failed", "failed"), series("Unsourced", "unsourced")),
    ),
    listing("By agent", ["Agent", ...measures], agents.map((agent) => [agentCell(agent), ...figures(agent)])),
    listing("By week", ["Week of", ...measures], active.map((week) => [label(week), ...figures(week)])),
    muted(EXPLANATION),
  ];
}

function row(item) {
  const turn = { id: item.turn_id, ...item };
  const agents = item.agents.map((name) => `@${name}`).join(", ") || "no agent";
  const about = h("p.muted.small", h("a", { href: turnPath(turn.id) }, turnName(turn)), ` · ${item.user} · ${agents}`);
  return [
    [item.comment && commentText(item.comment), about],
    ratingBadge(item.rating),
    h("span.muted", when(item.at)),
    item.content === "hidden" ? h("span.muted", "Not shared") : caseButton(turn, "small"),
  ];
}

function ratedTurns({ rating, agent }) {
  const read = byCursor("/api/feedback", { rating, agent, limit: 20 }, "feedback", row);
  const nothing = empty("thumb-up", "No ratings", h("p", "Users rate an answer with the thumbs under it."));
  return paged("Rated turns", ["Comment", "Rating", "When", ACTIONS], read, nothing);
}

export async function feedback({ query }) {
  const agents = (await api.get("/api/agents")).map(({ id, name }) => [id, `@${name}`]);
  if (query.get("agent") && !agents.some(([id]) => id === query.get("agent"))) agents.push([query.get("agent"), "A removed agent"]);
  const rating = select(RATINGS, query.get("rating"), { "aria-label": "Rating" });
  const agent = select([["", "All agents"], ...agents], query.get("agent"), { "aria-label": "Agent" });
  const weeks = select(PERIODS, query.get("weeks") ?? "8", { "aria-label": "Period" });
  const [list, sums] = [h(".stack"), h(".stack")];
  // The sums read every turn of the period, so the list does not wait for them.
  loadFiltered(sums, { weeks }, report);
  await loadFiltered(list, { rating, agent }, ratedTurns);
  return {
    content: [
      section("Rated turns", null, h(".row.wrap.toolbar", rating, agent), list),
      section("By agent and by week", null, h(".row.toolbar", weeks), sums),
    ],
  };
}
