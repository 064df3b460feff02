// Who did what, newest first.

import { h } from "../js/dom.js";
import { dateTime, duration } from "../js/format.js";
import { dialog } from "../js/overlays.js";
import { button, empty, facts } from "../js/ui.js";
import { select } from "./inputs.js";
import { refresh, turnPath } from "./navigation.js";
import { ACTIONS, byCursor, loadFiltered, outcomeOf, paged, pretty, verbatim } from "./parts.js";

const KINDS = [
  ["all", "Everything"],
  ["changes", "Changes and sign-ins"],
  ["delegations", "Calls to agents"],
];
const COLUMNS = ["What", "Who", "When", ACTIONS];
const DEEDS = {
  "account.linked": "Linked an account to",
  "agent.added": "Added the agent",
  "agent.approved": "Approved the changed card of",
  "agent.called": "Called the agent",
  "agent.edited": "Changed the agent",
  "agent.refreshed": "Refreshed the card of",
  "agent.removed": "Removed the agent",
  "agent.tested": "Tested the agent",
  "approval.approved": "Approved the request",
  "approval.declined": "Declined the request",
  "approval.failed": "Approved, but it did not reach its agent and waits again:",
  "approval.refused": "Approved, but the tool refused the request",
  "approval.unknown": "Approved, with an unknown outcome, the request",
  "approval.withdrawn": "Withdrew the request",
  "budget.set": "Set the budget of the tenant",
  "group.added": "Added the group",
  "group.changed": "Changed the group",
  "group.removed": "Removed the group",
  "key.created": "Created the key",
  "key.revoked": "Revoked the key",
  "password.set": "Set the password of",
  "session.closed": "Signed out as",
  "session.opened": "Signed in as",
  "session.refused": "Failed to sign in as",
  "tenant.extensions": "Changed the extensions of the tenant",
  "tenant.inspect_content": "Changed the content policy of the tenant",
  "tenant.instructions": "Changed the instructions of the tenant",
  "turn.read": "Read the messages of the turn",
  "user.added": "Added the user",
  "user.changed": "Changed the user",
  "user.erased": "Had an agent erase the data of",
  "user.invited": "Made a password link for",
  "user.joined": "Joined as",
  "user.not_erased": "Could not have an agent erase the data of",
  "user.removed": "Removed the user",
};

const NOTHING = ['""', "null", "[]", "{}"];

function gist({ action, details }) {
  if (action === "agent.called") return `${outcomeOf(details.outcome)[0]} · ${duration(details.seconds)}`;
  if (action === "agent.edited") return details.changed.join(", ");
  const matters = ([key, value]) => !/(^|_)id$/.test(key) && !NOTHING.includes(JSON.stringify(value));
  const worded = ([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  return Object.entries(details).filter(matters).map(worded).join(" · ").slice(0, 300);
}

function showEntry({ at, actor, action, subject, details }) {
  const about = facts([
    ["When", new Date(at * 1000).toISOString()],
    ["Who", actor],
    ["Action", h("code", action)],
    ["Subject", subject],
  ]);
  dialog("Audit entry", [about, Object.keys(details).length > 0 && verbatim("Details", pretty(details))], "wide");
}

function row(entry) {
  const turn = entry.action === "turn.read" ? entry.subject : entry.details.turn_id;
  const name = entry.subject.replace(/^[0-9a-f]{24}(?=[0-9a-f]{8}$)/, "…");
  const subject = turn ? h("a.name", { href: turnPath(turn) }, name) : h("span.name", name);
  return [
    [h(".truncate", `${DEEDS[entry.action] ?? entry.action} `, subject), h(".muted.small.truncate", gist(entry))],
    h(".truncate.capped", entry.actor),
    h("span.muted", dateTime(entry.at)),
    button("Show the whole entry", () => showEntry(entry), { kind: "quiet small square", icon: "info" }),
  ];
}

export async function auditLog({ query }) {
  const results = h("");
  const kind = select(KINDS, query.get("kind"), { "aria-label": "Show" });
  const nothing = empty("shield", "Nothing is recorded yet");
  await loadFiltered(results, { kind }, (filters) => paged("Audit log", COLUMNS, byCursor("/api/audit", filters, "entries", row), nothing));
  const about = h("p.muted.lead.grow", "Sign-ins, changes, decisions and calls to agents.");
  return {
    actions: button("Refresh", refresh, { icon: "retry" }),
    content: h(".stack", h(".row.wrap.toolbar", about, kind), results),
  };
}
