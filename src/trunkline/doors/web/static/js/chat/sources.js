// The Data source panel: where an answer's figures came from.

import { api } from "../api.js";
import { chart } from "../chart.js";
import { fill, h, icon } from "../dom.js";
import { dateTime, number } from "../format.js";
import { dialog } from "../overlays.js";
import { _, ngettext } from "../translation.js";
import { badge, button, facts, load, note, table } from "../ui.js";
import { codeBlock } from "./markdown.js";

const FRESHNESS = { fresh: [_("Fresh"), "good"], overdue: [_("Overdue"), "warn"], unknown: [_("Unknown"), ""] };
const ROWS_AT_ONCE = 100;
const MAX_BARS = 24;
const MAX_POINTS = 400;

const section = (title, ...content) => h("section.stack.tight", h("h4", title), content);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const asJson = (value, label) => codeBlock(JSON.stringify(value, null, 2), "json", label);
const isNumeric = (rows, at) =>
  rows.some((row) => typeof row[at] === "number") && rows.every((row) => typeof (row[at] ?? 0) === "number");

function allowedAge(seconds) {
  if (seconds >= 86400) return ngettext("{count} day", "{count} days", seconds / 86400);
  if (seconds >= 3600) return ngettext("{count} hour", "{count} hours", seconds / 3600);
  if (seconds >= 60) return ngettext("{count} minute", "{count} minutes", seconds / 60);
  return ngettext("{count} second", "{count} seconds", seconds);
}

/** One figure for each of a few different labels, in the first column, suits a chart. Dates in order suit a line. */
function chartOf({ columns, rows, units }) {
  const figures = [...columns.keys()].filter((at) => at > 0 && isNumeric(rows, at));
  const labels = rows.map((row) => asText(row[0] ?? _("(none)")));
  const isTime = labels.every((label, at) => /^\d{4}(-[\dWQ]|$)/.test(label) && (!at || label > labels[at - 1]));
  const fits = rows.length > 1 && rows.length <= (isTime ? MAX_POINTS : MAX_BARS) && new Set(labels).size === rows.length;
  if (!fits || !figures.length) return null;

  const drawing = h("");
  const draw = (at) => {
    const series = [{ name: columns[at], values: rows.map((row) => row[at]), unit: units?.[at] }];
    fill(drawing, chart(_("{figure} by {label}", { figure: columns[at], label: columns[0] }), labels, series, isTime && rows.length > 3 ? "line" : "bars"));
  };
  draw(figures[0]);
  const options = figures.map((at) => h("option", { value: at }, columns[at]));
  const choice = h("select", { "aria-label": _("Column to chart"), onchange: () => draw(choice.value) }, options);
  const caption = h(".row.muted.small", figures.length > 1 ? choice : `${columns[figures[0]]} `, _("by {label}", { label: columns[0] }));
  return h(".card.stack.charted", caption, drawing);
}

/** A long fraction is rounded. Its title and the CSV have every digit. */
function cell(value) {
  if (value === null) return h("span.muted", "null");
  if (typeof value !== "number" || Number.isInteger(value)) return asText(value);
  return h("span", { title: value }, String(Number(Math.abs(value) < 1 ? value.toPrecision(4) : value.toFixed(4))));
}

function resultOf({ columns, rows, truncated }, csv) {
  const headings = columns.map((title, at) => ({ title, number: isNumeric(rows, at) }));
  const shown = h(".stack.tight.rows");
  const show = (count) => {
    const more = count < rows.length && button(_("Show more rows"), () => show(count * 4), { kind: "small" });
    fill(shown, table(_("Rows"), headings, rows.slice(0, count).map((row) => row.map(cell))), more);
  };
  show(ROWS_AT_ONCE);
  const counted = ngettext("{count} row", "{count} rows", rows.length);
  const count = truncated ? _("{rows}. The query had more, which are left out.", { rows: counted }) : counted;
  const download = h("a.button.small", { href: csv, download: true }, icon("download"), "CSV");
  return section(_("Rows"), shown, h(".row.between", h("span.muted.small", count), download));
}

function queryOf({ text, dialect, parameters }) {
  const named = Array.isArray(parameters)
    ? parameters.map((value, at) => [`$${at + 1}`, value])
    : Object.entries(parameters?.constructor === Object ? parameters : { parameters });
  const values = named.filter(([, value]) => value !== undefined).map(([name, value]) => h("code", `${name} = ${JSON.stringify(value)}`));
  return section(_("Query"), codeBlock(text, dialect === "http" ? "http" : "sql", dialect ?? "query"), values);
}

function lineageOf(lineage, ages) {
  const row = ({ source, as_of, max_age_seconds }, at) => [
    h("code", source),
    h("span", { title: as_of }, ages[at].age),
    max_age_seconds === undefined ? _("not given") : allowedAge(max_age_seconds),
    badge(...FRESHNESS[ages[at].freshness]),
  ];
  return section(_("Lineage"), table(_("Lineage"), [_("Source"), _("Age"), _("Allowed age"), _("Freshness")], lineage.map(row)));
}

function envelopeOf({ payload, ages }, csv) {
  const { query, semantics = [], lineage = [], confidence = {}, governance = {}, result } = payload;
  const marks = [
    confidence.score !== undefined && badge(_("Confidence {percent}%", { percent: number(confidence.score * 100) })),
    confidence.sampled && badge(_("Based on a sample"), "warn"),
    ...(governance.flags ?? []).map((flag) => badge(flag, "accent")),
  ].filter(Boolean);
  const meaning = ({ term, definition, scope }) => [term, [definition, " ", scope && badge(scope)]];
  const whole = h("details", { ontoggle: () => whole.childElementCount < 2 && whole.append(asJson(payload, "json")) });
  return [
    marks.length > 0 && h(".row.wrap", marks),
    confidence.caveats?.map((caveat) => note("warn", caveat)),
    result && chartOf(result),
    query && queryOf(query),
    semantics.length > 0 && section(_("Definitions"), facts(semantics.map(meaning))),
    lineage.length > 0 && lineageOf(lineage, ages),
    result && resultOf(result, csv),
    fill(whole, h("summary.muted.small", _("All that the agent sent"))),
  ];
}

export function openSources({ thread_id, turn_id }) {
  const content = h(".stack.loose.sources");
  dialog(_("Data source"), content, "drawer");
  load(content, async () => {
    const { at, sources } = await api.get(`/web/threads/${thread_id}/sources/${turn_id}`);
    const shown = (source, index) =>
      h(
        "section.stack",
        h("h3", sources.length > 1 && `${index + 1}. `, source.agent ? _("From {agent}", source) : _("From the assistant")),
        source.ages ? envelopeOf(source, `/api/turns/${turn_id}/sources/${index}.csv`) : asJson(source.payload, source.uri),
      );
    return [sources.map(shown), h("p.muted.small", _("This is what the agent reported. Ages are as of the answer, on {time}.", { time: dateTime(at) }))];
  });
}
