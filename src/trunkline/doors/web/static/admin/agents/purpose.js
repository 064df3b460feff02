// What an agent is for, where no card says so: its model or tools, a description, and examples.

import { $ } from "../../js/dom.js";
import { choiceInput, linesInput, longInput, readAs, textInput } from "../inputs.js";
import { toolInputs } from "./tools.js";

const orNull = (input) => readAs(input, (text) => text.trim() || null);

function modelInput({ models, settings: { model } }) {
  if (!models.length) return textInput("Model", model, "The server lists none. Leave it blank if it needs no name.");
  const names = [...new Set([model, ...models])].filter(Boolean);
  const blank = models.length > 1 ? "Choose one" : "The one that it lists";
  const input = choiceInput("Model", [["", blank], ...names.map((name) => [name, name])], model);
  $("select", input.element).required = models.length > 1;
  return input;
}

export function purposeInputs(agent) {
  const { keys, settings } = agent;
  const about = "The assistant chooses agents by their descriptions.";
  return {
    ...(keys.includes("model") && { model: modelInput(agent) }),
    ...(keys.includes("tools") && toolInputs(agent)),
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
