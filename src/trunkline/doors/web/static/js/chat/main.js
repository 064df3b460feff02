// The chat page: which thread is open, and how its parts hear of each other.

import { whoAmI } from "../api.js";
import { $, fill, h } from "../dom.js";
import { host } from "../host.js";
import { setTitle } from "../shell.js";
import { _ } from "../translation.js";
import { button, empty, load } from "../ui.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { draftsOf } from "./drafts.js";
import { openApproval, openInbox, refreshInbox } from "./inbox.js";
import { scrollToEnd } from "./scrolling.js";
import { ThreadList } from "./threads.js";
import { sampleSwitch, welcome } from "./welcome.js";

const [POLL_SECONDS, IDLE_POLL_SECONDS] = [4, 30];
const ENDINGS = { completed: _("The answer has arrived."), failed: _("The turn has failed."), stopped: _("The turn has ended early.") };

const stage = $("#conversation");
let me, drafts, composer, conversation, nextPoll;

const threads = new ThreadList({
  renamed: (id) => id === conversation.id && catchUp(true),
  deleted(id) {
    for (const slot of Object.values(drafts)) slot.set(id, null);
    if (id === conversation.id) go("/");
  },
});
$("#inbox").addEventListener("click", () => openInbox(() => catchUp(true)));
const showOptions = (control) => threads.showOptions(control, { thread_id: conversation.id, title: conversation.title });
const options = button(_("Options for this chat"), showOptions, { kind: "quiet square", icon: "more" });

const pathOf = (id) => (id ? `/threads/${id}` : "/");
const ask = (text) => composer.send({ text, files: [] });

/** Learn what has happened elsewhere: in another tab, or by someone's approval. What fails is tried at the next poll. */
async function catchUp(surely = false) {
  const open = conversation;
  await Promise.allSettled([threads.refresh(), refreshInbox()]);
  const changed = surely || open.awaitsApproval || (threads.find(open.id)?.updated ?? open.updated) !== open.updated;
  if (open.id && open.element.isConnected && changed) await open.sync().catch(() => {});
  open.followRunning();
  clearTimeout(nextPoll);
  nextPoll = setTimeout(() => document.hidden || catchUp(), 1000 * (conversation.awaitsApproval ? POLL_SECONDS : IDLE_POLL_SECONDS));
}

function showState() {
  const { id, title } = conversation;
  if (id && !threads.find(id) && host.path() === "/") catchUp();
  host.replacePath(pathOf(id));
  setTitle(title || (id ? _("Chat") : _("New chat")));
  options.hidden = !title;
  threads.mark(id);
  composer.showButtons();
}

/** A new thread shows its welcome for as long as it has no turn. */
function showTurns() {
  const shown = conversation.id || conversation.element.firstChild ? conversation.element : welcome(me, ask);
  if (!shown.isConnected) fill(stage, shown);
  scrollToEnd();
}

async function openThread() {
  conversation?.close();
  const id = /^\/threads\/([^/]+)$/.exec(host.path())?.[1] ?? "";
  const opened = (conversation = new Conversation(id, (message) => composer.send(message)));
  opened.addEventListener("change", showState);
  opened.addEventListener("decision", () => {
    scrollToEnd();
    catchUp();
  });
  opened.addEventListener("answer", ({ detail: answer }) => {
    fill($("#announcer"), ENDINGS[answer.outcome], answer.pending.length > 0 && [" ", _("An action waits for approval.")]);
    catchUp(true);
  });
  composer.open(opened);
  showState();
  await load(fill(stage), async () => {
    if (!id) return welcome(me, ask);
    try {
      await opened.sync();
      return opened.element;
    } catch (error) {
      if (error.status !== 404) throw error;
      const start = h("a.button", { href: "/", "data-thread": "" }, _("Start a new chat"));
      return empty("chat", _("This chat is not here"), h("p", _("It was deleted, or it belongs to someone else.")), start);
    }
  });
  if (opened !== conversation) return;
  scrollToEnd();
  composer.resume();
  catchUp();
}

function go(path) {
  if (path !== host.path()) host.pushPath(path);
  openThread();
}

function start() {
  drafts = draftsOf(me.user);
  composer = new Composer(drafts, showTurns);
  fill($("#actions"), me.samples.length > 0 && sampleSwitch(me), options);
  if (!me.language_model) $("#mode").textContent = me.mode;
  addEventListener("popstate", () => host.path() === pathOf(conversation.id) || openThread());
  addEventListener("click", (event) => {
    const link = event.target.closest("a[data-thread]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.pathname);
  });
  document.addEventListener("visibilitychange", () => {
    conversation.followRunning();
    if (!document.hidden) catchUp();
  });
  const linked = new URLSearchParams(location.search).get("approval");
  if (linked) openApproval(linked, () => catchUp(true));
  threads.load();
  openThread();
}

load(stage, async () => {
  me = await whoAmI();
  if (me.user) start();
  else location.assign("/signin");
});
