// Adding an agent: find out what it is, set it up, test it, save it.

import { api } from "../../js/api.js";
import { $, fill, h } from "../../js/dom.js";
import { button, form, toast } from "../../js/ui.js";
import { elements, mistake, textInput, values } from "../inputs.js";
import { agentPath, go, guardEdits } from "../navigation.js";
import { backLink, group } from "../parts.js";
import { skillsSection, summary } from "./card.js";
import { accessInputs, connectionInputs, sharedSecretInput, withUsableSecret } from "./entry.js";
import { applyDraft, purposeInputs } from "./purpose.js";
import { ABOUT_TESTS, trial } from "./trial.js";

const ABOUT_PURPOSE = "It has no card to say so. Check any draft: the hub’s model knows little more than names.";

const given = (inputs) => Object.fromEntries(Object.entries(values(inputs)).filter(([, value]) => value !== null));

function setUp(agent, url, connection) {
  if (agent.credentials.length) connection.auth.suggest(agent.credentials[0]);
  $("input", connection.name.element).placeholder = agent.name;
  const reaching = { ...connection, ...(agent.dialect === "plain" && { secret: sharedSecretInput() }) };
  connection.endpoint.element.hidden = !agent.keys.includes("endpoint");
  const access = accessInputs(agent, true);
  const purpose = agent.has_card ? {} : purposeInputs(agent);
  if (agent.draft) applyDraft(purpose, agent.draft);
  const drafting = agent.lacks && h(".row", button("Draft the description", draft, { kind: "small" }));
  const settings = h(
    "form.stack.loose",
    { onsubmit: (event) => event.preventDefault() },
    !agent.has_card && group("What it does", ABOUT_PURPOSE, elements(purpose), drafting),
    group("Connection", "Credentials are stored encrypted, and sent only to this agent.", elements(reaching)),
    group("Access", "Who may ask it, and what it learns about them.", elements(access)),
  );

  function entry() {
    if (!settings.reportValidity()) throw mistake("A field above is missing or not right.");
    return withUsableSecret({ url, ...given({ ...purpose, ...reaching, ...access }) });
  }
  async function draft() {
    const previewed = await api.post("/api/agents/preview", { ...entry(), description: null });
    if (!previewed.draft) throw mistake(previewed.lacks ?? "The hub has no model that could draft it.");
    applyDraft(purpose, previewed.draft);
  }
  async function save() {
    const saved = await api.post("/api/agents", entry());
    toast(`@${saved.name} is added, and can be asked now.`);
    await go(agentPath(saved.name));
  }
  const send = (message) => api.post("/api/agents/test", { entry: entry(), message });
  return [
    summary(agent),
    agent.has_card && skillsSection(agent),
    guardEdits(settings),
    group("Test", ABOUT_TESTS, trial(send)),
    h(".closing", form([], "Save the agent", save, h("a.button", { href: "/admin/agents" }, "Cancel"))),
  ];
}

export function addAgent() {
  const hint = "The hub finds out what is there: an A2A agent, an OpenAI-compatible bot, an MCP server or a REST API. Nothing is saved yet.";
  const url = textInput("Agent URL", "", hint, {
    type: "url",
    required: true,
    autofocus: true,
    placeholder: "https://agents.example.com/orders",
  });
  const options = h("details");
  const found = h(".stack.loose.optional");
  let connection;

  /** Also when the URL is edited after a card was read, so that credentials for one agent never go to another. */
  function start() {
    connection = connectionInputs({}, true);
    fill(options, h("summary", "Credentials, name and endpoint"), h(".stack", elements(connection)));
    options.hidden = false;
    fill(found);
  }
  async function read() {
    const asked = url.read();
    const agent = await api.post("/api/agents/preview", { url: asked, ...given(connection) });
    if (asked !== url.read()) return;
    options.hidden = true;
    fill(found, setUp(agent, asked, connection));
  }
  url.element.addEventListener("input", () => options.hidden && start());
  start();
  const address = form([url.element, options], "Look it up", read);
  address.classList.add("inline");
  return { content: [h(".stack", backLink("/admin/agents", "Agents"), address), found] };
}
