// Completing an agent's name after "@".

import { api } from "../api.js";
import { $, fill, h } from "../dom.js";
import { folded } from "../format.js";

const SHOWN = 6;
const FRESH_MILLISECONDS = 30_000;

export class Mentions {
  #input = $("#message");
  #list = $("#mentions");
  #agents = null;
  #found = [];
  #active = 0;

  constructor() {
    for (const name of ["input", "click"]) this.#input.addEventListener(name, () => this.#update());
    this.#input.addEventListener("blur", () => this.#show([]));
    this.#list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  /** Whether the key was for the list. */
  takes({ key }) {
    const count = this.#found.length;
    if (!count || this.#typed() === undefined) return this.#show([]);
    const step = { ArrowDown: 1, ArrowUp: count - 1 }[key];
    if (step !== undefined) this.#show(this.#found, (this.#active + step) % count);
    else if (key === "Enter" || key === "Tab") this.#choose(this.#found[this.#active]);
    else if (key === "Escape") this.#show([]);
    else return false;
    return true;
  }

  #typed() {
    const { value, selectionStart: caret } = this.#input;
    return /(?:^|\s|[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Thai}])[@＠]([\p{L}\p{M}\p{N}_.-]*)$/u.exec(value.slice(Math.max(0, caret - 100), caret))?.[1];
  }

  async #update() {
    if (this.#typed() === undefined) return this.#show([]);
    if (!this.#agents) setTimeout(() => (this.#agents = null), FRESH_MILLISECONDS);
    const agents = await (this.#agents ??= api.get("/api/agents").catch(() => []));
    if (this.#typed() === undefined || document.activeElement !== this.#input) return;
    const typed = folded(this.#typed());
    const fitting = agents.filter(({ name, title, status }) => status !== "disabled" && folded(`${name} ${title}`).includes(typed));
    const rank = ({ name }) => folded(name).startsWith(typed) + (folded(name) === typed);
    this.#show(fitting.sort((one, other) => rank(other) - rank(one)).slice(0, SHOWN));
  }

  #show(found, active = 0) {
    [this.#found, this.#active] = [found, active];
    const option = (agent, at) =>
      h(
        ".nav-link",
        { id: `mention-${at}`, role: "option", "aria-selected": at === active, onclick: () => this.#choose(agent) },
        h("strong.truncate", `@${agent.name}`),
        h("span.muted.truncate.grow", agent.status === "ready" ? agent.description : "Unavailable"),
      );
    fill(this.#list, found.map(option)).hidden = !found.length;
    if (found.length) this.#input.setAttribute("aria-activedescendant", `mention-${active}`);
    else this.#input.removeAttribute("aria-activedescendant");
  }

  #choose({ name }) {
    const caret = this.#input.selectionStart;
    this.#input.setRangeText(`${name} `, caret - this.#typed().length, caret, "end");
    this.#input.dispatchEvent(new Event("input"));
  }
}
