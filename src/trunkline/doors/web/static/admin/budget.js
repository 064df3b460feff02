// The tenant's monthly budget of tokens.

import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { dateTime, number } from "../js/format.js";
import { confirmed, dialog } from "../js/overlays.js";
import { badge, button, form, toast } from "../js/ui.js";
import { numberInput } from "./inputs.js";
import { refresh } from "./navigation.js";
import { meter, muted } from "./parts.js";

function change({ own, ceiling, used }) {
  const hint = ceiling ? `Blank goes by the operator’s limit, ${number(ceiling)}.` : "Blank sets no limit.";
  const input = numberInput("Tokens a month", own, hint, { step: 1, max: ceiling, autofocus: true });
  const element = dialog(
    "Monthly budget",
    form(input.element, "Save", async () => {
      const tokens = input.read();
      const text = `${number(used)} tokens are used already, so nobody could ask anything more this month.`;
      if (tokens !== null && tokens <= used && !(await confirmed("Stop new questions?", text, "Set the budget")))
        return;
      await api.put("/api/budget", { tokens });
      element.close();
      toast("The budget is saved.");
      await refresh();
    }),
  );
}

export async function budgetCard() {
  const budget = await api.get("/api/budget");
  const { used, limit } = budget;
  const share = limit === 0 ? 1 : used / (limit ?? Infinity);
  const rates = Object.entries(budget.turns_per_minute)
    .filter(([, most]) => most)
    .map(([whose, most]) => `${number(most)} for each ${whose}`);
  return h(
    "section.card.stack.tight.budget",
    h(
      ".row",
      h("h2.grow", "Monthly budget"),
      share >= 1 && badge("Used up", "bad"),
      button("Change budget", () => change(budget), { kind: "small" }),
    ),
    h(
      "p",
      limit === null
        ? `${number(used)} tokens used, with no limit.`
        : `${number(used)} of ${number(limit)} tokens used.`,
    ),
    limit !== null && meter(share, share >= 1 ? "bad" : share >= 0.8 ? "warn" : "accent"),
    muted(
      `It starts again on ${dateTime(budget.resets)}.`,
      rates.length > 0 && ` Turns a minute are limited to ${rates.join(", ")}.`,
    ),
  );
}
