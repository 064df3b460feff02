// One turn: a waterfall of its model calls and delegations, and the details of the chosen one.

import { api } from "../js/api.js";
import { fill, h, icon } from "../js/dom.js";
import { dateTime, duration, number, plural } from "../js/format.js";
import { badge, button, copyButton, facts, note } from "../js/ui.js";
import { agentPath, refresh, remember } from "./navigation.js";
import { backLink, chips, muted, outcomeBadge, outcomeOf, pretty, stats, turnName, verbatim } from "./parts.js";

const ICONS = { turn: "turns", model: "chat", agent: "agent" };
const SPEAKERS = { user: "User", assistant: "Assistant", tool: "Result" };
const HIDDEN = "What was said is hidden by your organisation’s policy.";

const tokens = (step) => step.input_tokens + step.output_tokens;
const tokensInWords = (step) => `${number(step.input_tokens)} in, ${number(step.output_tokens)} out`;

function policyNote({ content, user }) {
  if (content === "audited")
    return note("warn", `You are reading the messages of ${user}. This look is recorded in the audit log.`);
  const link = h("a", { href: "/admin/settings" }, "Settings");
  return (
    content === "hidden" &&
    note("", [
      "This is another user’s turn, and the content policy hides its messages. An admin can change that in ",
      link,
      "; each look is then audited.",
    ])
  );
}

function transcript(turn, open) {
  const message = ({ role, text, calls }) =>
    h(
      "li.stack.tight",
      h("h4.muted.small", SPEAKERS[role] ?? role),
      text && h("p.prose", text),
      calls.map((call) => h("pre", `${call.name} ${pretty(call.arguments)}`)),
    );
  return (
    turn.transcript?.length > 0 &&
    h(
      "details",
      { open },
      h("summary", "The model’s messages in this turn"),
      h("ol.rows", turn.transcript.map(message)),
    )
  );
}

function errors(step) {
  const title = (at) => (step.errors.length > 1 ? `Error ${at + 1} of ${step.errors.length}` : "Error");
  const shown = ({ kind, text }, at) =>
    h(
      ".stack.tight",
      h(".row", h("h3", title(at)), badge(kind, "bad")),
      text === null
        ? muted("Its text is withheld. It may quote a message, or be the operator’s.")
        : h("pre.bad.toned", text),
    );
  return step.errors.map(shown);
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
      ["Agent", h("a", { href: agentPath(step.name) }, `@${step.name}`)],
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
    errors(step),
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
  const axis = h(
    ".axis.muted",
    { "aria-hidden": true },
    ["0", duration(total / 2), duration(total)].map((tick) => h("span", tick)),
  );
  return h(".trace", h(".spans", h("", { role: "group", "aria-label": "Waterfall", onkeydown }, axis, spans)), chosen);
}

export async function inspector({ name, query }) {
  const turn = await api.get(`/api/inspect/turns/${name}`);
  const count = (kind) => turn.steps.filter((step) => step.kind === kind).length;
  const failed = turn.steps.filter((step) => step.kind === "agent" && step.outcome === "failed").length;
  const title = turnName(turn);
  return {
    title,
    actions: [
      turn.outcome === "running" && button("Refresh", refresh, { icon: "retry" }),
      copyButton(() => location.href, "Copy link", ""),
    ],
    content: [
      h(
        ".stack",
        backLink("/admin/turns", "Turns"),
        h(
          ".stack.tight",
          h(".row", h("h2.title.clamped", turn.message?.slice(0, 300) || title), outcomeBadge(turn.outcome)),
          muted(`${turn.user} · ${dateTime(turn.started)}`),
        ),
        policyNote(turn),
        stats([
          ["Time", duration(turn.seconds)],
          ["Delegations", number(count("agent")), failed > 0 && `${number(failed)} failed`],
          ["Model calls", number(count("model"))],
          ["Tokens", number(tokens(turn)), tokens(turn) > 0 && tokensInWords(turn)],
        ]),
        waterfall(turn, Number(query.get("step"))),
      ),
    ],
  };
}
