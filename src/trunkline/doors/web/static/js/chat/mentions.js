// Completing an agent's name after "@".

import { api } from "../api.js";
import { $, fill, h } from "../dom.js";
import { folded } from "../format.js";
import { _ } from "../translation.js";

const SHOWN = 6;
const FRESH_MILLISECONDS = 30_000;

const input = $("#message");
const list = $("#mentions");
let asked = null;
let found = [];
let active = 0;

/** Whether the key was for the list. */
export function mentionsTake({ key }) {
  const count = found.length;
  if (!count || typed() === undefined) return show([]);
  const step = { ArrowDown: 1, ArrowUp: count - 1 }[key];
  if (step !== undefined) show(found, (active + step) % count);
  else if (key === "Enter" || key === "Tab") choose(found[active]);
  else if (key === "Escape") show([]);
  else return false;
  return true;
}

function typed() {
  const { value, selectionStart: caret } = input;
  return /(?:^|\s|[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Thai}])[@＠]([\p{L}\p{M}\p{N}_.-]*)$/u.exec(value.slice(Math.max(0, caret - 100), caret))?.[1];
}

async function update() {
  if (typed() === undefined) return show([]);
  if (!asked) setTimeout(() => (asked = null), FRESH_MILLISECONDS);
  const agents = await (asked ??= api.get("/api/agents").catch(() => []));
  if (typed() === undefined || document.activeElement !== input) return;
  const wanted = folded(typed());
  const fitting = agents.filter(({ name, title, status }) => status !== "disabled" && folded(`${name} ${title}`).includes(wanted));
  const rank = ({ name }) => folded(name).startsWith(wanted) + (folded(name) === wanted);
  show(fitting.sort((one, other) => rank(other) - rank(one)).slice(0, SHOWN));
}

function show(agents, chosen = 0) {
  [found, active] = [agents, chosen];
  const option = (agent, at) =>
    h(
      ".nav-link",
      { id: `mention-${at}`, role: "option", "aria-selected": at === active, onclick: () => choose(agent) },
      h("strong.truncate", `@${agent.name}`),
      h("span.muted.truncate.grow", agent.status === "ready" ? agent.description : _("Unavailable")),
    );
  fill(list, found.map(option)).hidden = !found.length;
  if (found.length) input.setAttribute("aria-activedescendant", `mention-${active}`);
  else input.removeAttribute("aria-activedescendant");
}

function choose({ name }) {
  const caret = input.selectionStart;
  input.setRangeText(`${name} `, caret - typed().length, caret, "end");
  input.dispatchEvent(new Event("input"));
}

for (const name of ["input", "click"]) input.addEventListener(name, update);
input.addEventListener("blur", () => show([]));
list.addEventListener("mousedown", (event) => event.preventDefault());
