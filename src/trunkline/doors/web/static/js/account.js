import { api, asShownUser } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { dialog } from "./overlays.js";
import { _ } from "./translation.js";
import { facts, field, form, newPasswordField, note } from "./ui.js";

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

export function openAccount({ user, via, has_password }) {
  const attributes = Object.entries(user.attributes).map(([name, value]) => [name, [value].flat().join(", ")]);
  const groups = [_("Groups"), user.groups.join(", ")];
  const content = [
    facts([[_("Email"), user.email], [_("Role"), user.role], groups, [_("Tenant"), user.tenant], ...attributes]),
    has_password && password(),
    via === "session" && elsewhere(_("API keys"), _("A key lets a program use the hub as you."), { href: "/admin/keys" }, "key", _("Manage keys")),
    elsewhere(_("Your data"), _("All your chats, as one file."), { href: asShownUser("/api/me/export"), download: true }, "download", _("Export")),
  ];
  dialog(_("Account"), content, "wide");
}
