// What an agent is for, where no card says so: its model or tools, a description, and examples.

import { $, h } from "../../js/dom.js";
import { folded } from "../../js/format.js";
import { checkInput, choiceInput, linesInput, longInput, readAs, searchBox, textInput } from "../inputs.js";

const orNull = (input) => readAs(input, (text) => text.trim() || null);

function modelInput({ models, settings: { model } }) {
  if (!models.length) return textInput("Model", model, "The server lists none. Leave it blank if it needs no name.");
  const names = [...new Set([model, ...models])].filter(Boolean);
  const blank = models.length > 1 ? "Choose one" : "The one that it lists";
  const input = choiceInput("Model", [["", blank], ...names.map((name) => [name, name])], model);
  $("select", input.element).required = models.length > 1;
  return input;
}

/** Reads as null while all tools are on offer, so that one that comes later is brought up for approval. */
function toolsInput({ tools, lacks, settings }) {
  const offersAll = settings.tools === null && !lacks;
  const rows = tools.map(({ name, description, read_only }) => {
    const hint = `${read_only ? "Only reads." : "Waits for approval."} ${description.slice(0, 200)}`;
    const input = checkInput(name, offersAll || Boolean(settings.tools?.includes(name)), hint);
    return { name, text: folded(`${name} ${description}`), ...input };
  });
  const search = searchBox("Search tools", "", ({ target }) => {
    const words = folded(target.value).split(/\s+/);
    for (const row of rows) row.element.hidden = !words.every((word) => row.text.includes(word));
  });
  const list = h(".stack.tight.choices", { role: "group", "aria-label": "Tools" }, rows.map((row) => row.element));
  function read() {
    const chosen = rows.filter((row) => row.read()).map((row) => row.name);
    return offersAll && chosen.length === rows.length ? null : chosen;
  }
  return { element: h(".stack.tight", search, list), read };
}

export function purposeInputs(agent) {
  const { keys, settings } = agent;
  const about = "The assistant chooses agents by their descriptions.";
  return {
    ...(keys.includes("model") && { model: modelInput(agent) }),
    ...(keys.includes("tools") && { tools: toolsInput(agent) }),
    ...(keys.includes("instructions") && {
      instructions: orNull(longInput("Instructions", settings.instructions, "For the hub’s model, which uses the tools.")),
    }),
    ...(!agent.has_card && {
      description: orNull(longInput("Description", settings.description, about, { placeholder: agent.description })),
    }),
    examples: linesInput("Examples", settings.examples, "Questions that should go to it, one on each line."),
  };
}

/** Fills in the fields that are still blank. */
export function applyDraft({ description, examples }, draft) {
  $("textarea", description.element).value ||= draft?.description ?? "";
  $("textarea", examples.element).value ||= draft?.examples.join("\n") ?? "";
}
