// One agent: how it is doing, its card, a test, and its settings.

import { api, withQuery } from "../../js/api.js";
import { h } from "../../js/dom.js";
import { duration, number, plural } from "../../js/format.js";
import { confirmed } from "../../js/overlays.js";
import { badge, button, empty, facts, note, toast } from "../../js/ui.js";
import { changeExamples } from "../examples.js";
import { agentPath, refresh, turnPath } from "../navigation.js";
import { ACTIONS, backLink, listing, outcomeOf, section, stats, when } from "../parts.js";
import { connection, destination, heading, skillsSection, statusOf, warnings } from "./card.js";
import { agentSettings } from "./settings.js";
import { ABOUT_TESTS, trial } from "./trial.js";

const SHARED = { identity: "who is asking", history: "the latest messages" };

function statusBadge(agent) {
  const element = badge(...statusOf(agent));
  element.dataset.statusOf = agent.id;
  return element;
}

function changedCard(agent, address) {
  const tools = agent.pending.tools.map(({ name, target, read_only }) =>
    [name, target && `at ${target}`, read_only && "(with no approval)"].filter(Boolean).join(" "),
  );
  async function approve() {
    const where = `From now on, requests to @${agent.name} and its credentials go to ${agent.pending.endpoint}.`;
    const text = tools.length ? `${where} It may also use: ${tools.join(", ")}.` : where;
    if (!(await confirmed("Approve the changed card?", text, "Approve"))) return;
    try {
      await api.post(`${address}/approve`, { digest: agent.pending.digest });
      toast("The new card is in use.");
    } finally {
      await refresh(); // after a refusal too, since the card may have changed again
    }
  }
  const side = (title, place) => h(".stack.tight", h("h3", title), facts(destination(place)));
  return h(
    "section.card.stack.warn.toned",
    h("h2", "A changed card awaits approval"),
    h(
      "p.muted.lead",
      "The agent now names another endpoint, other credentials or more tools. What you approved stays in use until you approve.",
    ),
    h(".grid", side("In use", agent), side("Proposed", agent.pending)),
    tools.length > 0 && facts([["Tools that are new, or have become read-only", tools.join(", ")]]),
    agent.editable
      ? h(".row.end", button("Approve the change", approve, { kind: "primary" }))
      : h("p.small", "The operator approves it by restarting the hub."),
  );
}

function health({ activity, breaker, failing }) {
  const time = (seconds) => (seconds === null ? "–" : duration(seconds));
  const outcomes = Object.entries(activity.outcomes).map(
    ([outcome, count]) => `${number(count)} ${outcomeOf(outcome)[0].toLowerCase()}`,
  );
  const closed = failing ? "Calls are still sent" : "Calls go through";
  const failures = breaker.failures ? `${plural(breaker.failures, "failure")} in a row` : closed;
  return stats([
    ["Latest calls", number(activity.calls), outcomes.join(", ") || "None within a day"],
    ["Median time", time(activity.median_seconds)],
    ["95th percentile", time(activity.p95_seconds)],
    ["Breaker", breaker.open ? "Open" : "Closed", failures],
  ]);
}

function lastFailure({ at, was_test, text }) {
  const what = [`Its latest ${was_test ? "test" : "call"} failed, `, when(at), text ? `: ${text}.` : "."];
  return note("bad", [...what, " A call or a test that succeeds clears this."]);
}

function errors({ activity }, admin) {
  const row = ({ at, kind, text, turn_id }) => [
    h(".prose", text ?? h("span.muted", "The details are in the operator’s log.")),
    badge(kind, "bad"),
    admin ? h("a", { href: turnPath(turn_id) }, when(at)) : when(at),
  ];
  if (!activity.errors.length) return null;
  return section("Latest errors", "", listing("Latest errors", ["Error", "Kind", "When"], activity.errors.map(row)));
}

function addedExamples(agent, admin) {
  function row(example) {
    const remove = async () => (await changeExamples(agent, { remove: [example] })) && refresh();
    const isRemovable = admin && agent.editable_examples.includes(example);
    return [h(".prose", example), isRemovable && button("Remove", remove, { kind: "small" })];
  }
  return section("Added examples", "", listing("Added examples", ["Question", ACTIONS], agent.examples.map(row)));
}

function overview(agent, address, admin) {
  const { url, roles, owners, tools, approval } = agent.settings;
  const about = facts([
    ["URL", url && h("code", url)],
    ...connection(agent),
    ["Tools", tools?.join(", ")],
    ["Reads that wait for approval", approval?.join(", ")],
    ["Chosen", agent.auto_route ? "By the assistant, or by name" : "Only by name"],
    ["Open to", roles.length ? [...new Set(["admin", ...roles])].join(", ") : "Everyone"],
    ["It is told", ["The request", ...agent.shares.map((key) => SHARED[key])].join(", ")],
    ["Owners", owners?.join(", ")],
    !agent.editable && ["Set up by", "The operator, in the config file"],
  ]);
  const trouble =
    agent.status === "unavailable" ? ["bad", "It cannot be asked"] : ["warn", "The last good card is in use"];
  return [
    agent.pending && changedCard(agent, address),
    h(".stack.tight.optional", agent.problem && note(trouble[0], `${trouble[1]}: ${agent.problem}`), warnings(agent)),
    agent.failing && lastFailure(agent.failing),
    health(agent),
    errors(agent, admin),
    section("Details", "", h(".card", about)),
    (agent.has_card || agent.skills.length > 0) && skillsSection(agent),
    agent.examples.length > 0 && addedExamples(agent, admin),
  ];
}

function test(_, address) {
  async function send(message) {
    const report = await api.post(`${address}/test`, { message });
    const status = statusBadge(await api.get(address));
    document.querySelector(`[data-status-of="${CSS.escape(status.dataset.statusOf)}"]`)?.replaceWith(status);
    return report;
  }
  return section("Test", ABOUT_TESTS, trial(send));
}

const TABS = [
  ["", "Overview", overview],
  ["test", "Test", test],
  ["settings", "Settings", agentSettings],
];

export async function agentDetail({ name, tab, admin }) {
  const agent = await api.get(`/api/agents/${name}`);
  if (!agent.managed)
    return { content: empty("shield", "You do not manage this agent", "An admin can make you an owner of it.") };
  const address = `/api/agents/${encodeURIComponent(agent.id)}`;
  const tabs = agent.editable ? TABS : TABS.slice(0, -1);
  const [current, , render] = tabs.find(([path]) => path === tab) ?? tabs[0];
  const link = ([path, label]) => {
    const href = agentPath(agent.name) + (path && `/${path}`);
    return h("a", { href, "aria-current": path === current ? "page" : null }, label);
  };
  const turns = admin && h("a", { href: withQuery("/admin/turns", { agent: agent.name }) }, "Its turns");
  const nav = h("nav.tabs", { "aria-label": "Agent" }, tabs.map(link), turns);
  const head = h(".stack", backLink("/admin/agents", "Agents"), heading(agent, statusBadge(agent)), nav);

  async function readAgain() {
    const { problem } = await api.post(`${address}/refresh`);
    toast(...(problem ? [`The card could not be read: ${problem}`, "bad"] : ["The card was read again."]));
    await refresh();
  }
  return {
    title: agent.title,
    actions: agent.editable && !current && button("Refresh card", readAgain, { icon: "retry" }),
    content: [head, render(agent, address, admin)],
  };
}
