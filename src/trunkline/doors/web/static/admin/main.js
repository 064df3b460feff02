// Shows the view that the address names.
// A view takes {name, tab, query, me, admin} and gives {title?, actions?, content}.

import { api, whoAmI } from "../js/api.js";
import { $, fill, h } from "../js/dom.js";
import { setTitle } from "../js/shell.js";
import { empty, load, note } from "../js/ui.js";
import { addAgent } from "./agents/add.js";
import { agentDetail } from "./agents/detail.js";
import { agentList } from "./agents/list.js";
import { auditLog } from "./audit.js";
import { caseDetail, caseList } from "./cases.js";
import { deliveries } from "./deliveries.js";
import { feedback } from "./feedback.js";
import { inspector } from "./inspector.js";
import { keys } from "./keys.js";
import { messaging } from "./messaging.js";
import { follow, onNavigation } from "./navigation.js";
import { routing } from "./routing.js";
import { settings } from "./settings.js";
import { turnList } from "./turns.js";
import { usage } from "./usage.js";
import { users } from "./users.js";

const SECTIONS = new Map([
  ["agents", { title: "Agents", all: agentList, one: agentDetail }],
  ["add-agent", { title: "Add an agent", all: addAgent, under: "agents" }],
  ["routing", { title: "Routing", all: routing }],
  ["turns", { title: "Turns", all: turnList, one: inspector }],
  ["feedback", { title: "Feedback", all: feedback }],
  ["cases", { title: "Cases", all: caseList, one: caseDetail }],
  ["users", { title: "Users", all: users }],
  ["messaging", { title: "Slack and Teams", all: messaging }],
  ["keys", { title: "Keys", all: keys }],
  ["usage", { title: "Usage", all: usage }],
  ["deliveries", { title: "Deliveries", all: deliveries }],
  ["audit", { title: "Audit log", all: auditLog }],
  ["settings", { title: "Settings", all: settings }],
]);

const missing = () => ({
  content: empty("question", "There is no such page", h("a", { href: "/admin" }, "Go to Agents")),
});
let latest;

/** `moved` is false when the same view is drawn again, which keeps the old one up meanwhile. */
async function show(moved) {
  const [, key = "agents", name, tab] = location.pathname.split("/").filter(Boolean);
  const section = SECTIONS.get(key);
  const view = section?.[name ? "one" : "all"] ?? missing;
  const mine = (latest = {});
  for (const link of document.querySelectorAll("[data-section]")) {
    link.ariaCurrent = link.dataset.section === (section?.under ?? key) ? "page" : null;
  }
  if (moved) {
    setTitle(section?.title ?? "Console");
    fill($("#actions"));
    fill($("#content"));
  }
  await load($("#content"), async () => {
    const me = await whoAmI();
    const query = new URLSearchParams(location.search);
    const admin = me.user?.role === "admin";
    // A budget may have been raised or used up since the page was loaded.
    const [shown, { warnings }] = await Promise.all([view({ name, tab, query, me, admin }), api.get("/api/me")]);
    if (latest !== mine) return null;
    if (shown.title) setTitle(shown.title);
    fill($("#actions"), shown.actions);
    return [warnings.length > 0 && note("warn", warnings.map((text) => h("p", text))), shown.content];
  });
  if (latest === mine && document.activeElement === document.body) {
    ($("#content [autofocus]") ?? $("#main")).focus({ preventScroll: true });
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/admin']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  follow(link);
});
onNavigation(show);
show(true);
