// The first run, and invitations. The token is in the fragment, which reaches no log.

import { api } from "./api.js";
import { $, h } from "./dom.js";
import { _ } from "./translation.js";
import { field, form, load, newPasswordField } from "./ui.js";

const token = location.hash.slice(1);

const unusable = (why) => [
  h("h1", _("This link does not work")),
  h("p.muted", why),
  h("a.button", { href: "/signin" }, _("Go to sign-in")),
];

function setupForm({ first, email, tenant }) {
  const address = { type: "email", required: true, autocomplete: "username" };
  const fields = [
    field(_("Email"), first ? { ...address, name: "email" } : { ...address, value: email, readonly: true }),
    newPasswordField(_("Password")),
    first && field(_("Tenant"), { name: "tenant", placeholder: "default" }, _("Optional. A short name for your team.")),
  ];
  const submit = async (values) => {
    await api.post("/api/setup", { ...values, tenant: values.tenant?.trim() || null, token });
    location.replace("/");
  };
  return [
    h("h1", first ? _("Welcome to Trunkline") : _("Choose a password")),
    h("p.muted", first ? _("Create the first admin. You can add agents and people next.") : _("For your account in {tenant}.", { tenant })),
    form(fields, first ? _("Create the admin") : _("Save and sign in"), submit),
  ];
}

addEventListener("hashchange", () => location.reload());
await load($("#content"), async () => {
  if (!token) return unusable(_("Its end is missing. Copy the whole link, with the part after the #."));
  return api.post("/api/setup/check", { token }).then(setupForm, (error) => {
    if (error.status !== 404) throw error;
    return unusable(error.message);
  });
});
$("input:not([readonly])")?.focus();
