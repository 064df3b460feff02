// The agents and tools of a turn: side by side while they work, and one quiet line afterwards.

import { fill, h, icon } from "../dom.js";
import { duration, now } from "../format.js";
import { _ } from "../translation.js";

const OUTCOMES = {
  completed: [_("Done"), "check", "good"],
  empty: [_("No answer"), "info", ""],
  input_required: [_("Has a question"), "question", "accent"],
  auth_required: [_("Needs sign-in"), "key", "accent"],
  approval_required: [_("Asked for approval"), "shield", "warn"],
  background: [_("In the background"), "clock", "accent"],
  failed: [_("Failed"), "warning", "bad"],
  stopped: [_("Stopped"), "stop", ""],
  unknown: [_("Outcome unknown"), "warning", "warn"],
};

/** A running time. One timer moves them all. */
export const clock = (since) => h("span.clock.muted", { "data-since": since, "aria-hidden": true });

setInterval(() => {
  for (const each of document.getElementsByClassName("clock")) {
    const seconds = Math.floor(now() - each.dataset.since);
    const text = seconds < 1 ? "" : duration(seconds).replace(".0", "");
    if (each.textContent !== text) each.textContent = text;
  }
}, 500);

function endedCall({ name, outcome, seconds, tools = [] }, element) {
  const [word, iconName, tone] = OUTCOMES[outcome];
  const status = outcome === "completed" && tools.length ? _("Used {tools}", { tools: [...new Set(tools)].join(", ") }) : word;
  element.className = `call ${outcome} ${tone}`;
  element.title = status;
  const time = seconds > 0 && h("span.muted.time", duration(seconds));
  return fill(element, icon(iconName), h("strong.truncate", name), time, h("span.status.truncate", status));
}

export class Activity {
  element = h("ul.calls", { "aria-label": _("Agents") });
  #calls = new Map();

  /** Take in a "call_started", a "progress" or a "call_ended". */
  hear(name, event, since) {
    if (!this.#calls.has(event.call_id)) {
      const who = h("strong.truncate", event.name ?? (event.agent || _("Assistant")));
      const started = h("li.call", h("span.spinner"), who, clock(since), h("span.status.truncate", _("Working…")));
      this.#calls.set(event.call_id, this.element.appendChild(started));
    }
    const call = this.#calls.get(event.call_id);
    if (name === "progress") call.lastChild.textContent = call.title = event.text;
    if (name === "call_ended") endedCall(event, call);
  }

  clear() {
    this.#calls.clear();
    fill(this.element);
  }

  settle(calls) {
    this.element.classList.add("settled");
    fill(this.element, calls.map((call) => endedCall({ ...call, name: call.agent }, h("li"))));
  }
}
