// Adding and removing an agent's examples, after a look at what that would reroute.

import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { plural } from "../js/format.js";
import { dialog } from "../js/overlays.js";
import { button, note, toast } from "../js/ui.js";
import { listing, muted } from "./parts.js";

const ONLY_OWN = "The content policy keeps other users’ questions out of this.";
const WHY_NOT = "An example takes no question from another agent’s card, and brings none to an agent that must be named.";

const addressOf = ({ id }) => `/api/agents/${encodeURIComponent(id)}/examples`;
const named = (agents) => agents.map((name) => `@${name}`).join(", ") || "no agent";

function routes(label, found) {
  const row = ({ question, before, after }) => [h(".prose", question), `${named(before)} → ${named(after)}`];
  return listing(label, [label, "Now, and afterwards"], found.map(row));
}

function consequences({ changed, examples, recent }, agent, { add }) {
  const inVain = changed.some(({ question, after }) => add.includes(question) && !after.includes(agent.name));
  const moved = examples.rerouted.length + recent.rerouted.length;
  const tried = `Local matching tried ${plural(examples.tried, "example")} of other agents and ${plural(recent.tried, "recent question")}.`;
  return [
    routes("Example", changed),
    inVain && note("warn", `This would not send it to @${agent.name}. ${WHY_NOT}`),
    moved ? note("warn", `${plural(moved, "other question")} would be rerouted.`) : note("good", "No other question would be rerouted."),
    examples.rerouted.length > 0 && routes("Another agent’s example", examples.rerouted),
    recent.rerouted.length > 0 && routes("Recent question", recent.rerouted),
    muted(tried, recent.only_own && ` ${ONLY_OWN}`),
  ];
}

/** Whether the admin still wants `change`, which is {add, remove}, having seen its consequences. */
export async function reviewed(agent, change, label) {
  const preview = await api.post(`${addressOf(agent)}/preview`, change);
  const agree = button(label, () => element.close("yes"), { kind: "primary" });
  const buttons = h(".row.end", button("Cancel", () => element.close()), agree);
  const element = dialog(`Examples of @${agent.name}`, [consequences(preview, agent, change), buttons], "wide");
  await new Promise((resolve) => element.addEventListener("close", resolve));
  return element.returnValue === "yes";
}

/** Gives a function that undoes the change, or nothing if the admin cancels. */
export async function changeExamples(agent, { add = [], remove = [] }) {
  if (!(await reviewed(agent, { add, remove }, add.length ? "Add example" : "Remove example"))) return;
  const { editable_examples: before } = await api.get(`/api/agents/${encodeURIComponent(agent.id)}`);
  await api.patch(addressOf(agent), { add, remove });
  return async () => {
    await api.patch(addressOf(agent), { add: remove, remove: add.filter((example) => !before.includes(example)) });
    toast("The change is undone.");
  };
}
