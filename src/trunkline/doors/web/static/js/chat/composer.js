import { $, fill } from "../dom.js";
import { now } from "../format.js";
import { host } from "../host.js";
import { _ } from "../translation.js";
import { note } from "../ui.js";
import { attached, setAttached } from "./attachments.js";
import { mentionsTake } from "./mentions.js";

const RESEND_SECONDS = 120;

const hasKeyboard = matchMedia("(hover: hover), (pointer: none)");
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Composer {
  #input = $("#message");
  #drafts;
  #onSend;
  #conversation;
  #sending = new WeakSet();

  /** `onSend` is called as a message goes out, and again if it comes back. */
  constructor(drafts, onSend) {
    [this.#drafts, this.#onSend] = [drafts, onSend];
    this.#input.addEventListener("input", () => this.#changed());
    this.#input.addEventListener("keydown", (event) => {
      if (event.isComposing || event.keyCode === 229) return;
      const sends = event.key === "Enter" && !event.shiftKey && (hasKeyboard.matches || event.ctrlKey || event.metaKey);
      if (mentionsTake(event)) event.preventDefault();
      else if (sends) this.#submit(event);
    });
    $("#composer").addEventListener("submit", (event) => this.#submit(event));
    $("#stop").addEventListener("click", () => this.#stop());
  }

  open(conversation) {
    const typedEarly = this.#conversation ? "" : this.#input.value;
    this.#conversation = conversation;
    setAttached([]);
    this.#input.value = (this.#drafts.typed.get(conversation.id) ?? "") + typedEarly;
    fill($("#problem"));
    this.#changed();
    this.focus();
  }

  /** Deal with a message that was on its way when the page was left. Its key makes a second sending harmless. */
  resume() {
    const lost = this.#drafts.unconfirmed.get(this.#conversation.id);
    if (!lost || lost.returned) return;
    if (!lost.hadFiles && now() - lost.at < RESEND_SECONDS) this.send({ ...lost, files: [] });
    else this.#giveBack(this.#conversation, lost, [], _("This message may not have been sent."));
  }

  focus() {
    if (hasKeyboard.matches && host.mayTakeFocus()) this.#input.focus();
  }

  showButtons() {
    const [running, isEmpty] = [this.#conversation.running.some((view) => view.id), !this.#input.value.trim()];
    if (!running && document.activeElement === $("#stop")) this.focus();
    $("#stop").hidden = !running;
    $("#send").hidden = running && isEmpty;
    $("#send").disabled = isEmpty;
  }

  async send({ text, agent, files }) {
    const conversation = this.#conversation;
    if (this.#sending.has(conversation)) return;
    const { id } = conversation;
    const earlier = this.#drafts.unconfirmed.get(id);
    const message = { text, agent, key: earlier?.text === text ? earlier.key : newKey(), at: now(), hadFiles: files.length > 0 };
    this.#drafts.unconfirmed.set(id, message);
    this.#sending.add(conversation);
    fill($("#problem"));
    const stored = conversation.send(message, files);
    this.#onSend();
    try {
      await stored;
      this.#drafts.unconfirmed.set(id, null);
      if (conversation === this.#conversation) {
        this.#drafts.typed.set(id, null); // a new thread has its own id by now
        this.#changed();
      }
    } catch (error) {
      this.#giveBack(conversation, message, files, error.message);
      this.#onSend();
    } finally {
      this.#sending.delete(conversation);
    }
  }

  #giveBack(conversation, message, files, why) {
    const { typed, unconfirmed } = this.#drafts;
    const isOpen = conversation === this.#conversation;
    const text = [message.text, isOpen ? this.#input.value : typed.get(conversation.id)].filter(Boolean).join("\n\n");
    typed.set(conversation.id, text);
    unconfirmed.set(conversation.id, { ...message, returned: true });
    fill($("#problem"), note("bad", isOpen ? why : _("Your message in another chat is kept there as a draft. {why}", { why })));
    if (!isOpen) return;
    this.#input.value = text;
    setAttached([...files, ...attached]);
    this.#changed();
  }

  #submit(event) {
    event.preventDefault();
    const message = { text: this.#input.value.trim().toWellFormed(), files: attached };
    if (!message.text || this.#sending.has(this.#conversation)) return;
    this.send(message);
    this.#input.value = "";
    setAttached([]);
    this.#changed();
    this.focus();
  }

  #stop() {
    const stopping = this.#conversation.running.filter((view) => view.id).map((view) => this.#conversation.stop(view));
    Promise.all(stopping).catch((error) => fill($("#problem"), note("bad", _("The turn was not stopped. {why}", { why: error.message }))));
  }

  #changed() {
    const { style } = this.#input;
    style.height = "";
    if (this.#input.value) style.height = `${this.#input.scrollHeight}px`;
    this.#drafts.typed.set(this.#conversation.id, this.#input.value);
    this.showButtons();
  }
}
