// Form controls. An input is {element, read}, so that a form can send just what was changed.

import { ApiError } from "../js/api.js";
import { $, h, icon } from "../js/dom.js";
import { button, field } from "../js/ui.js";

const parts = (text, separator) =>
  text
    .split(separator)
    .map((part) => part.trim())
    .filter(Boolean);

/** `options` is a list of [value, label]. */
export const select = (options, chosen, attributes = {}) =>
  h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

export const searchBox = (label, value, oninput) =>
  h(
    ".search.grow",
    icon("search"),
    h("input", { type: "search", "aria-label": label, placeholder: label, value, oninput }),
  );

/** Blank reads as null. */
export function textInput(label, value, hint, attributes = {}) {
  const control = h("input", { value, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
  return { element: field(label, control, hint), read: () => control.value.trim() || null };
}

export function longInput(label, value, hint, attributes = {}) {
  const control = h("textarea", { rows: 4, ...attributes }, value);
  return { element: field(label, control, hint), read: () => control.value };
}

export function secretInput(label, hint, attributes) {
  const control = h("input", { type: "password", autocomplete: "new-password", ...attributes });
  return { element: field(label, control, hint), read: () => control.value || null };
}

export function choiceInput(label, options, chosen, hint) {
  const control = select(options, chosen ?? "");
  return { element: field(label, control, hint), read: () => control.value || null };
}

export const readAs = ({ element, read }, convert) => ({ element, read: () => convert(read()) });

export const numberInput = (label, value, hint, attributes) =>
  readAs(
    textInput(label, value, hint, { type: "number", min: 0, step: "any", ...attributes }),
    (text) => text && Number(text),
  );

export const wordsInput = (label, words, hint, attributes) =>
  readAs(textInput(label, words.join(", "), hint, attributes), (text) => parts(text ?? "", /[,;\s]/));

export const linesInput = (label, lines, hint) =>
  readAs(longInput(label, lines.join("\n"), hint), (text) => parts(text, "\n"));

export function checkInput(label, checked, hint, disabled = false) {
  const control = h("input", { type: "checkbox", checked, disabled });
  const element = h("label.check", control, h("span", label, h("span.muted.small", hint)));
  return { element, read: () => control.checked };
}

/** Rows of a name and a value, read as an object. A blank value reads as null. With `lists`, a name may be repeated. */
export function pairsInput(noun, pairs, valueAttributes = {}, { lists = false } = {}) {
  function row([name, value]) {
    const remove = () => {
      element.remove();
      add.focus();
    };
    const element = h(
      ".row",
      h("input", {
        "aria-label": `Name of the ${noun}`,
        placeholder: "Name",
        value: name,
        required: true,
        autocapitalize: "off",
      }),
      h("input", { "aria-label": `Value of the ${noun}`, placeholder: "Value", value, ...valueAttributes }),
      button(`Remove the ${noun}`, remove, { kind: "quiet square", icon: "close" }),
    );
    return element;
  }
  function read() {
    const given = [...rows.children].map(({ children: [name, value] }) => [name.value.trim(), value.value || null]);
    const twice = given.find(([name], at) => given.findIndex(([other]) => other === name) < at);
    if (twice && !lists) throw mistake(`The ${noun} “${twice[0]}” is there twice.`);
    const valuesOf = (name) => given.filter(([other]) => other === name).map(([, value]) => value);
    return Object.fromEntries(given.map(([name, value]) => [name, valuesOf(name).length > 1 ? valuesOf(name) : value]));
  }
  const rowsOf = ([name, value]) => [value].flat().map((each) => row([name, each]));
  const rows = h(".stack.tight.optional", Object.entries(pairs).flatMap(rowsOf));
  const add = button(`Add ${noun}`, () => $("input", rows.appendChild(row([]))).focus(), {
    kind: "small",
    icon: "plus",
  });
  return { element: h(".stack.tight", rows, h(".row", add)), read };
}

/** An error in what was typed, which a form shows as it does the hub's. */
export const mistake = (text) => new ApiError(text, 400);

export const elements = (inputs) => Object.values(inputs).map((input) => input.element);
export const values = (inputs) => Object.fromEntries(Object.entries(inputs).map(([key, input]) => [key, input.read()]));

/** A function that gives the values that differ from those of now. */
export function watch(inputs) {
  const before = values(inputs);
  const differs = ([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key]);
  return () => Object.fromEntries(Object.entries(values(inputs)).filter(differs));
}
