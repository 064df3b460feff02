// Who did what, newest first.

import { withQuery } from "../js/api.js";
import { h } from "../js/dom.js";
import { dateTime, duration } from "../js/format.js";
import { dialog } from "../js/overlays.js";
import { button, empty, facts, field, table } from "../js/ui.js";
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
  "account.unlinked": "Unlinked their account from",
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
  "case.changed": "Changed the case of the turn",
  "case.created": "Made a case of the turn",
  "case.deleted": "Deleted the case of the turn",
  "channel.closed": "Closed the channel",
  "channel.opened": "Opened the channel",
  "group.added": "Added the group",
  "group.changed": "Changed the group",
  "group.removed": "Removed the group",
  "key.created": "Created the key",
  "key.revoked": "Revoked the key",
  "delivery.discarded": "Discarded the failed delivery",
  "delivery.retried": "Retried the failed delivery",
  "password.forgotten": "Was sent a reset link, on request for",
  "messaging.linked": "Linked a person in Slack or Teams to",
  "messaging.unlinked": "Unlinked a person in Slack or Teams from",
  "password.set": "Set the password of",
  "session.closed": "Signed out as",
  "session.opened": "Signed in as",
  "session.refused": "Failed to sign in as",
  "tenant.extensions": "Changed the extensions of the tenant",
  "tenant.inspect_content": "Changed the content policy of the tenant",
  "tenant.instructions": "Changed the instructions of the tenant",
  "turn.read": "Read the messages of the turn",
  "turn.shared": "Let admins read the turn",
  "turn.unshared": "Withdrew consent to reading the turn",
  "user.added": "Added the user",
  "user.changed": "Changed the user",
  "user.erased": "Had an agent erase the data of",
  "user.invited": "Made a password link for",
  "user.joined": "Joined as",
  "user.linked": "Linked single sign-on to",
  "user.not_erased": "Could not have an agent erase the data of",
  "user.removed": "Removed the user",
  "user.unlinked": "Unlinked single sign-on from",
};

const NOTHING = ['""', "null", "[]", "{}"];

function valueText(value) {
  if (NOTHING.includes(JSON.stringify(value))) return "(none)";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** Each is [name, old value, new value], as text. */
function differences({ action, details }) {
  const kept = Object.keys(details).filter((key) => `previous_${key}` in details);
  const found = kept.map((key) => [key, details[`previous_${key}`], details[key]]);
  if ("from" in details) found.push([action.split(".")[1], details.from, details.to]);
  return found.map((texts) => texts.map(valueText)).filter(([, before, after]) => before !== after);
}

function gist(entry) {
  const { action, details, key } = entry;
  if (action === "agent.called") return [outcomeOf(details.outcome)[0], duration(details.seconds), key].filter(Boolean).join(" · ");
  const changes = new Map(differences(entry).map(([name, before, after]) => [name, `${name}: ${before} → ${after}`]));
  const names = action === "agent.edited" ? details.changed : [...changes.keys()];
  if (names.length) return names.map((name) => changes.get(name) ?? name).join(" · ").slice(0, 300);
  if (key) return "";
  const matters = ([key, value]) => !/(^|_)id$/.test(key) && !NOTHING.includes(JSON.stringify(value));
  const worded = ([key, value]) => `${key}: ${valueText(value)}`;
  return Object.entries(details).filter(matters).map(worded).join(" · ").slice(0, 300);
}

function showEntry(entry) {
  const { at, actor, action, subject, key, details } = entry;
  const changes = differences(entry).map((texts) => texts.map((text) => h(".prose", text)));
  const compared = changes.length > 0 && table("Changes", ["Field", "Old value", "New value"], changes);
  const about = facts([
    ["When", new Date(at * 1000).toISOString()],
    ["Who", actor],
    ["Action", h("code", action)],
    ["Subject", subject],
    ["Key", key],
  ]);
  dialog("Audit entry", [about, compared, Object.keys(details).length > 0 && verbatim("Details", pretty(details))], "wide");
}

function row(entry) {
  const turn = /^(turn|case)\./.test(entry.action) ? entry.subject : entry.details.turn_id;
  const name = (entry.action.startsWith("key.") && entry.key) || entry.subject.replace(/^[0-9a-f]{24}(?=[0-9a-f]{8}$)/, "…");
  const subject = turn ? h("a.name", { href: turnPath(turn) }, name) : h("span.name", name);
  return [
    [h(".truncate", `${DEEDS[entry.action] ?? entry.action} `, subject), h(".muted.small.truncate", gist(entry))],
    h(".truncate.capped", entry.actor),
    h("span.muted", dateTime(entry.at)),
    button("Show the whole entry", () => showEntry(entry), { kind: "quiet small square", icon: "info" }),
  ];
}

/** The log shows local times, so its days are local too. */
function startOf(day, daysLater = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return date.toJSON();
}

export async function auditLog({ query, me }) {
  const results = h("");
  const input = (name, attributes) => h("input", { value: query.get(name), ...attributes });
  const actions = Object.keys(DEEDS).map((action) => [action, action]);
  const controls = {
    person: input("person", { type: "search", maxlength: 254, placeholder: "Part of an address" }),
    action: select([["", "Any"], ...actions], query.get("action")),
    from: input("from", { type: "date", max: "9998-12-31" }),
    to: input("to", { type: "date", max: "9998-12-31" }),
    kind: select(KINDS, query.get("kind")),
  };
  const labels = { person: "Person", action: "Action", from: "From", to: "To", kind: "Show" };
  const download = h("a.button", { download: "" }, "Export as CSV");
  await loadFiltered(results, controls, ({ from, to, ...rest }) => {
    const filters = { ...rest, since: from && startOf(from), until: to && startOf(to, 1) };
    download.href = withQuery("/api/audit/export", { ...filters, expected_user: me.user.id });
    return paged("Audit log", COLUMNS, byCursor("/api/audit", filters, "entries", row), empty("shield", "No entry matches"));
  });
  const about = h("p.muted.lead", "Sign-ins, changes, decisions and calls to agents.");
  const fields = Object.entries(controls).map(([name, control]) => field(labels[name], control));
  return {
    actions: button("Refresh", refresh, { icon: "retry" }),
    content: h(".stack", about, h(".row.wrap.toolbar.filters", fields, download), results),
  };
}
