// What an answer holds besides its text.

import { externalLink, fill, h, icon } from "../dom.js";
import { ago, now } from "../format.js";
import { _ } from "../translation.js";
import { badge, button, facts, note } from "../ui.js";
import { Markdown } from "./markdown.js";

// A badge, its tone, and what else there is to say: by the outcome of an approval, or else by its state.
const STATUSES = {
  done: [_("Approved"), "good"],
  running: [_("Under way"), ""],
  passed_on: [_("Passed on"), "", _("It is not done yet, as it needs another approval.")],
  refused: [_("Not done"), "bad", _("The action was refused.")],
  failed: [_("Not done"), "bad", _("The last attempt failed before anything was done.")],
  unknown: [_("Outcome unknown"), "warn", _("It may or may not have been done. Check before asking again.")],
  unconfirmed: [_("Approved"), "", _("The agent does not report whether the action succeeded.")],
  approved: [_("Approved"), ""],
  declined: [_("Declined"), ""],
  withdrawn: [_("Withdrawn"), ""],
  expired: [_("Expired"), ""],
  void: [_("Void"), "warn", _("A backup was restored, and this may have been decided since it was made. Check before asking again.")],
};

function card(tone, iconName, title, ...content) {
  const head = h(".row.card-head", icon(iconName), h("strong.grow", title));
  return h(".card.stack.prompt", { class: tone, role: "group", "aria-label": title }, head, content);
}

/** JSON, in which characters that hide or reorder text are spelt out. */
function exactly(value) {
  const spelt = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  return h("code.exact", JSON.stringify(value, null, 2).replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, spelt));
}

/** `decide(approve)` is given only to someone who may, and `withdraw()` to an asker who may not. */
export function approvalCard(approval, { state, outcome, reason }, { decide, withdraw } = {}) {
  const { agent, tool, summary, role, expires_at, asked_by } = approval;
  if (state === "pending" && expires_at < now()) state = "expired";
  const given = Object.entries(approval.arguments);
  const labels = new Map(Object.entries(approval.labels ?? {}));
  // A label is isolated, so that it cannot reorder the value beside it.
  const shown = (name, value) => (labels.has(name) ? [h("bdi", labels.get(name)), " (", exactly(value), ")"] : exactly(value));
  const argument = ([name, value]) => h("", h("code.muted", /^\w+$/.test(name) ? name : exactly(name), ": "), shown(name, value));
  const action = facts([
    [_("Asked by"), asked_by],
    [_("Agent"), agent],
    [_("Tool"), h("code", tool)],
    [_("Arguments"), given.length ? given.map(argument) : _("None")],
  ]);
  const [label, tone, remark] = STATUSES[(["approved", "pending"].includes(state) && outcome) || state] ?? [];
  const result = remark && note(tone, `${remark} ${reason ?? ""}`);
  if (state !== "pending") {
    const element = card("", "shield", _("Approval"), h("p", summary), action, result);
    element.firstChild.append(badge(label, tone));
    return element;
  }
  const choices = decide
    ? [button(_("Approve"), () => decide(true), { kind: "primary" }), button(_("Decline"), () => decide(false))]
    : withdraw && button(_("Withdraw"), withdraw);
  const expiry = h("span.muted.small", !decide && [_("The outcome will appear here."), " "], _("Expires {when}.", { when: ago(expires_at) }));
  const title = decide ? _("Approval needed") : _("Waiting for approval by {role}", { role });
  return card("warn", "shield", title, h("p", summary), action, result, h(".row.wrap", choices, expiry));
}

export function questionCard({ agent, html }) {
  const who = agent || _("The assistant");
  if (!html) return note("accent", _("{who} is waiting for your reply.", { who }));
  return card("accent", "question", _("{who} asks", { who }), new Markdown().show(html));
}

export function signInCard({ agent, text, url }) {
  const host = /^https?:\/\//i.test(url) && URL.canParse(url) && new URL(url).host;
  const link = host && externalLink(url, { class: "button primary" }, _("Sign in"), icon("external"));
  const where = link && h(".row.wrap", link, h("span.muted.small", _("Opens {host}", { host })));
  return card("accent", "key", _("{who} needs you to sign in", { who: agent || _("The assistant") }), h("p", text), where);
}

export function failureNote({ notice }, retry) {
  const element = note("bad", notice, retry && button(_("Try again"), retry, { kind: "small retry", icon: "retry" }));
  element.classList.add("failure");
  return element;
}

/** A file that is not stored yet has no id, and no link. */
export function fileChip({ id, name }, ...more) {
  const content = [icon(id ? "download" : "file"), h("span.truncate", name), more];
  return fill(id ? h("a.file", { href: `/api/files/${id}`, download: true }) : h("span.file"), content);
}
