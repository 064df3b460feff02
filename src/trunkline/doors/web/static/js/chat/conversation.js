// The open thread: its turns, and keeping them up to date.

import { api, request } from "../api.js";
import { $, h } from "../dom.js";
import { now } from "../format.js";
import { _ } from "../translation.js";
import { button } from "../ui.js";
import { attachment } from "./attachments.js";
import { keepPlace } from "./scrolling.js";
import { turnEvents } from "./stream.js";
import { TurnView } from "./turn.js";

// A browser has six connections to a host, for all its tabs.
const MAX_STREAMS = 3;
const REPLAY_SECONDS = 0.3;

/** A machine that is set up badly gives names such as "Etc/Unknown" and "en-US@posix", which the hub would refuse. */
function browserSettings() {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return { timezone: /^(?!Etc\/Unknown)[A-Z]/.test(timeZone) ? timeZone : null, locale: navigator.language.match(/^[a-z]{2,3}\b[\w-]*/)?.[0] };
}

/** It dispatches "change" (of its id, title or running turns), "answer", and "decision" (on an approval). */
export class Conversation extends EventTarget {
  element = h(".turns");
  title = "";
  updated = null;
  #views = new Map();
  #approvals = {};
  #latest;
  #closed = false;
  #syncing = Promise.resolve();
  #sendAgain;

  /** `id` is "" for a new thread. `sendAgain` takes a message that is to be repeated. */
  constructor(id, sendAgain) {
    super();
    [this.id, this.#sendAgain] = [id, sendAgain];
  }

  get #unfinished() {
    return [...this.#views.values()].filter((view) => !view.answer);
  }

  get running() {
    return this.#unfinished.filter((view) => !view.background);
  }

  close() {
    this.#closed = true;
    for (const view of this.#views.values()) view.reading?.abort();
  }

  /** Catch up with the hub. */
  sync() {
    const syncing = this.#syncing.then(() => this.#sync());
    this.#syncing = syncing.catch(() => {});
    return syncing;
  }

  async #sync() {
    const thread = await api.get(`/web/threads/${this.id}`, { after: this.#latest });
    // A message that is still being sent would be shown twice.
    if (this.#closed || this.#views.has(null)) return;
    if (!this.#latest && thread.earlier) this.element.prepend(this.#earlierButton(thread.turns[0].turn_id));
    [this.title, this.updated, this.#approvals] = [thread.title, thread.updated, thread.approvals];
    this.#latest = thread.turns.at(-1)?.turn_id ?? this.#latest;

    let next = null;
    for (const turn of thread.turns.toReversed()) {
      const view = this.#show(turn);
      if (!view.element.parentNode) this.element.insertBefore(view.element, next);
      if (!view.answer && !view.reading && turn.asked) view.began = now() - (thread.now - turn.asked.at);
      next = view.element;
    }
    for (const { turn_id, background } of thread.running) {
      const view = this.#view(turn_id);
      view.background = background;
      if (!view.element.parentNode) this.element.append(view.element);
      if (!view.answer && !view.reading) view.showWaiting();
    }
    this.showApprovals();
    this.followRunning();
    this.dispatchEvent(new Event("change"));
  }

  #view(id) {
    if (!this.#views.has(id)) this.#views.set(id, Object.assign(new TurnView(this), { id }));
    return this.#views.get(id);
  }

  #show({ turn_id, asked, answer }) {
    const view = this.#view(turn_id);
    if (asked && !view.asked?.at) view.showAsked(asked);
    if (answer && !view.answer && !view.reading) view.showAnswer(answer);
    return view;
  }

  #earlierButton(before) {
    const showEarlier = async (control) => {
      const { turns, earlier } = await api.get(`/web/threads/${this.id}`, { before });
      const elements = turns.map((turn) => this.#show(turn).element);
      nearby.disconnect();
      keepPlace(() => {
        control.replaceWith(...(earlier ? [this.#earlierButton(turns[0].turn_id)] : []), ...elements);
        this.showApprovals();
      });
    };
    const control = button(_("Show earlier messages"), showEarlier, { kind: "small earlier" });
    const nearby = new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && control.click(), {
      root: $("#scroller"),
      rootMargin: "600px",
    });
    nearby.observe(control);
    return control;
  }

  /** Read the turns that nobody reads yet. A hidden tab lets go of background tasks. */
  followRunning() {
    const unfinished = this.#unfinished.sort((one, other) => one.background - other.background);
    for (const [at, view] of unfinished.entries()) {
      if (this.#closed || (view.background && (document.hidden || at >= MAX_STREAMS))) view.reading?.abort();
      else if (!view.reading && at < MAX_STREAMS) this.#read(view, { turnId: view.id }).catch((error) => view.showError(error));
    }
  }

  /** Resolves once the hub has stored the message, and rejects if that is not confirmed. */
  send({ text, agent, key }, files) {
    const view = this.#view(null);
    view.showAsked({ text, files });
    view.showWaiting();
    this.element.append(view.element);
    const body = { message: text, thread_id: this.id || null, agent, files, ...browserSettings() };
    return new Promise((resolve, reject) => {
      const stored = ({ thread_id, turn_id }) => {
        this.#views.delete(null);
        // A message that is sent again after a reload may be on the page already.
        this.#views.get(turn_id)?.reading?.abort();
        this.#views.get(turn_id)?.element.remove();
        this.#views.set((view.id = turn_id), view);
        [this.id, this.title] = [thread_id, this.title || text];
        resolve();
        if (this.#closed) view.reading.abort();
        else this.dispatchEvent(new Event("change"));
      };
      this.#read(view, { body, key }, stored).catch((error) => {
        if (view.id) return view.showError(error);
        this.#views.delete(null);
        view.element.remove();
        reject(error);
      });
    });
  }

  async #read(view, source, stored) {
    view.reading = new AbortController();
    let [replayUntil, since] = [0, view.began];
    try {
      for await (const [name, data] of turnEvents(source, view.reading.signal)) {
        if (name === "start" && view.id) [replayUntil, since] = [now() + REPLAY_SECONDS, view.began];
        else if (name === "start") stored(data);
        // Events carry no time, so a call that is told again began about when the one before it ended.
        if (name === "call_ended") since += data.seconds;
        view.hear(name, data, now() < replayUntil ? Math.min(since, now()) : now());
      }
    } catch (error) {
      this.#views.delete(view.id);
      this.dispatchEvent(new Event("change"));
      throw error;
    } finally {
      view.reading = null;
    }
    if (!view.answer) return;
    this.showApprovals();
    this.dispatchEvent(new Event("change"));
    this.dispatchEvent(new CustomEvent("answer", { detail: view.answer }));
  }

  async stop(view) {
    await api.post(`/api/threads/${this.id}/stop?turn_id=${view.id}`);
  }

  async askAgain({ text, files }, agent) {
    const whole = async ({ id, name, media_type, content }) => {
      if (content !== undefined) return { name, media_type, content };
      return attachment(await (await request("GET", `/api/files/${id}`)).blob(), name, media_type);
    };
    await this.#sendAgain({ text, agent, files: await Promise.all(files.map(whole)) });
  }

  /** An approval that a later turn offers again has its card there. */
  standingOf(approval, view) {
    const path = `/api/approvals/${approval.id}`;
    const act = async (action) => {
      try {
        await action();
      } finally {
        await this.sync();
      }
      $("#scroller").focus({ preventScroll: true });
      this.dispatchEvent(new Event("decision"));
    };
    const options = { headers: { Accept: "text/event-stream" } };
    const decide = (approve) => act(async () => (await request("POST", path, { approve }, options)).body.cancel());
    const isLater = (other) => view.element.compareDocumentPosition(other.element) === Node.DOCUMENT_POSITION_FOLLOWING;
    return {
      status: this.#approvals[approval.id] ?? { state: "pending" },
      // What needs a role is for someone else to decide, whatever the role of the asker.
      actions: approval.role ? { withdraw: () => act(() => api.delete(path)) } : { decide },
      isRepeated: [...this.#views.values()].some((other) => other.answer?.pending.some(({ id }) => id === approval.id) && isLater(other)),
    };
  }

  get awaitsApproval() {
    return Object.values(this.#approvals).some(({ state }) => state === "pending");
  }

  showApprovals() {
    for (const view of this.#views.values()) view.showApprovals();
  }
}
