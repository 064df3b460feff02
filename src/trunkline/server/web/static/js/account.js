// The account dialog: a person's own keys, password and data.

import { api } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { dateTime } from "./format.js";
import { confirmed, dialog } from "./overlays.js";
import { newPasswordField } from "./passwords.js";
import { button, copyButton, facts, field, form, load, note, table } from "./ui.js";

const section = (title, ...content) => h("section.stack.section", h("h3", title), content);

function keys() {
  const list = h("");
  const issued = h("", { role: "status" });

  const revoke = async (key) => {
    if (!(await confirmed("Revoke this key?", `Programs that use “${key.name || key.hint}” will be refused.`, "Revoke"))) return;
    await api.delete(`/api/keys/${key.id}`);
    fill(issued);
    await refresh();
  };
  const row = (key) => [
    key.name || "Unnamed",
    h("code", key.hint),
    dateTime(key.created),
    button("Revoke", () => revoke(key), { kind: "quiet small danger" }),
  ];
  const refresh = () =>
    load(list, async () => {
      const working = (await api.get("/api/keys")).filter((key) => !key.revoked);
      if (!working.length) return h("p.muted.small", "You have no keys. A key lets a program use the hub as you.");
      return table("Your API keys", ["Name", "Key", "Created", h("span.unseen", "Actions")], working.map(row));
    });
  const create = async ({ name }, element) => {
    const { key } = await api.post("/api/keys", { name });
    fill(issued, note("good", [h("p", "Copy the key now. It is shown only once."), h("code", key)], copyButton(key, "Copy the key")));
    element.reset();
    await refresh();
  };
  refresh();
  return section("API keys", list, issued, form(field("Name of a new key", { name: "name", required: true }), "Create key", create));
}

function password() {
  const changed = h("", { role: "status" });
  const current = field("Current password", { name: "current", type: "password", required: true, autocomplete: "current-password" });
  const change = async (values, element) => {
    fill(changed);
    await api.post("/api/me/password", values);
    element.reset();
    fill(changed, note("good", "Your password is changed, and your other sessions have ended."));
  };
  return section("Password", form(h(".grid", current, newPasswordField("New password")), "Change password", change), changed);
}

export function openAccount({ user, via, has_password }) {
  const attributes = Object.entries(user.attributes).map(([name, value]) => [name, String(value)]);
  const download = h("a.button", { href: "/api/me/export", download: true }, icon("download"), "Export");
  const content = [
    facts([["Email", user.email], ["Role", user.role], ["Workspace", user.tenant], ...attributes]),
    via === "session" && keys(),
    has_password && password(),
    section("Your data", h(".row.between", h("p.muted.small", "All your chats, as one file."), download)),
  ];
  dialog("Account", content, "wide");
}
