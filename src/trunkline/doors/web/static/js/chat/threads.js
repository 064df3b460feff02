import { api } from "../api.js";
import { $, debounced, fill, h } from "../dom.js";
import { confirmed, formDialog, menu } from "../overlays.js";
import { _ } from "../translation.js";
import { button, field, load } from "../ui.js";

const PAGE = 50;
const AGES = [[_("Today"), 0], [_("Yesterday"), 1], [_("Past week"), 7], [_("Past month"), 30], [_("Earlier"), Infinity]];

function ageOf({ updated }) {
  const daysBefore = (new Date().setHours(0, 0, 0, 0) / 1000 - updated) / 86400;
  return AGES.find(([, days]) => daysBefore <= days)[0];
}

export class ThreadList {
  #element = $("#threads");
  #search = $("#search");
  #threads = [];
  #hasMore = false;
  #open = "";
  #drawn;
  #page;

  /** `page` has `renamed(id)` and `deleted(id)`. */
  constructor(page) {
    this.#page = page;
    this.#search.addEventListener("input", debounced(() => this.load()));
  }

  load() {
    return load(this.#element, async () => {
      const [words, found] = await this.#fetch();
      if (words === this.#search.value) {
        this.#threads = found;
        this.#hasMore = found.length === PAGE;
      }
      return this.#items();
    });
  }

  /** Take in the newest threads, and keep the older pages that were loaded. */
  async refresh() {
    const [words, found] = await this.#fetch();
    if (words !== this.#search.value) return;
    const ids = new Set(found.map((thread) => thread.thread_id));
    const isOlder = (thread) => found.length === PAGE && thread.updated < found.at(-1).updated && !ids.has(thread.thread_id);
    const older = this.#threads.filter(isOlder);
    this.#threads = [...found, ...older];
    if (!older.length) this.#hasMore = found.length === PAGE;
    this.#draw();
  }

  find(id) {
    return this.#threads.find((thread) => thread.thread_id === id);
  }

  mark(id) {
    this.#open = id;
    for (const link of this.#element.querySelectorAll("a")) link.ariaCurrent = link.dataset.thread === id ? "page" : null;
  }

  async #fetch(before) {
    const words = this.#search.value;
    return [words, await api.get("/api/threads", { q: words.trim(), before, limit: PAGE })];
  }

  /** Only when something visible has changed, and without losing the focus. */
  #draw() {
    if (this.#drawn === this.#signature() && !$("[role=alert]", this.#element)) return;
    const focused = document.activeElement.closest(".thread")?.firstChild.dataset.thread;
    fill(this.#element, this.#items());
    if (focused) $(`[data-thread="${focused}"]`)?.focus();
  }

  #signature() {
    return JSON.stringify([this.#hasMore, this.#threads.map((thread) => [thread.thread_id, thread.title, ageOf(thread)])]);
  }

  #items() {
    this.#drawn = this.#signature();
    if (!this.#threads.length) return h("p.sidebar-label", this.#search.value ? _("No chat matches that.") : _("Your chats will appear here."));
    const showMore = async () => {
      const [words, found] = await this.#fetch(this.#threads.at(-1).updated);
      if (words !== this.#search.value) return;
      this.#threads.push(...found);
      this.#hasMore = found.length === PAGE;
      this.#draw();
      if (found.length) $(`[data-thread="${found[0].thread_id}"]`).focus();
    };
    return [
      [...Map.groupBy(this.#threads, ageOf)].map(([age, group]) => [h(".sidebar-label", age), group.map((each) => this.#item(each))]),
      this.#hasMore && button(_("Show more"), showMore, { kind: "quiet small" }),
    ];
  }

  #item(thread) {
    const { thread_id: id, title } = thread;
    const link = { href: `/threads/${id}`, title, "data-thread": id, "aria-current": id === this.#open ? "page" : null };
    const options = button(_("Options for {title}", { title }), (control) => this.showOptions(control, thread), { kind: "quiet small square", icon: "more" });
    return h(".thread", h("a.nav-link", link, h("span.truncate", title)), options);
  }

  showOptions(anchor, thread) {
    menu(anchor, [
      { label: _("Rename"), icon: "edit", action: () => this.#rename(thread) },
      { label: _("Export"), icon: "download", href: `/api/threads/${thread.thread_id}/export` },
      { label: _("Delete"), icon: "trash", danger: true, action: () => this.#delete(thread) },
    ]);
  }

  #rename({ thread_id: id, title }) {
    const save = async (values, close) => {
      await api.patch(`/api/threads/${id}`, values);
      close();
      Object.assign(this.find(id) ?? {}, values);
      this.#draw();
      this.#page.renamed(id);
    };
    const element = formDialog(_("Rename chat"), field(_("Title"), { name: "title", value: title, required: true, autocomplete: "off" }), _("Save"), save);
    $("input", element).focus();
    $("input", element).select();
  }

  async #delete({ thread_id: id, title }) {
    const { approvals } = await api.get(`/web/threads/${id}`);
    const waiting = Object.values(approvals).filter(({ state, outcome }) => state === "pending" || outcome === "running");
    const lost = waiting.map((approval) =>
      approval.role
        ? _("This also withdraws what waits for approval by {role}: {summary}", approval)
        : _("This also withdraws what waits for approval: {summary}", approval),
    );
    const warning = [_("“{title}” and its files will be gone for good.", { title }), ...lost].join(" ");
    if (!(await confirmed(_("Delete this chat?"), warning, _("Delete")))) return;
    await api.delete(`/api/threads/${id}?withdraw=${waiting.length > 0}`);
    this.#threads = this.#threads.filter((thread) => thread.thread_id !== id);
    this.#draw();
    this.#page.deleted(id);
  }
}
