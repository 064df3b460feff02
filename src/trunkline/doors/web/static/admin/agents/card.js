// What an agent's card says, and how the agent is doing.

import { h } from "../../js/dom.js";
import { plural } from "../../js/format.js";
import { facts, note } from "../../js/ui.js";
import { chips, muted, section } from "../parts.js";

const SKILLS_SHOWN = 6;
const SCHEMES = {
  api_key: "API key",
  bearer: "Bearer token",
  basic: "User name and password",
  oauth2: "OAuth 2",
  oidc: "OpenID Connect",
  mtls: "Client certificate",
};

/** [label, tone], of what matters most. */
export function statusOf(agent) {
  if (agent.status === "disabled") return ["Disabled", ""];
  if (agent.pending) return ["Awaits approval", "warn"];
  if (agent.status === "unavailable") return ["Unavailable", "bad"];
  if (agent.breaker.open) return ["Breaker open", "bad"];
  if (agent.failing) return ["Failing", "bad"];
  if (agent.problem) return ["Card not refreshed", "warn"];
  return ["Ready", "good"];
}

function scheme({ type, name, location, token_url, authorization_url, discovery_url, scopes }) {
  const where = type === "api_key" && name ? ` in the ${location} ${name}` : "";
  const more = { Tokens: token_url, "Sign-in": authorization_url, Discovery: discovery_url, Scopes: scopes.join(", ") };
  const lines = Object.entries(more).map(([label, value]) => value && muted(`${label}: ${value}`));
  return h("", `${SCHEMES[type] ?? "A scheme that the hub does not know"}${where}`, lines);
}

/** The facts whose change needs approval. */
export const destination = ({ endpoint, credentials }) => [
  ["Endpoint", endpoint && h("code", endpoint)],
  ["Credentials it needs", credentials.length ? credentials.map(scheme) : "None declared"],
];

export const connection = (agent) => [
  ["Found", agent.found],
  ["Model", agent.model],
  ["Protocol", agent.dialect && `${agent.dialect}${agent.streaming ? ", streaming" : ""}`],
  ...(agent.endpoint ? destination(agent) : []),
  agent.has_card && agent.extensions.length && [
    "Extensions",
    agent.extensions.map((each) => h("", h("code", each.uri), each.required && " (required)")),
  ],
];

export const warnings = (agent) => agent.warnings.map((warning) => note("warn", warning));

export const heading = (agent, ...badges) =>
  h(
    ".stack.tight",
    h(".row.wrap", h("h2.title", agent.title), h("span.handle", `@${agent.name}`), badges),
    agent.description && h("p.muted.lead", agent.description),
  );

export const summary = (agent) => h(".card.stack", heading(agent), facts(connection(agent)), warnings(agent));

const quotes = (texts) => texts.length > 0 && h("ul.quotes", texts.map((text) => h("li", text)));

function skill({ name, description, examples, tags }) {
  const head = h(".row.wrap", h("h3", name), chips(tags));
  return h("li.stack.tight", head, description && h("p.muted", description), quotes(examples));
}

export function skillsSection({ skills }) {
  if (!skills.length) return section("Skills", "The card lists none, so questions are matched to its description.");
  const list = (some) => h("ul.rows.card", some.map(skill));
  const rest = skills.slice(SKILLS_SHOWN);
  const folded = rest.length > 0 && h("details", h("summary", plural(rest.length, "more skill")), list(rest));
  return section("Skills", "", list(skills.slice(0, SKILLS_SHOWN)), folded);
}
