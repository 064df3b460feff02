// What an admin sets for the whole tenant.

import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { confirmed } from "../js/overlays.js";
import { button, form, toast } from "../js/ui.js";
import { checkInput, codeInput, elements, listInput, longInput, mistake, readAs, saveChanges, textInput, values, watch } from "./inputs.js";
import { guardEdits, refresh } from "./navigation.js";
import { group, pretty } from "./parts.js";

function parsed(text) {
  try {
    return text.trim() ? JSON.parse(text) : null;
  } catch (error) {
    throw mistake(`An extension’s schema is not JSON: ${error.message}`);
  }
}

function extensionInput({ uri, schema }, remove) {
  const hint = "Leave it blank if the payload has the shape of DataContext.";
  const inputs = {
    uri: textInput("Extension URI", uri, "", { required: true }),
    schema: readAs(codeInput("JSON Schema of its payload", schema && pretty(schema), hint), parsed),
  };
  const removal = button("Remove extension", remove, { kind: "danger small" });
  return { element: h(".card.stack", elements(inputs), h(".row.end", removal)), read: () => values(inputs) };
}

export async function settings() {
  const tenant = await api.get("/api/tenant");
  const inputs = {
    instructions: longInput("Instructions", tenant.instructions, "They are added to the operator’s.", { rows: 8 }),
    inspect_content: checkInput(
      "Admins may read other users’ messages",
      tenant.inspect_content,
      "Each look is recorded in the audit log. Otherwise admins see only timings and outcomes.",
    ),
    extensions: listInput("extension", tenant.extensions, {}, extensionInput),
  };
  const changed = watch(inputs);

  async function save() {
    const changes = changed();
    const text = "Every admin will be able to read what any user asked and was answered, in past turns too.";
    if (changes.inspect_content && !(await confirmed("Let admins read messages?", text, "Allow"))) return;
    await saveChanges("/api/tenant", changes, tenant);
    toast("The settings are saved.");
    await refresh();
  }
  const groups = h(
    ".stack.loose",
    group("Assistant", "What it should know and how it should speak, for all your users.", inputs.instructions.element),
    group("Content policy", "What the turn inspector shows.", inputs.inspect_content.element),
    group(
      "Extensions",
      "A2A extensions whose payloads the hub asks for, checks, and shows as an answer’s sources.",
      inputs.extensions.list,
      inputs.extensions.footer,
    ),
  );
  return { content: guardEdits(h(".closing.pinned", form(groups, "Save settings", save))) };
}
