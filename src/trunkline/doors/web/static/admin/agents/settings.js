import { h } from "../../js/dom.js";
import { confirmed } from "../../js/overlays.js";
import { button, form, toast } from "../../js/ui.js";
import { reviewed } from "../examples.js";
import { checkInput, choiceInput, elements, numberInput, removeAsShown, saveChanges, textInput, watch } from "../inputs.js";
import { agentPath, go, guardEdits } from "../navigation.js";
import { group } from "../parts.js";
import { accessInputs, connectionInputs, sharedSecretInput, withUsableSecret } from "./entry.js";
import { purposeInputs } from "./purpose.js";

const VERSIONS = [
  ["", "As the card says"],
  ["1.0", "Only 1.0"],
  ["0.3", "Only 0.3"],
];

export function agentSettings(agent, address, admin) {
  const { settings } = agent;
  const reaching = {
    url: textInput("Agent URL", settings.url, "", { type: "url", required: true }),
    ...connectionInputs(settings, admin),
    ...(agent.dialect === "plain" && { secret: sharedSecretInput() }),
  };
  const access = {
    enabled: checkInput("Enabled", settings.enabled, "Otherwise nobody can ask it."),
    ...accessInputs(agent, admin),
  };
  reaching.endpoint.element.hidden = !agent.keys.includes("endpoint");
  const purpose = purposeInputs(agent);
  const slow = checkInput(
    "Its tasks take hours",
    settings.slow,
    "They go on in the background, and the answer comes to the thread.",
  );
  const limits = {
    timeout: numberInput("Seconds for a whole task", settings.timeout, "", { placeholder: "The hub’s default" }),
    connect_timeout: numberInput("Seconds to connect", settings.connect_timeout, "", { required: true }),
    idle_timeout: numberInput("Seconds of silence", settings.idle_timeout, "", { required: true }),
    concurrency: numberInput("Calls at once", settings.concurrency, "", { required: true, min: 1, step: 1 }),
  };
  const aboutTemplate = "For an agent that wants its own form, such as ADK/{app}/{user}/{session}.";
  const protocol = {
    version: choiceInput("A2A version", VERSIONS, settings.version),
    context_id: textInput("Context id template", settings.context_id, aboutTemplate),
  };
  const changed = watch({ ...reaching, ...access, ...purpose, slow, ...limits, ...protocol });

  async function save() {
    const changes = changed();
    // With a secret and no `share`, a plain agent would be told everything.
    if (changes.secret) changes.share = access.share.read();
    if (admin && changes.examples) {
      const add = changes.examples.filter((example) => !settings.examples.includes(example));
      const remove = settings.examples.filter((example) => !changes.examples.includes(example));
      if (add.length + remove.length && !(await reviewed(agent, { add, remove }, "Save"))) return;
    }
    const saved = await saveChanges(address, withUsableSecret(changes), agent);
    toast("The settings are saved.");
    await go(agentPath(saved.name));
  }
  async function remove() {
    const text =
      "Its settings, its credentials and the accounts that users linked to it are deleted. Threads keep its answers.";
    if (!(await confirmed(`Remove @${agent.name}?`, text, "Remove"))) return;
    await removeAsShown(address, agent);
    toast(`@${agent.name} is removed.`);
    await go("/admin/agents");
  }
  const groups = h(
    ".stack.loose",
    group("Connection", "If it moves to another origin, enter its credentials again.", elements(reaching)),
    group(
      "Access",
      `Who may ask it, and what it learns about them.${admin ? "" : " Only an admin can widen this."}`,
      elements(access),
    ),
    group("Routing", agent.has_card ? "Besides what its card says." : "What it does.", elements(purpose)),
    group("Limits", "How long the hub waits, and how much it sends.", slow.element, h(".grid", elements(limits))),
    agent.keys.includes("version") && group("Protocol", "Most agents need neither.", elements(protocol)),
  );
  const removal = button("Remove agent", remove, { kind: "danger apart", icon: "trash" });
  return guardEdits(h(".closing.pinned", form(groups, "Save settings", save, removal)));
}
