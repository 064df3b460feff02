import { api } from "../../js/api.js";
import { h, icon } from "../../js/dom.js";
import { folded, number, plural } from "../../js/format.js";
import { badge, empty, load } from "../../js/ui.js";
import { searchBox, select } from "../inputs.js";
import { failedDeliveriesNote } from "../deliveries.js";
import { agentPath, remember } from "../navigation.js";
import { bySlice, paged } from "../parts.js";
import { statusOf } from "./card.js";

const COLUMNS = ["Agent", "Status", "Protocol", { title: "Skills", number: true }];
const FILTERS = new Map([
  ["", ["All agents", () => true]],
  ["attention", ["Need attention", (agent) => ["warn", "bad"].includes(statusOf(agent)[1])]],
  ["disabled", ["Disabled", (agent) => agent.status === "disabled"]],
]);

const addLink = () => h("a.button.primary", { href: "/admin/add-agent" }, icon("plus"), "Add an agent");

const searchable = ({ name, title, description, skills }) =>
  folded([`@${name}`, title, description, skills.map((skill) => [skill.name, skill.tags])].flat(3).join(" "));

function row(agent) {
  const link = h("a.whole.truncate", { href: agentPath(agent.name) }, agent.title);
  const name = h(".row", link, h("span.handle.truncate", `@${agent.name}`));
  return [
    [name, h(".muted.small.truncate", agent.description.slice(0, 300))],
    h(".row.chips", badge(...statusOf(agent)), !agent.auto_route && badge("By name only")),
    h("span.muted", agent.dialect),
    number(agent.skills.length),
  ];
}

function noAgents(admin) {
  if (!admin) return empty("agent", "You own no agents", "An admin can make you an owner of one, and then you manage it here.");
  return empty("agent", "No agents yet", h("p", "Paste the URL of an agent or a bot, and the assistant can ask it."), addLink());
}

export async function agentList({ query, admin }) {
  const [all, undelivered] = await Promise.all([api.get("/api/agents"), admin && failedDeliveriesNote()]);
  const agents = all.filter((agent) => agent.managed);
  if (!agents.length) return { content: [undelivered, noAgents(admin)] };
  const texts = agents.map(searchable);
  const search = searchBox("Search agents", query.get("q"), show);
  const options = [...FILTERS].map(([value, [label]]) => [value, label]);
  const filter = select(options, query.get("show"), { "aria-label": "Show", onchange: show });
  const count = h("p.muted.small", { role: "status" });
  const results = h("");

  function show(event) {
    const typed = search.lastChild.value;
    const words = folded(typed).split(/\s+/);
    const [, fits] = FILTERS.get(filter.value);
    const found = agents.filter((agent, at) => fits(agent) && words.every((word) => texts[at].includes(word)));
    count.textContent = `${found.length < agents.length ? `${number(found.length)} of ` : ""}${plural(agents.length, "agent")}`;
    if (event) remember({ q: typed, show: filter.value });
    return load(results, () => paged("Agents", COLUMNS, bySlice(found, row), empty("search", "No agent matches")));
  }
  await show();
  return { actions: admin && addLink(), content: h(".stack", undelivered, h(".row.toolbar", search, filter), count, results) };
}
