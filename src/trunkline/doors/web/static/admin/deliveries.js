// E-mails, webhooks and other messages that have not arrived.

import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { dateTime, number } from "../js/format.js";
import { confirmed } from "../js/overlays.js";
import { badge, button, empty, note, toast } from "../js/ui.js";
import { refresh } from "./navigation.js";
import { ACTIONS, listing, muted, when } from "./parts.js";

const COLUMNS = ["Delivery", "Status", { title: "Attempts", number: true }, "Last tried", ACTIONS];
const REFRESH_MILLISECONDS = 2000;

const addressOf = (delivery) => `/api/deliveries/${encodeURIComponent(delivery.id)}`;

async function retry(address) {
  await api.post(`${address}/retry`);
  toast("It is being tried again.");
  await refresh();
}

async function discard(delivery) {
  if (!(await confirmed("Discard this delivery?", "It is not tried again. This cannot be undone.", "Discard"))) return;
  await api.delete(addressOf(delivery));
  await refresh();
}

const statusOf = ({ next_attempt }) =>
  next_attempt ? h("span", { title: `Next at ${dateTime(next_attempt)}` }, badge("Retrying", "warn")) : badge("Given up", "bad");

const row = (delivery) => [
  [
    h(".name", delivery.label, delivery.recipient && ` to ${delivery.recipient}`, delivery.about && ` (${delivery.about})`),
    muted(`Cause: ${delivery.problem}`),
  ],
  statusOf(delivery),
  number(delivery.attempts),
  h("span.muted", when(delivery.failed)),
  h(
    ".row",
    button("Try again", () => retry(addressOf(delivery)), { kind: "small" }),
    button("Discard", () => discard(delivery), { kind: "quiet small square", icon: "trash" }),
  ),
];

export async function deliveries() {
  const { deliveries: failed, total } = await api.get("/api/deliveries");
  if (!total) {
    return { content: empty("check", "No failed deliveries", h("p", "An e-mail, a webhook or a chat message that does not arrive is listed here.")) };
  }
  const some = total > failed.length && muted(`These are the latest ${number(failed.length)} of ${number(total)}.`);
  const content = h(".stack", listing("Failed deliveries", COLUMNS, failed.map(row)), some);
  // An attempt that is under way ends within seconds.
  if (failed.some(({ next_attempt }) => next_attempt && next_attempt * 1000 < Date.now() + 30_000)) {
    setTimeout(() => content.isConnected && refresh(), REFRESH_MILLISECONDS);
  }
  return { actions: button("Try all again", () => retry("/api/deliveries"), { icon: "retry" }), content };
}

/** What a page that lists things in need of attention says of deliveries, if anything. */
export async function failedDeliveriesNote() {
  const { total } = await api.get("/api/deliveries", { limit: 0 });
  const text = total === 1 ? "1 failed delivery needs attention." : `${number(total)} failed deliveries need attention.`;
  return total > 0 && note("warn", text, h("a.button.small", { href: "/admin/deliveries" }, "See why"));
}
