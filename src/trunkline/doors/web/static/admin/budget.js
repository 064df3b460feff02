import { api, request } from "../js/api.js";
import { h } from "../js/dom.js";
import { dateTime, number } from "../js/format.js";
import { confirmed, formDialog } from "../js/overlays.js";
import { badge, button, toast } from "../js/ui.js";
import { mistake, numberInput, reread } from "./inputs.js";
import { refresh } from "./navigation.js";
import { bySlice, meter, muted, paged } from "./parts.js";

function change({ own, ceiling, used }) {
  const hint = ceiling ? `Blank goes by the operator’s limit, ${number(ceiling)}.` : "Blank sets no limit.";
  const input = numberInput("Tokens a month", own, hint, { step: 1, max: ceiling, autofocus: true });
  formDialog("Monthly budget", input.element, "Save", async (_, close) => {
    const tokens = input.read();
    const text = `${number(used)} tokens are used already, so nobody could ask anything more this month.`;
    if (tokens !== null && tokens <= used && !(await confirmed("Stop new questions?", text, "Set the budget"))) return;
    const { stale, headers } = await reread("/api/budget", { own }, ["own"]);
    if (stale) throw mistake("Nothing was saved, because the budget was changed elsewhere in the meantime. Reload the page.");
    await request("PUT", "/api/budget", { tokens }, { headers });
    close();
    toast("The budget is saved.");
    await refresh();
  });
}

const toneOf = (share) => (share >= 1 ? "bad" : share >= 0.8 ? "warn" : "accent");

async function userBudgets({ user_limit: limit, users }) {
  const row = ({ id, email, used }) => [
    h(".name.truncate", email || id),
    number(used),
    badge(used >= limit ? "Used up" : `${Math.floor((100 * used) / limit)}% used`, toneOf(used / limit)),
  ];
  const columns = ["User", { title: "Tokens", number: true }, "Budget"];
  return [
    h("p", `Each user may use ${number(limit)} tokens.`, !users.length && " Nobody is near that."),
    users.length > 0 && (await paged("Users near the end of their budget", columns, bySlice(users, row))),
  ];
}

export function ownBudgetCard({ used, limit, resets }) {
  return h(
    "section.card.stack.tight.budget",
    h("h2", "Your monthly budget"),
    h("p", `${number(used)} of ${number(limit)} tokens used.`),
    meter(used / limit, toneOf(used / limit)),
    muted(`It starts again on ${dateTime(resets)}.`),
  );
}

export async function budgetCard() {
  const budget = await api.get("/api/budget");
  const { used, limit } = budget;
  const share = limit === 0 ? 1 : used / (limit ?? Infinity);
  const rates = Object.entries(budget.turns_per_minute)
    .filter(([, most]) => most)
    .map(([whose, most]) => `${number(most)} for each ${whose}`);
  const usedUp = share >= 1;
  const edit = button("Change budget", () => change(budget), { kind: "small" });
  const spent = limit === null ? "tokens used, with no limit." : `of ${number(limit)} tokens used.`;
  const pace = rates.length > 0 && ` Turns a minute are limited to ${rates.join(", ")}.`;
  return h(
    "section.card.stack.tight.budget",
    h(".row", h("h2.grow", "Monthly budget"), usedUp && badge("Used up", "bad"), edit),
    h("p", `${number(used)} ${spent}`),
    limit !== null && meter(share, toneOf(share)),
    muted(`It starts again on ${dateTime(budget.resets)}.`, pace),
    budget.user_limit && (await userBudgets(budget)),
  );
}
