// Choosing an agent's tools, of which there may be thousands, and marking reads for approval.

import { fill, h } from "../../js/dom.js";
import { folded, number } from "../../js/format.js";
import { button, note } from "../../js/ui.js";
import { checkInput, searchBox } from "../inputs.js";

const ROWS_AT_ONCE = 50;
const SHARED_CREDENTIAL =
  "Every user of this agent can read whatever its credential reads through the chosen tools, unless each user links their own account. " +
  "Give it a credential with few rights, or limit the agent to roles.";

function toggle(label, hint, names, name, changed) {
  const { element, read } = checkInput(label, names.has(name), hint);
  element.addEventListener("change", () => {
    names[read() ? "add" : "delete"](name);
    changed?.();
  });
  return element;
}

/** `tools` reads as null while all are on offer, so that one that comes later is brought up for approval. */
export function toolInputs({ tools, lacks, keys, settings }) {
  const offersAll = settings.tools === null && !lacks;
  const names = tools.map((tool) => tool.name);
  const chosen = new Set(offersAll ? names : settings.tools);
  const marked = new Set(settings.approval);
  const entries = tools.map((tool) => ({ tool, text: folded(`${tool.name} ${tool.target} ${tool.description}`) }));
  entries.sort((one, other) => chosen.has(other.tool.name) - chosen.has(one.tool.name));
  const list = h(".stack.tight.choices", { role: "group", "aria-label": "Tools" });
  const status = h("span.muted.small.grow", { role: "status" });
  let found = entries;
  let shown = ROWS_AT_ONCE;

  function count() {
    const total = names.filter((name) => chosen.has(name)).length;
    status.textContent = `${number(total)} of ${number(names.length)} chosen, ${number(found.length)} found`;
  }
  function row({ tool: { name, target, description, read_only } }) {
    const effect = read_only ? "Only reads." : "Waits for approval.";
    const hint = [target && [h("code", target), " "], `${effect} ${description.slice(0, 200)}`];
    const label = ["Wait for approval", h("span.unseen", ` of ${name}`)];
    const mark = read_only && keys.includes("approval") && h(".marking", toggle(label, "", marked, name));
    const showMark = () => mark && (mark.hidden = !chosen.has(name));
    showMark();
    const changed = () => {
      showMark();
      count();
    };
    return [toggle(name, hint, chosen, name, changed), mark];
  }
  function show(rows) {
    shown = rows;
    const more = rows < found.length && h(".row", button("Show more tools", () => show(rows * 4), { kind: "small" }));
    fill(list, found.slice(0, rows).map(row), more);
    count();
  }
  function setFound(action) {
    for (const { tool } of found) chosen[action](tool.name);
    show(shown);
    list.dispatchEvent(new Event("input", { bubbles: true })); // so that the form knows it is edited
  }
  const search = searchBox("Search tools", "", ({ target }) => {
    const words = folded(target.value).split(/\s+/);
    found = entries.filter(({ text }) => words.every((word) => text.includes(word)));
    show(ROWS_AT_ONCE);
  });
  show(shown);

  const actions = [
    button("Choose all found", () => setFound("add"), { kind: "small" }),
    button("Clear all found", () => setFound("delete"), { kind: "small" }),
  ];
  const approval = () => [...marked].filter((name) => chosen.has(name));
  const readTools = () => (offersAll && chosen.size === names.length && !approval().length ? null : [...chosen]);
  return {
    tools: { element: h(".stack.tight", search, h(".row.wrap", status, actions), list), read: readTools },
    approval: { element: note("warn", SHARED_CREDENTIAL), read: () => (approval().length ? approval() : null) },
  };
}
