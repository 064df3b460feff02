// One turn on the page: what was asked, the work, and the answer.

import { $, fill, h, icon } from "../dom.js";
import { dateTime, now } from "../format.js";
import { confirmed } from "../overlays.js";
import { _ } from "../translation.js";
import { button, copyButton, note } from "../ui.js";
import { Activity, clock } from "./activity.js";
import { approvalCard, failureNote, fileChip, questionCard, signInCard } from "./cards.js";
import { Thumbs } from "./feedback.js";
import { markFigures } from "./figures.js";
import { pictures } from "./images.js";
import { Markdown } from "./markdown.js";
import { openSources } from "./sources.js";

function decisionText({ approve, by }) {
  if (by) return approve ? _("{by} approved", { by }) : _("{by} declined", { by });
  return approve ? _("You chose to approve") : _("You chose to decline");
}

/** The hub stores a decision as a message, with a code that means nothing to a reader. */
function askedView({ text, files, decided }) {
  if (decided) return h("p.decision.muted.small", decisionText(decided));
  return h(".asked", files.length > 0 && h(".row.wrap.end", files.map((file) => fileChip(file))), h("p.bubble", text));
}

export class TurnView {
  element = h("article.turn");
  id = null;
  asked = null;
  answer = null;
  background = false;
  began = now();
  /** Set while the turn's events are being read. Aborting it ends that. */
  reading = null;

  #conversation;
  #question = h("");
  #activity = new Activity();
  #text = new Markdown();
  #rest = h(".stack.rest");
  #approvals = [];

  constructor(conversation) {
    this.#conversation = conversation;
    fill(this.element, this.#question, this.#activity.element, this.#text.element, this.#rest);
  }

  showAsked(asked) {
    this.asked = asked;
    fill(this.#question, askedView(asked));
  }

  /** Show that the turn goes on. `trouble` says why nothing is arriving. */
  showWaiting(trouble) {
    const stop = () => this.#conversation.stop(this);
    const status = this.background
      ? [h("span.spinner"), _("Working in the background"), clock(this.began), button(_("Stop this task"), stop, { kind: "quiet small" })]
      : h("span.dots", { role: "img", "aria-label": _("Working") }, h("i"), h("i"), h("i"));
    fill(this.#rest, trouble ? note("warn", trouble) : h(".row.muted.small.waiting", status));
  }

  showError(error) {
    this.#activity.clear();
    fill(this.#rest, note("bad", error.message));
  }

  /** `since` is when a call that this event begins was made. */
  hear(name, data, since) {
    if (name === "start") {
      this.#activity.clear();
      this.#text.show("");
      this.showWaiting();
    } else if (name === "html") this.#text.grow(data);
    else if (name === "done") this.showAnswer(data);
    else if (name === "lost") this.showWaiting(_("The connection was lost. Reconnecting…"));
    else if (name === "error") this.showWaiting(data.error);
    else this.#activity.hear(name, data, since);
  }

  showAnswer(answer) {
    this.answer = answer;
    this.#activity.settle(answer.calls);
    markFigures(this.#text.show(answer.html), answer.figures);
    this.#approvals = answer.pending.map((approval) => ({ approval, element: h("") }));
    this.showApprovals();
    fill(
      this.#rest,
      pictures(answer.files),
      answer.files.length > 0 && h(".row.wrap", answer.files.map((file) => fileChip(file))),
      answer.failures.map((failure) => failureNote(failure, this.#retryAfter(failure))),
      answer.notices.filter(({ kind }) => kind === "unsourced").map(({ text }) => note("warn", text)),
      this.#approvals.map(({ element }) => element),
      answer.questions.map(questionCard),
      answer.sign_ins.map(signInCard),
      this.#actions(),
    );
  }

  /** Draw the cards whose state has changed. */
  showApprovals() {
    for (const shown of this.#approvals) {
      const { status, actions, isRepeated } = this.#conversation.standingOf(shown.approval, this);
      const standing = JSON.stringify([status, isRepeated]);
      if (shown.standing === standing) continue;
      shown.standing = standing;
      const pointer = h("p.muted.small", _("{summary} Its approval is shown further down.", shown.approval));
      fill(shown.element, isRepeated ? pointer : approvalCard(shown.approval, status, actions));
    }
  }

  /** A decision is made on its card, and is never sent again as a message. */
  get #isQuestion() {
    return this.asked && !this.asked.decided && !this.answer.decision;
  }

  async #askAgain(agent) {
    const warning = _("This answer changed something, or may have. Asking again could do that a second time.");
    if (this.answer.wrote && !(await confirmed(_("Repeat this request?"), warning, _("Repeat it")))) return;
    await this.#conversation.askAgain(this.asked, agent);
  }

  /** Where other agents did their part, only the one that failed is asked again. */
  #retryAfter({ retryable, agent }) {
    if (!retryable || !this.#isQuestion) return null;
    const { calls } = this.answer;
    const others = calls.some((call) => call.agent !== agent);
    const wouldRepeatWork = agent ? calls.some((call) => call.agent === agent && call.outcome !== "failed") : others;
    return wouldRepeatWork ? null : () => this.#askAgain(others ? agent : undefined);
  }

  #actions() {
    const { answer } = this;
    const waits = ["pending", "failures", "questions"].some((name) => answer[name].length);
    const mayRepeat = this.#isQuestion && !waits && !answer.calls.some((call) => call.outcome === "background");
    const again = () => this.#askAgain();
    const inspect = { href: `/admin/turns/${answer.turn_id}`, title: _("See how this answer came about") };
    return h(
      ".row.wrap.actions",
      answer.sources > 0 &&
        button(_("Data source"), () => openSources(answer), { kind: `small source ${answer.doubted ? "warn" : "accent"}`, icon: answer.doubted ? "warning" : "data" }),
      answer.html && copyButton(answer.reply, _("Copy the answer")),
      new Thumbs(answer).element,
      mayRepeat && button(_("Ask again"), again, { kind: `quiet small retry ${answer.html ? "square" : ""}`, icon: "retry" }),
      $('.sidebar a[href="/admin"]') && h("a.button.quiet.small", inspect, icon("turns"), _("Inspect")),
      h("span.muted.small.when", dateTime(answer.at)),
    );
  }
}
