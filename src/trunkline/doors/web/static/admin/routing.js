// Which agents a question matches and why, and which agents are hard to tell apart.

import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { formDialog } from "../js/overlays.js";
import { badge, button, empty, field, form, load, note } from "../js/ui.js";
import { changeExamples } from "./examples.js";
import { choiceInput } from "./inputs.js";
import { agentPath } from "./navigation.js";
import { ACTIONS, listing, meter, muted, section } from "./parts.js";
import { roleInput } from "./roles.js";

const ABOUT_TRYING = "See where it would go, and why. No agent or language model is called.";
const ABOUT_OVERLAPS = "Questions for one of these may reach the other. Sharpen their descriptions, or add examples.";
const DECIDERS = {
  matching: "Local matching decides, since no language model is in use.",
  shortcut: "Local matching is nearly certain, so the model’s routing call is skipped.",
  model: "This is local matching’s guess. The language model has the last word.",
  mention: "The question names its agent.",
};

const agentLink = (name) => h("a.name", { href: agentPath(name) }, `@${name}`);
const score = (value, tone) => h(".row", meter(value, tone), value.toFixed(2));

/** For a skill with no examples, the hub gives its name and description. An added example is its own skill. */
function why({ skill, example }) {
  if (example === skill) return `Added: “${example}”`;
  return example.startsWith(`${skill}: `) ? example : `${skill}: “${example}”`;
}

function decision({ chosen, decided_by, mode }) {
  const sent = chosen.map(({ agent, text }) =>
    h("p", "Goes to ", agentLink(agent), chosen.length > 1 && `: “${text}”`),
  );
  const how = `${DECIDERS[decided_by]}${mode === "lexical" ? " Matching is by words alone, not by meaning." : ""}`;
  return note(chosen.length ? "good" : "warn", [
    chosen.length ? sent : h("p", "No agent fits this question."),
    muted(how),
  ]);
}

/** For an agent that is not among the best matches. */
async function addToAnother(message, change) {
  const agents = await api.get("/api/agents");
  const choice = choiceInput("Agent", agents.map(({ id, name }) => [id, `@${name}`]));
  formDialog("Add an example", [h("pre", message), choice.element], "Continue", async (_, close) => {
    await change(agents.find(({ id }) => id === choice.read()), { add: [message] });
    close();
  });
}

function ranking({ ranked, chosen }, message, change) {
  function row(match) {
    const isChosen = chosen.some(({ agent }) => agent === match.agent);
    const agent = { id: match.id, name: match.agent };
    const add = button("Add as example", () => change(agent, { add: [message] }), { kind: "small", icon: "plus" });
    const remove = button("Remove example", () => change(agent, { remove: [match.removable] }), { kind: "small" });
    const badges = [isChosen && badge("Chosen", "good"), !match.auto_route && badge("By name only")];
    const reason = match.score > 0 ? h("p.muted.small.prose", why(match)) : muted("Nothing on its card is like the question.");
    return [
      [h(".row.wrap", agentLink(match.agent), badges), reason],
      score(match.score, isChosen ? "accent" : ""),
      h(".row.end", match.score > 0 && match.removable && remove, match.example !== message && add),
    ];
  }
  if (!ranked.length) return empty("agent", "No agent can be asked", "Add one, or try another role.");
  const another = button("Add as an example of another agent", () => addToAnother(message, change), {
    kind: "quiet small",
  });
  return [
    listing("Matches", ["Agent, and its closest example", "Score", ACTIONS], ranked.map(row)),
    h(".row.end", another),
  ];
}

async function overlaps() {
  const pairs = await api.get("/api/routing/overlaps");
  if (!pairs.length) return note("good", "No two cards are much alike.");
  const row = (pair) => [
    [
      h(".row.wrap", agentLink(pair.first), "and", agentLink(pair.second)),
      h("p.muted.small.prose", `“${pair.first_skill}” and “${pair.second_skill}”`),
    ],
    score(pair.score, "warn"),
  ];
  return listing("Overlapping cards", ["Agents, and their closest skills", "Likeness"], pairs.map(row));
}

export function routing() {
  const results = h(".stack.optional", { "aria-live": "polite" });
  const alike = h("");
  function explain(asked, lastChange) {
    async function change(agent, examples) {
      const undo = await changeExamples(agent, examples);
      if (!undo) return;
      const text = examples.add ? `It is now an example of @${agent.name}.` : `The example is removed from @${agent.name}.`;
      await explain(asked, note("accent", text, button("Undo", () => undo().then(() => explain(asked)), { kind: "small" })));
    }
    return load(results, async () => {
      const found = await api.post("/api/routing/explain", asked);
      return [lastChange, decision(found), ranking(found, asked.message, change)];
    });
  }
  const inputs = h(
    ".question",
    field("Question", {
      name: "message",
      required: true,
      autofocus: true,
      autocomplete: "off",
      placeholder: "Type it as a user would",
    }),
    roleInput("As the role", "", "", { name: "role", placeholder: "admin" }).element,
  );
  const question = form(inputs, "Match", ({ message, role }) =>
    explain({ message: message.trim(), role: role.trim() || undefined }),
  );
  question.classList.add("inline");
  load(alike, overlaps);
  return {
    content: [
      section("Try a question", ABOUT_TRYING, question, results),
      section("Overlapping cards", ABOUT_OVERLAPS, alike),
    ],
  };
}
