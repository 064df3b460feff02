// An empty thread, and the demo's sample users.

import { api } from "../api.js";
import { h, icon } from "../dom.js";
import { dialog } from "../overlays.js";
import { _ } from "../translation.js";
import { badge, button, note } from "../ui.js";

const SUGGESTIONS = 6;

function noAgents({ role }) {
  const add = role === "admin" && h("a.button.small", { href: "/admin/add-agent" }, _("Add an agent"));
  return note("accent", add ? _("This hub has no agents yet.") : _("You have no agents to ask yet. An admin can add some."), add);
}

export function welcome(me, ask) {
  const suggestion = (text) => h("button.suggestion", { onclick: () => ask(text) }, text);
  const element = h(
    ".welcome.stack.loose",
    h(".stack.tight", h("h2", _("What can I help with?")), h("p.muted", _("Ask in your own words. The right agents are found for you."))),
    me.warnings.map((text) => note("warn", text)),
    h(".suggestions", me.suggestions.slice(0, SUGGESTIONS).map(suggestion)),
  );
  if (!me.suggestions.length) api.get("/api/agents").then((agents) => agents.length || element.append(noAgents(me.user)), console.warn);
  return element;
}

/** A label is "Name: who they are". */
const described = ({ label }) => label.split(/: (.*)/s);

export function sampleSwitch({ user, samples }) {
  const choice = (sample) => {
    const [name, about] = described(sample);
    const choose = async () => {
      await api.post("/api/me/sample", { id: sample.id });
      location.assign("/");
    };
    const control = button([h("span.grow", h("strong", name), h("span.muted.small", about)), badge(sample.role)], choose, { kind: "quiet sample" });
    control.ariaCurrent = sample.id === user.id ? "true" : null;
    return control;
  };
  const open = () =>
    dialog(_("Switch sample user"), [h("p.muted.small", _("These people are invented. Each has their own chats and data.")), h(".samples", samples.map(choice))]);
  const [name] = described(samples.find((sample) => sample.id === user.id));
  return button([icon("users"), h("span.muted.wide-only", _("Sample user: ")), name], open, { kind: "small" });
}
