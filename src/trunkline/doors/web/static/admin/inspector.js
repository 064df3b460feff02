// One turn: a waterfall of its model calls and delegations, and the details of the chosen one.

import { api } from "../js/api.js";
import { fill, h, icon } from "../js/dom.js";
import { dateTime, duration, number, plural } from "../js/format.js";
import { badge, button, copyButton, facts, note } from "../js/ui.js";
import { caseButton } from "./cases.js";
import { agentPath, refresh, remember } from "./navigation.js";
import { backLink, chips, feedbackLine, muted, outcomeBadge, outcomeOf, policyNote, pretty, stats, turnName, verbatim } from "./parts.js";

const ICONS = { turn: "turns", model: "chat", agent: "agent" };
const SPEAKERS = { user: "User", assistant: "Assistant", tool: "Result" };
const HIDDEN = "What was said is hidden by your organisation’s policy.";
const WITHHELD = "Its text is withheld. It may quote a message, or be the operator’s.";

const tokens = (step) => step.input_tokens + step.output_tokens;
const tokensInWords = (step) => `${number(step.input_tokens)} in, ${number(step.output_tokens)} out`;

function message({ role, text, calls }) {
  const called = calls.map((call) => h("pre", `${call.name} ${pretty(call.arguments)}`));
  return h("li.stack.tight", h("h4.muted.small", SPEAKERS[role] ?? role), text && h("p.prose", text), called);
}

function transcript(turn, open) {
  if (!turn.transcript?.length) return null;
  const messages = h("ol.rows", turn.transcript.map(message));
  return h("details", { open }, h("summary", "The model’s messages in this turn"), messages);
}

function error({ kind, text }, at, all) {
  const title = all.length > 1 ? `Error ${at + 1} of ${all.length}` : "Error";
  const shown = text === null ? muted(WITHHELD) : h("pre.bad.toned", text);
  return h(".stack.tight", h(".row", h("h3", title), badge(kind, "bad")), shown);
}

const DETAILS = {
  turn: (_, turn) => ({
    about: [
      ["Thread", turn.title],
      ["Turn id", h("code", turn.id)],
      ["Thread id", h("code", turn.thread_id)],
    ],
    said: [
      turn.message && verbatim("Question", turn.message),
      turn.reply && verbatim("Answer", turn.reply),
      transcript(turn, false),
    ],
  }),
  model: (step, turn) => ({ about: [["Tokens", tokensInWords(step)]], said: transcript(turn, true) }),
  agent: (step) => ({
    about: [
      ["Agent", h("a", { href: agentPath(step.agent_id) }, `@${step.name}`)],
      ["Retries", number(step.retries)],
      ["Tools it used", chips(step.tools)],
    ],
    said: [
      step.sent && verbatim("Sent", step.sent),
      step.received ? verbatim("Received", step.received) : muted("No text was received."),
    ],
  }),
};

function details(step, turn) {
  const { about, said } = DETAILS[step.kind](step, turn);
  const start = step.kind === "turn" ? dateTime(turn.started) : `${duration(step.offset)} into the turn`;
  return [
    h(".row", icon(ICONS[step.kind]), h("h2.truncate", step.name), outcomeBadge(step.outcome)),
    facts([["Started", start], ["Took", duration(step.seconds)], ...about]),
    step.errors.map(error),
    turn.content === "hidden" ? note("", HIDDEN) : said,
  ];
}

function span(step, total, onclick) {
  const [outcome, tone] = outcomeOf(step.outcome);
  const extras = [
    step.outcome !== "completed" && outcome,
    step.retries > 0 && `${step.retries} ${step.retries > 1 ? "retries" : "retry"}`,
    step.kind === "model" && tokens(step) > 0 && plural(tokens(step), "token"),
    duration(step.seconds),
  ];
  const style = { "--from": step.offset / total, "--length": step.seconds / total };
  return h(
    "button.span",
    { type: "button", class: `of-${step.kind} ${["bad", "warn"].includes(tone) ? tone : ""}`, onclick },
    icon(ICONS[step.kind]),
    h("span.truncate", step.name),
    h("span.muted.small", extras.filter(Boolean).join(" · ")),
    h("span.track", h("span", { style })),
  );
}

function waterfall(turn, first) {
  const whole = {
    kind: "turn",
    name: "Whole turn",
    offset: 0,
    seconds: turn.seconds,
    outcome: turn.outcome,
    errors: [],
  };
  const steps = [whole, ...turn.steps.map((step) => ({ ...step, offset: Math.max(step.offset, 0) }))];
  // A task in the background outlasts its turn.
  const total = Math.max(0.001, ...steps.map((step) => step.offset + step.seconds));
  const chosen = h("section.stack.step", { "aria-label": "The chosen step" });
  const spans = steps.map((step, at) =>
    span(step, total, () => {
      choose(at);
      chosen.firstChild.scrollIntoView({ block: "nearest" }); // on a phone it is below the waterfall
    }),
  );

  function show(at) {
    spans.forEach((each, place) => (each.ariaPressed = place === at));
    fill(chosen, details(steps[at], turn));
  }
  function choose(at) {
    show(at);
    remember({ step: at || "" });
  }
  function onkeydown(event) {
    const next = spans.indexOf(event.target) + { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!spans[next]) return;
    event.preventDefault();
    spans[next].focus();
    choose(next);
  }
  show(steps[first] ? first : 0);
  const ticks = ["0", duration(total / 2), duration(total)].map((tick) => h("span", tick));
  const axis = h(".axis.muted", { "aria-hidden": true }, ticks);
  return h(".trace", h(".spans", h("", { role: "group", "aria-label": "Waterfall", onkeydown }, axis, spans)), chosen);
}

export async function inspector({ name, query }) {
  const turn = await api.get(`/api/inspect/turns/${name}`);
  const count = (kind) => turn.steps.filter((step) => step.kind === kind).length;
  const failed = turn.steps.filter((step) => step.kind === "agent" && ["failed", "unknown"].includes(step.outcome)).length;
  const title = turnName(turn);
  const heading = h(
    ".stack.tight",
    h(".row", h("h2.title.clamped", turn.message?.slice(0, 300) || title), outcomeBadge(turn.outcome)),
    muted(`${turn.user} · ${dateTime(turn.started)} · `, h("a", { href: `/admin/turns?id=${turn.thread_id}` }, "Its thread’s turns")),
    turn.feedback && feedbackLine(turn.feedback),
  );
  const figures = stats([
    ["Time", duration(turn.seconds)],
    ["Delegations", number(count("agent")), failed > 0 && `${number(failed)} failed`],
    ["Model calls", number(count("model"))],
    ["Tokens", number(tokens(turn)), tokens(turn) > 0 && tokensInWords(turn)],
  ]);
  const steps = waterfall(turn, Number(query.get("step")));
  return {
    title,
    actions: [
      turn.outcome === "running" && button("Refresh", refresh, { icon: "retry" }),
      turn.outcome !== "running" && turn.content !== "hidden" && caseButton(turn),
      copyButton(() => location.href, "Copy link", ""),
    ],
    content: h(".stack", backLink("/admin/turns", "Turns"), heading, policyNote(turn), figures, steps),
  };
}
