// Inputs for roles and groups. A name counts only if it is spelled exactly, so they offer the known ones.

import { api } from "../js/api.js";
import { $, fill, h } from "../js/dom.js";
import { textInput } from "./inputs.js";

const folded = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

/** Split at commas, except inside a known name, as a directory's groups may have them. */
function namesIn(text, known) {
  const parts = text.split(",");
  const names = [];
  while (parts.length) {
    const length = parts.findLastIndex((_, at) => known.includes(parts.slice(0, at + 1).join(",").trim())) + 1;
    names.push(parts.splice(0, length || 1).join(",").trim());
  }
  return [...new Set(names.filter(Boolean))];
}

function doubt(name, known) {
  if (known.includes(name)) return null;
  const meant = known.find((each) => folded(each) === folded(name));
  const advice = meant ? ` Did you mean “${meant}”?` : "";
  return h("p", `“${name}” is new: no user has it, and no agent is kept to it.${advice}`);
}

/** Reads as one name or, if `value` is a list, as a list. Only an admin may see the known names. */
export function roleInput(label, value, hint, attributes = {}, { admin = true, without = [] } = {}) {
  const several = Array.isArray(value);
  const { element, read } = textInput(label, several ? value.join(", ") : value, hint, attributes);
  const control = $("input", element);
  const options = h("datalist", { id: `${control.id}-names` });
  const doubts = h(".small.optional", { "aria-live": "polite" });
  let known = several ? value : [];
  const names = () => (several ? namesIn(control.value, known) : [read()].filter(Boolean));

  function advise() {
    // A datalist completes the whole text, so each option begins with the names before the last comma.
    const before = several ? control.value.replace(/[^,]*$/, "").replace(/,$/, ", ") : "";
    const hidden = [...without, ...namesIn(before, known)];
    fill(options, known.filter((name) => !hidden.includes(name)).map((name) => h("option", { value: before + name })));
    const advice = (name) => (without.includes(name) ? h("p", `“${name}” gives no rights here.`) : doubt(name, known));
    fill(doubts, names().map(advice));
  }
  async function offer() {
    const { roles, groups } = await api.get("/api/roles");
    known = [...new Set([...roles, ...groups, ...known])];
    control.setAttribute("list", options.id);
    control.addEventListener("input", advise);
    advise();
  }
  element.append(options, doubts);
  if (admin) offer().catch(console.warn);
  return { element, read: several ? names : read };
}
