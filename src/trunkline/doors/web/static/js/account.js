import { api, asShownUser, withQuery } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { dialog } from "./overlays.js";
import { _ } from "./translation.js";
import { button, facts, field, form, load, newPasswordField, note } from "./ui.js";

const section = (title, ...content) => h("section.stack.section", h("h3", title), content);

function elsewhere(title, text, link, iconName, label) {
  return section(title, h(".row.between", h("p.muted.small", text), h("a.button", link, icon(iconName), label)));
}

function password() {
  const changed = h("", { role: "status" });
  const current = field(_("Current password"), { name: "current", type: "password", required: true, autocomplete: "current-password" });
  const change = async (values, element) => {
    fill(changed);
    await api.post("/api/me/password", values);
    element.reset();
    fill(changed, note("good", _("Your password is changed, and your other sessions have ended.")));
  };
  return section(_("Password"), form(h(".grid", current, newPasswordField(_("New password"))), _("Change password"), change), changed);
}

function singleSignOn(providers) {
  const link = ({ label, url }) => h("a.button", { href: withQuery(url, { next: "/signin/link" }) }, _("Link {provider}", { provider: label }));
  return section(_("Single sign-on"), h(".row.between", h("p.muted.small", _("Sign in to this account without its password.")), providers.map(link)));
}

/** It takes no room for someone who has linked nothing. */
function linkedAccounts() {
  const element = h("div");
  const unlink = async (agent) => {
    await api.delete(`/api/me/links/${encodeURIComponent(agent)}`);
    await show();
  };
  const row = ({ agent }) => h(".row.between", h("span", agent), button(_("Unlink"), () => unlink(agent), { kind: "small" }));
  const show = () => load(element, async () => {
    const links = await api.get("/api/me/links");
    element.hidden = !links.length;
    return section(_("Linked accounts"), links.map(row));
  });
  show();
  return element;
}

export function openAccount({ user, via, has_password, has_provider, sign_in: { providers } }) {
  const attributes = Object.entries(user.attributes).map(([name, value]) => [name, [value].flat().join(", ")]);
  const groups = [_("Groups"), user.groups.join(", ")];
  const content = [
    facts([[_("Email"), user.email], [_("Role"), user.role], groups, [_("Tenant"), user.tenant], ...attributes]),
    has_password && password(),
    via === "session" && !has_provider && providers.length > 0 && singleSignOn(providers),
    linkedAccounts(),
    via === "session" && elsewhere(_("API keys"), _("A key lets a program use the hub as you."), { href: "/admin/keys" }, "key", _("Manage keys")),
    elsewhere(_("Your data"), _("All your chats, as one file."), { href: asShownUser("/api/me/export"), download: true }, "download", _("Export")),
  ];
  dialog(_("Account"), content, "wide");
}
