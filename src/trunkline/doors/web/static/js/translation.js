// The page's sentences in its language. The hub puts the catalogue in the page.

export const language = document.documentElement.lang;

const catalogue = JSON.parse(document.getElementById("catalogue").content);
const plurals = new Intl.PluralRules(language);

const filled = (template, values) => template.replace(/\{(\w+)\}/g, (whole, name) => values[name]);

export function _(template, values) {
  return filled(catalogue[template] ?? template, values);
}

/** The templates get the number as `count`. None of the languages has more than two forms. */
export function ngettext(singular, plural, count) {
  const forms = catalogue[singular] ?? [singular, plural];
  const form = forms.at(plurals.select(count) === "one" ? 0 : -1);
  return filled(form, { count: count.toLocaleString(undefined, { maximumFractionDigits: 2 }) });
}
