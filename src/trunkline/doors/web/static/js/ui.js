// The components that pages share. A tone is "accent", "good", "warn", "bad" or "".

import { $, fill, h, icon } from "./dom.js";
import { _ } from "./translation.js";

const TONE_ICONS = { good: "check", warn: "warning", bad: "warning" };
let serial = 0;

export const badge = (text, tone = "") => h("span.badge", { class: tone }, text);

export const note = (tone, content, ...actions) =>
  h(".note", { class: tone }, icon(TONE_ICONS[tone] ?? "info"), h(".grow", content), actions);

export const empty = (iconName, title, ...rest) => h(".empty", icon(iconName), h("strong", title), rest);

/** A list of [term, value]. Pairs with no value are left out. */
export function facts(pairs) {
  const given = pairs.filter((pair) => pair && (pair[1] ?? "") !== "");
  return h("dl.facts", given.map(([term, value]) => [h("dt", term), h("dd", value)]));
}

/** A column is a title, or {title, number: true} to align it right. */
export function table(label, columns, rows) {
  const align = (at) => ({ class: columns[at]?.number && "number" });
  const head = h("tr", columns.map((column, at) => h("th", { scope: "col", ...align(at) }, column.title ?? column)));
  const body = rows.map((row) => h("tr", row.map((cell, at) => h("td", align(at), cell))));
  return h(".table", { tabindex: 0, role: "group", "aria-label": label }, h("table", h("thead", head), h("tbody", body)));
}

export function toast(text, tone = "good") {
  const shown = $("#toasts").appendChild(note(tone, text));
  setTimeout(() => shown.remove(), tone === "bad" ? 8000 : 3000);
}

/** Run an action once at a time for a control, which keeps its focus meanwhile. */
async function busy(control, action, onError) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = true;
  try {
    await action();
  } catch (error) {
    if (error.status === undefined) console.error(error);
    onError(error);
  } finally {
    control.ariaDisabled = null;
  }
}

/** A modal dialog hides toasts, so there the error goes inside it. */
function report(error, control) {
  const body = control.closest(".dialog-body");
  if (!body) return toast(error.message, "bad");
  $(":scope > [role=alert]", body)?.remove();
  body.prepend(h("", { role: "alert" }, note("bad", error.message)));
}

/** `kind` holds classes, such as "primary small"; "square" shows the icon alone. Errors of `action` are shown. */
export function button(label, action, { kind = "", icon: iconName } = {}) {
  const bare = kind.includes("square") ? label : null;
  const onclick = () => busy(control, () => action(control), (error) => report(error, control));
  const attributes = { type: "button", class: kind, "aria-label": bare, title: bare, onclick };
  const control = h("button.button", attributes, iconName && icon(iconName), !bare && label);
  return control;
}

async function copy(text, control) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Over plain http there is no clipboard API.
  const holder = control.parentNode.appendChild(h("textarea.unseen", text));
  holder.select();
  document.execCommand("copy");
  holder.remove();
  control.focus();
}

/** `text` is a string, or a function that gives one. */
export function copyButton(text, label = _("Copy"), kind = "quiet small square") {
  const action = async (control) => {
    await copy(typeof text === "function" ? text() : text, control);
    $("use", control).setAttribute("href", "#icon-check");
    setTimeout(() => $("use", control).setAttribute("href", "#icon-copy"), 1500);
  };
  return button(label, action, { kind, icon: "copy" });
}

/** `control` is an element, or the attributes of an input. */
export function field(label, control, hint) {
  if (!(control instanceof Element)) control = h("input", control);
  control.id ||= `field-${++serial}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const described = hint && h("p.muted.small", { id: `${control.id}-hint` }, hint);
  return h(".field", h("label", { for: control.id }, label), control, described);
}

export function newPasswordField(label) {
  const input = { name: "password", type: "password", required: true, minlength: 12, autocomplete: "new-password" };
  return field(label, input, _("At least 12 characters."));
}

/** The hub names a field by its path: "extensions[0].uri: …" becomes "Extensions 1, uri: …". */
function withFieldInWords(message) {
  return message.replace(/^[a-z][\w.[\]]*(?=: )/, (path) => {
    const numbered = path.replace(/\[(\d+)\]/g, (_, index) => ` ${Number(index) + 1}`);
    const words = numbered.replaceAll(".", ", ").replaceAll("_", " ");
    return words[0].toUpperCase() + words.slice(1);
  });
}

/** `submit` gets the values by name, and the form. What it throws is shown above the button. */
export function form(children, label, submit, ...otherButtons) {
  const problem = h("", { role: "alert", hidden: true });
  const control = h("button.button.primary", label);
  const onsubmit = (event) => {
    event.preventDefault();
    problem.hidden = true;
    const action = () => submit(Object.fromEntries(new FormData(element)), element);
    busy(control, action, (error) => (fill(problem, note("bad", withFieldInWords(error.message))).hidden = false));
  };
  const element = h("form.stack", { onsubmit }, children, problem, h(".row.end.form-buttons", otherButtons, control));
  return element;
}

/** Fill an element with what `render` gives, with a skeleton before, and a retry after an error. The last call wins. */
export async function load(element, render) {
  const mine = (element.loading = {});
  if (!element.firstElementChild) fill(element, h(".skeleton", { role: "status", "aria-label": _("Loading") }));
  let shown;
  try {
    shown = await render();
  } catch (error) {
    if (error.status === undefined) console.error(error);
    const final = [400, 403, 404].includes(error.status);
    const again = !final && button(_("Try again"), () => load(fill(element), render), { kind: "small" });
    shown = h("", { role: "alert" }, note("bad", error.message, again));
  }
  if (element.loading === mine) fill(element, shown);
}
