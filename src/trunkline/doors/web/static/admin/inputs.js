// Form controls. An input is {element, read}, so that a form can send just what was changed.

import { apiError, parseJson, request } from "../js/api.js";
import { $, h, icon } from "../js/dom.js";
import { button, field } from "../js/ui.js";

/** `options` is a list of [value, label]. */
export function select(options, chosen, attributes = {}) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, options.map(option));
}

export function searchBox(label, value, oninput) {
  const control = h("input", { type: "search", "aria-label": label, placeholder: label, value, oninput });
  return h(".search.grow", icon("search"), control);
}

/** Blank reads as null. */
export function textInput(label, value, hint, attributes = {}) {
  const control = h("input", { value, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
  return { element: field(label, control, hint), read: () => control.value.trim() || null };
}

export function longInput(label, value, hint, attributes = {}) {
  const control = h("textarea", { rows: 4, ...attributes }, value);
  return { element: field(label, control, hint), read: () => control.value };
}

export const codeInput = (label, value, hint, attributes) =>
  longInput(label, value, hint, { class: "code", spellcheck: "false", ...attributes });

export function secretInput(label, hint, attributes) {
  const control = h("input", { type: "password", autocomplete: "new-password", ...attributes });
  return { element: field(label, control, hint), read: () => control.value || null };
}

export function choiceInput(label, options, chosen) {
  const control = select(options, chosen ?? "");
  return { element: field(label, control), read: () => control.value || null };
}

export const readAs = ({ element, read }, convert) => ({ element, read: () => convert(read()) });

export const numberInput = (label, value, hint, attributes) =>
  readAs(
    textInput(label, value, hint, { type: "number", min: 0, step: "any", ...attributes }),
    (text) => text && Number(text),
  );

export const wordsInput = (label, words, hint, attributes) =>
  readAs(textInput(label, words.join(", "), hint, attributes), (text) => text?.match(/[^,;\s]+/g) ?? []);

export const linesInput = (label, lines, hint) =>
  readAs(longInput(label, lines.join("\n"), hint), (text) => text.match(/\S(?:.*\S)?/g) ?? []);

export function checkInput(label, checked, hint, disabled = false) {
  const control = h("input", { type: "checkbox", checked, disabled });
  const element = h("label.check", control, h("span", label, h("span.muted.small", hint)));
  return { element, read: () => control.checked };
}

/** A list that can grow and shrink, which reads as an array. `inputFor(item, remove)` gives one item's input. */
export function listInput(noun, items, blank, inputFor) {
  const inputs = new Set();
  function append(item) {
    const input = inputFor(item, () => {
      inputs.delete(input);
      input.element.remove();
      list.dispatchEvent(new Event("input", { bubbles: true }));
      add.focus();
    });
    inputs.add(input);
    return list.appendChild(input.element);
  }
  const list = h(".stack.optional");
  const add = button(`Add ${noun}`, () => $("input", append(blank)).focus(), { kind: "small", icon: "plus" });
  items.forEach(append);
  return { list, footer: h(".row", add), read: () => [...inputs].map((input) => input.read()) };
}

/** Rows of a name and a value, read as an object. A blank value reads as null. With `lists`, a name may be repeated. */
export function pairsInput(noun, pairs, valueAttributes = {}, { lists = false } = {}) {
  function row([name, value], remove) {
    const nameAttributes = { placeholder: "Name", value: name, required: true, autocapitalize: "off" };
    const nameBox = h("input", { "aria-label": `Name of the ${noun}`, ...nameAttributes });
    const valueBox = h("input", { "aria-label": `Value of the ${noun}`, placeholder: "Value", value, ...valueAttributes });
    const removal = button(`Remove the ${noun}`, remove, { kind: "quiet square", icon: "close" });
    return { element: h(".row", nameBox, valueBox, removal), read: () => [nameBox.value.trim(), valueBox.value || null] };
  }
  function read() {
    const given = rows.read();
    const twice = given.find(([name], at) => given.findIndex(([other]) => other === name) < at);
    if (twice && !lists) throw mistake(`The ${noun} “${twice[0]}” is there twice.`);
    const valuesOf = (name) => given.filter(([other]) => other === name).map(([, value]) => value);
    return Object.fromEntries(given.map(([name, value]) => [name, valuesOf(name).length > 1 ? valuesOf(name) : value]));
  }
  const rowsOf = ([name, value]) => [value].flat().map((each) => [name, each]);
  const rows = listInput(noun, Object.entries(pairs).flatMap(rowsOf), [], row);
  rows.list.classList.add("tight");
  return { element: h(".stack.tight", rows.list, rows.footer), read };
}

/** An error in what was typed, which a form shows as it does the hub's. */
export const mistake = (text) => apiError(text, 400);

export const elements = (inputs) => Object.values(inputs).map((input) => input.element);
export const values = (inputs) => Object.fromEntries(Object.entries(inputs).map(([key, input]) => [key, input.read()]));

const editable = (resource) => resource.settings ?? resource;

/** Reads `address` again. Gives the `stale` ones of `keys`, and `headers` by which the hub refuses a write after a later change. */
export async function reread(address, opened, keys) {
  const response = await request("GET", address);
  const current = editable(parseJson(await response.text()));
  const stale = keys.filter((key) => JSON.stringify(editable(opened)[key]) !== JSON.stringify(current[key]));
  return { stale: stale.join(", ").replaceAll("_", " "), headers: { "If-Match": response.headers.get("ETag") ?? "*" } };
}

/** Save `changes`, unless they would overwrite what was saved after the form was drawn from `opened`. */
export async function saveChanges(address, changes, opened, advice = "Copy your changes, reload the page and make them again.") {
  const { stale, headers } = await reread(address, opened, Object.keys(changes));
  if (stale) throw mistake(`Nothing was saved, because this was changed elsewhere in the meantime: ${stale}. ${advice}`);
  return (await request("PATCH", address, changes, { headers })).json();
}

/** Delete what was shown as `opened`, unless it has changed since. */
export async function removeAsShown(address, opened) {
  const { stale, headers } = await reread(address, opened, Object.keys(editable(opened)));
  if (stale) throw mistake(`Nothing was removed, because this was changed elsewhere in the meantime: ${stale}. Reload the page.`);
  const response = await request("DELETE", address, undefined, { headers });
  return response.status === 204 ? null : response.json();
}

/** A function that gives the values that differ from those of now. */
export function watch(inputs) {
  const before = values(inputs);
  const differs = ([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key]);
  return () => Object.fromEntries(Object.entries(values(inputs)).filter(differs));
}
