// What several views of the console show.

import { api } from "../js/api.js";
import { $, fill, h, icon } from "../js/dom.js";
import { ago, dateTime } from "../js/format.js";
import { dialog } from "../js/overlays.js";
import { badge, button, copyButton, load, note, table } from "../js/ui.js";
import { remember } from "./navigation.js";

const OUTCOMES = {
  completed: ["Completed", "good"],
  empty: ["Empty answer", "warn"],
  input_required: ["Asked a question", "accent"],
  auth_required: ["Needs sign-in", "accent"],
  approval_required: ["Needs approval", "accent"],
  background: ["In the background", "accent"],
  running: ["Running", "accent"],
  failed: ["Failed", "bad"],
  partly_failed: ["Partly failed", "warn"],
  stopped: ["Stopped", ""],
  unknown: ["End not seen", "warn"],
};

export const outcomeOf = (outcome) => OUTCOMES[outcome] ?? [outcome, ""];
export const outcomeBadge = (outcome) => badge(...outcomeOf(outcome));
export const muted = (...text) => h("p.muted.small", text);
export const chips = (texts) => (texts.length ? h(".row.wrap.chips", texts.map((text) => badge(text))) : null);
export const backLink = (href, label) => h("a.back.row.small", { href }, icon("back"), label);
export const when = (time) => h("span", { title: dateTime(time) }, ago(time));

export function policyNote({ content, user }) {
  if (content === "shared") {
    return note("", `${user} has let admins read this turn. This look is recorded in the audit log.`);
  }
  if (content === "audited") {
    return note("warn", `You are reading the messages of ${user}. This look is recorded in the audit log.`);
  }
  if (content !== "hidden") return null;
  const why = "This is another user’s turn, and the content policy hides its messages. An admin can change that in ";
  return note("", [why, h("a", { href: "/admin/settings" }, "Settings"), "; each look is then audited."]);
}

export const ratingBadge = (rating) => (rating === "up" ? badge("Good answer", "good") : badge("Bad answer", "bad"));
export const commentText = (comment) => h("p.prose.comment", { dir: "auto" }, comment);
export const feedbackLine = ({ rating, comment }) => h(".row.wrap", ratingBadge(rating), commentText(comment));

export const shortDay = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", timeZone: "UTC" }).format;
export const money = (value, currency) =>
  `${value.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: value < 1 ? 4 : 2 })} ${currency}`;

export const section = (title, about, ...content) =>
  h("section.stack", h(".stack.tight", h("h2", title), about && h("p.muted.lead", about)), content);

/** A section of a form, with its heading beside it where there is room. */
export const group = (title, about, ...content) =>
  h("section.group", h(".stack.tight", h("h2", title), muted(about)), h(".stack", content));

/** Each is [label, value, more?]. */
export function stats(figures) {
  const figure = ([label, value, more]) => h("", h("dt", label), h("dd", value), more && h("dd.more", more));
  return h("dl.stats", figures.map(figure));
}

/** A share from 0 to 1, beside its figure. */
export const meter = (share, tone = "accent") =>
  h("span.meter", { class: tone, "aria-hidden": true, style: { "--share": Math.min(Math.max(share, 0), 1) } });

/** Text exactly as it was sent. */
export const verbatim = (label, text) =>
  h(
    ".stack.tight",
    h(".row.between", h("h3", label), copyButton(text, `Copy: ${label}`)),
    h("pre.verbatim", { tabindex: 0 }, text),
  );

export const pretty = (value) => JSON.stringify(value, null, 2);

/** A table whose rows wrap on a phone. A link of the class "whole" makes its row clickable. */
export function listing(label, columns, rows) {
  const element = table(label, columns, rows);
  element.classList.add("listing");
  for (const row of $("tbody", element).rows) {
    columns.forEach((column, at) => column.number && (row.cells[at].dataset.label = column.title));
  }
  return element;
}

/** An id starts with its time, so its end tells turns apart. */
export const turnName = (turn) => `Turn ${turn.id.slice(-8)}`;

/** The column of buttons. Each table needs a heading element of its own. */
export const ACTIONS = {
  get title() {
    return h("span.unseen", "Actions");
  },
};

const PAGE = 50;
const MOST_EMPTY_PAGES = 40;

/** The hub looks through a bounded stretch of history for each page, so a rare match takes many empty ones. */
async function firstWithRows(read, cursor) {
  let page = await read(cursor);
  for (let empty = 1; empty < MOST_EMPTY_PAGES && !page.rows.length && page.next; empty++) page = await read(page.next);
  return page;
}

/** A listing that grows by pages. `read(cursor)` gives {rows, next}; `nothing` is shown when there are none at all. */
export async function paged(label, columns, read, nothing) {
  const element = h(".stack");
  let shown, cursor;
  const more = button("Show more", add);
  const footer = h(".row.centre", more);

  async function add() {
    const { rows, next } = await firstWithRows(read, cursor);
    cursor = next;
    const page = rows.length ? listing(label, columns, rows) : null;
    if (shown && page) $("tbody", shown).append(...$("tbody", page).rows);
    if (!shown) fill(element, (shown = page) ?? (next ? muted("Nothing matches among the latest.") : nothing), footer);
    more.textContent = shown ? "Show more" : "Look further back";
    footer.hidden = !next;
  }
  await add();
  return element;
}

/** The `read` of `paged` for a route that gives {[key]: items, next}. */
export const byCursor = (path, filters, key, row) => (cursor) =>
  api.get(path, { ...filters, cursor }).then((page) => ({ rows: page[key].map(row), next: page.next }));

/** The `read` of `paged` for items that are all at hand. Drawing thousands at once would freeze the page. */
export const bySlice = (items, row) => (from = 0) => ({
  rows: items.slice(from, from + PAGE).map(row),
  next: from + PAGE < items.length && from + PAGE,
});

/** Fill an element with `render(values)`, and again when one of the named `selects` changes. The address keeps the values. */
export function loadFiltered(element, selects, render) {
  const chosen = () => Object.fromEntries(Object.entries(selects).map(([name, { value }]) => [name, value]));
  const show = () => load(element, () => render(chosen()));
  for (const select of Object.values(selects)) {
    select.addEventListener("change", () => {
      remember({ ...Object.fromEntries(new URLSearchParams(location.search)), ...chosen() });
      show();
    });
  }
  return show();
}

/** Something that the hub will not show again. */
export function showOnce(title, about, secret) {
  const done = button("Done", () => element.close(), { kind: "primary" });
  // The focus starts on the secret, where a second Enter does nothing.
  const shown = h("pre.secret", { tabindex: 0, autofocus: true }, secret);
  const buttons = h(".row.end", copyButton(secret, "Copy", ""), done);
  // The second half of a double click may land on Done.
  buttons.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });
  const element = dialog(title, [h("p", about), shown, buttons], "", { dismissible: false });
}
