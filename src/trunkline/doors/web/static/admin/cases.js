// Test cases that were made of real turns: their list, and saying what should have happened in one.

import { api, request } from "../js/api.js";
import { h } from "../js/dom.js";
import { plural } from "../js/format.js";
import { confirmed } from "../js/overlays.js";
import { badge, button, empty, form, note, toast } from "../js/ui.js";
import { checkInput, linesInput, longInput, saveChanges, select, textInput } from "./inputs.js";
import { go, guardEdits, refresh, turnPath } from "./navigation.js";
import { ACTIONS, backLink, feedbackLine, group, listing, muted, policyNote, section, turnName, verbatim, when } from "./parts.js";

const CALLS = [
  ["", "Do not check which agents are called"],
  ["exactly", "Exactly those ticked below, or none"],
];
const RUNNING =
  "A replay answers from the recorded calls, and fails on any other. " +
  "So once you have mended a route or an agent, run the case with --live. Add --record FILE to keep the new calls for replays.";
const CHECKS_NOTHING = "This case checks nothing yet, except that no agent fails. Say below what should have happened.";

const addressOf = (id) => `/api/cases/${encodeURIComponent(id)}`;
const casePath = (id) => `/admin/cases/${encodeURIComponent(id)}`;

export function caseButton({ id, has_case }, kind = "") {
  if (has_case) return h("a.button", { class: kind, href: casePath(id) }, "Open the case");
  const make = async () => {
    await api.post("/api/cases", { turn_id: id });
    await go(casePath(id));
  };
  return button("Make a case", make, { kind, icon: "plus" });
}

async function remove(id) {
  if (!(await confirmed("Delete this case?", "Its turn stays, and so do the files that you exported.", "Delete"))) return;
  await api.delete(addressOf(id));
  await go("/admin/cases");
}

async function download() {
  const file = await (await request("GET", "/api/cases/export")).blob();
  const link = h("a", { href: URL.createObjectURL(file), download: "cases.yaml" });
  link.click();
  URL.revokeObjectURL(link.href);
}

const downloadButton = () => button("Download all cases", download, { icon: "download" });

function howToRun() {
  const command = "trunkline eval --config YOUR-CONFIG.yaml --answers --cases cases.yaml";
  return section("Running cases", RUNNING, verbatim("Replay", command), verbatim("After a mend", `${command} --live`));
}

function row({ turn_id: id, settings, checks_anything, created }) {
  const name = settings ? h("a.name.truncate", { href: casePath(id) }, settings.name) : h(".name", turnName({ id }));
  const remark = settings ? !checks_anything && badge("Checks nothing", "warn") : badge("Hidden by the content policy", "warn");
  return [name, remark, h("span.muted", when(created)), button("Delete", () => remove(id), { kind: "quiet small square", icon: "trash" })];
}

export async function caseList() {
  const { cases } = await api.get("/api/cases");
  if (!cases.length) {
    const how = h("p", "Make one from a turn under ", h("a", { href: "/admin/feedback" }, "Feedback"), ", or in the turn inspector.");
    return { content: empty("list", "No cases", how) };
  }
  const kept = muted("A case goes with its thread, and when its asker withdraws consent. Download it to keep it.");
  const list = listing("Cases", ["Case", "Status", "Made", ACTIONS], cases.toReversed().map(row));
  return { actions: downloadButton(), content: [h(".stack", list, kept), howToRun()] };
}

/** It reads as null, or as the agents that must be called. Ticking one turns the check on. */
function agentsInput({ agents, called, settings }) {
  const wanted = settings.agents;
  const names = [...new Set([...called, ...agents, ...(wanted ?? [])])];
  const boxes = names.map((name) => checkInput(`@${name}`, wanted?.includes(name) ?? false, called.includes(name) && "It was called."));
  const mode = select(CALLS, wanted ? "exactly" : "", { "aria-label": "Agents to call" });
  const ticked = () => names.filter((_, at) => boxes[at].read());
  const needsLive = note("", "The case has no recorded answer of that agent. Once the route is mended, it passes only with --live.");
  const update = () => (needsLive.hidden = !mode.value || ticked().every((name) => called.includes(name)));
  const choices = h(".ticks", { oninput: () => (mode.value = "exactly") }, boxes.map((box) => box.element));
  update();
  return { element: h(".stack", { oninput: update }, mode, choices, needsLive), read: () => (mode.value ? ticked() : null) };
}

function settingsForm(found) {
  const { settings } = found;
  const { expect } = settings;
  const judging = found.can_judge ? "A model judges the reply by it." : "This hub has no language model, so a run needs --judge.";
  const name = textInput("Name", settings.name, null, { required: true, maxlength: 200 });
  const testUser = textInput("Test user", settings.test_user, "The address under which --live asks. By default, one that no agent knows.", { type: "email" });
  const agents = agentsInput(found);
  const contains = linesInput("Texts that it must have", expect.contains, "One on each line.");
  const excludes = linesInput("Texts that it must not have", expect.excludes, "One on each line.");
  const figures = linesInput("Figures that it must have", expect.figures, "One on each line, such as 1200.5.");
  const judge = longInput("Rubric", expect.judge, judging);
  const fails = checkInput("An agent or a tool is meant to fail", expect.fails);

  async function save() {
    const texts = { contains: contains.read(), excludes: excludes.read(), figures: figures.read() };
    const expected = { ...texts, judge: judge.read().trim() || null, fails: fails.read() };
    const changes = { name: name.read(), test_user: testUser.read(), agents: agents.read(), expect: expected };
    await saveChanges(addressOf(found.turn_id), changes, found);
    toast("The case is saved.");
    await refresh();
  }
  const groups = [
    group("Agents", "Who should have been asked.", agents.element),
    group("Reply", "What it should have said.", [contains, excludes, figures, judge, fails].map((input) => input.element)),
    group("Case", "It runs with the asker’s role, groups and time, but never their address.", name.element, testUser.element),
  ];
  return guardEdits(form(groups, "Save", save));
}

export async function caseDetail({ name: id }) {
  const found = await api.get(`/api/cases/${id}`);
  const { feedback, earlier_messages: earlier } = found;
  const origin = [h("a", { href: turnPath(id) }, turnName({ id })), ` · ${found.user}`, earlier > 0 && ` · after ${plural(earlier, "message")}`];
  return {
    title: found.settings.name,
    actions: [button("Delete", () => remove(id), { kind: "quiet square", icon: "trash" }), downloadButton()],
    content: [
      h(
        ".stack",
        backLink("/admin/cases", "Cases"),
        h(".stack.tight", h("h2.title.clamped", found.message.slice(0, 300)), muted(origin)),
        policyNote(found),
        feedback && feedbackLine(feedback),
        verbatim("What was answered", found.reply),
        found.had_files && note("warn", "Earlier messages had files, which a case does not hold."),
        !found.checks_anything && note("warn", CHECKS_NOTHING),
      ),
      settingsForm(found),
      howToRun(),
      h("details", h("summary", "The case as it is exported"), verbatim("Its file", found.file)),
    ],
  };
}
