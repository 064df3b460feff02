// Simple charts. They need css/chart.css.

import { h, svg } from "./dom.js";

const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const isCurrency = (unit) => /^\P{L}$/u.test(unit) && unit !== "%";

/** `write` gives the digits of a number that has no sign. The unit "%" marks a fraction. */
function withUnit(value, unit, write) {
  const digits = write(Math.abs(unit === "%" ? value * 100 : value));
  const sign = value < 0 ? "-" : "";
  return sign + (unit === "%" ? `${digits}%` : isCurrency(unit) ? unit + digits : `${digits} ${unit}`.trim());
}

/** With as many decimals as it takes for a part to pass neither for nothing nor for the whole. */
function worded(value, unit = "") {
  const whole = unit === "%" ? 100 : 1;
  return withUnit(value, unit, (size) => {
    const small = size > 0 && size < 1 ? 2 - Math.floor(Math.log10(size)) : 0;
    const nearlyWhole = size < whole ? -Math.floor(Math.log10(whole - size)) : 0;
    const maximumFractionDigits = Math.min(20, Math.max(unit === "%" ? 1 : 2, small, nearlyWhole));
    return size.toLocaleString(undefined, { minimumFractionDigits: isCurrency(unit) ? 2 : 0, maximumFractionDigits });
  });
}

const colour = (at) => ({ "--series": `var(--series-${(at % 4) + 1})` });

/** The axis always holds zero. `place` gives a value's percentage along it. */
function axis(series) {
  const values = series.flatMap((each) => each.values).filter(Number.isFinite);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = Math.max((most - least) / 4, values.every(Number.isInteger) ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(least / step);
  const last = Math.max(Math.ceil(most / step), first + 1);
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
  return { ticks, place: (value) => ((value / step - first) / (last - first)) * 100 };
}

function bars(labels, series, { place }) {
  const bar = (value, unit, at) => {
    const [from, to] = [place(Math.min(value, 0)), place(Math.max(value, 0))];
    const style = { ...colour(at), "margin-left": `${from}%`, width: `${to - from}%` };
    return h(".chart-track", Number.isFinite(value) ? h(".chart-bar", { style, "data-value": worded(value, unit) }) : "–");
  };
  const row = (label, index) => [
    h("span.truncate", { title: label }, label),
    h("", series.map(({ values, unit }, at) => bar(values[index], unit, at))),
  ];
  return h(".chart-bars", labels.map(row));
}

/** Where each label lies along a line. Days and months keep their distances, even if some are missing. */
function positions(labels) {
  const months = (label) => label.slice(0, 4) * 12 + Number(label.slice(5, 7) || 0);
  if (labels.every((label) => /^\d{4}(-\d\d)?$/.test(label))) return labels.map(months);
  const days = labels.map((label) => (/^\d{4}-\d\d-\d\d$/.test(label) ? Date.parse(label) : NaN));
  return days.every(Number.isFinite) ? days : [...labels.keys()];
}

function lines(labels, series, { ticks, place }) {
  const along = positions(labels);
  const x = (index) => `${labels.length > 1 ? ((along[index] - along[0]) / (along.at(-1) - along[0])) * 100 : 50}%`;
  const y = (value) => `${100 - place(value)}%`;
  const point = ({ name, values, unit }) => (value, index) =>
    Number.isFinite(value) && [
      Number.isFinite(values[index - 1]) &&
        svg("line", { x1: x(index - 1), y1: y(values[index - 1]), x2: x(index), y2: y(value) }),
      svg(
        "circle",
        { cx: x(index), cy: y(value), r: labels.length > 40 ? 1.5 : 3 },
        svg("title", `${labels[index]}, ${name}: ${worded(value, unit)}`),
      ),
    ];
  const sign = /^\P{L}$/u.test(series[0].unit) ? series[0].unit : ""; // a word would not fit beside the axis
  const rules = ticks.map((tick) => [
    svg("line.chart-rule", { x1: 0, x2: "100%", y1: y(tick), y2: y(tick) }),
    svg("text", { x: -8, y: y(tick), dy: "0.32em" }, withUnit(tick, sign, compact.format)),
  ]);
  const drawn = series.map((each, at) => svg("g", { style: colour(at) }, each.values.map(point(each))));
  const ends = [...new Set([labels[0], labels.at(-1)])].map((label) => h("span.truncate", label));
  return h(".chart-lines", svg("svg", rules, drawn), h(".row.between.muted", ends));
}

/** `series` is a list of {name, values, unit}, with a value for each label. `kind` is "bars" or "line". */
export function chart(label, labels, series, kind = "bars") {
  const keys = series.length > 1 && series.map(({ name }, at) => h("span.chart-key", { style: colour(at) }, name));
  const drawing = (kind === "line" ? lines : bars)(labels.map(String), series, axis(series));
  return h(".chart.stack.tight", { role: "img", "aria-label": label }, keys && h(".row.wrap", keys), drawing);
}
