// A provider has signed someone in who seems to have an account already. They prove it, or begin a new one.

import { api, whoAmI } from "./api.js";
import { $, h } from "./dom.js";
import { _ } from "./translation.js";
import { button, field, form, load, note } from "./ui.js";

async function finish(choice) {
  const { next } = await api.post("/api/session/link", choice);
  location.replace(next);
}

function byPassword({ email, tenant }) {
  const fields = [
    field(_("Email"), { name: "email", value: email, inputmode: "email", required: true, autocomplete: "username", autocapitalize: "none" }),
    field(_("Password"), { name: "password", type: "password", required: true, autocomplete: "current-password" }),
  ];
  return form(fields, _("Sign in and link"), async (values) => {
    await api.post("/api/session", values).catch((error) => {
      if (error.status !== 409) throw error;
      return api.post("/api/session", { ...values, tenant });
    });
    await finish({});
  });
}

function byInvitation(open) {
  const input = field(_("One-time link"), { name: "link", required: true, autocomplete: "off" }, _("Paste your invitation, or ask an admin for one."));
  const submit = ({ link }) => finish({ token: link.trim().split("#").pop() });
  return h("details", { open }, h("summary", _("No password?")), form(input, _("Use this link"), submit));
}

await load($("#content"), async () => {
  const [{ via, user, sign_in }, pending] = await Promise.all([whoAmI(), api.post("/api/session/link/check")]);
  const title = h("h1", _("Link your account"));
  const role = pending.role && note("", _("Your role will be {role}, since {provider} sets it.", pending));
  const who = h("p", _("{provider} has signed you in as {email}.", { ...pending, email: pending.email ?? "?" }));
  if (via === "session") {
    const confirm = form([], _("Link to {email}", user), () => finish({}), h("a.button", { href: "/" }, _("Cancel")));
    return [title, who, role, confirm];
  }
  return [
    title,
    who,
    h("p.muted", _("An account with that address is already here. Sign in to it once, and you keep its chats and rights.")),
    role,
    sign_in.password && byPassword(pending),
    byInvitation(!sign_in.password),
    button(_("It is not mine. Begin a new account"), () => finish({ new_account: true }), { kind: "quiet" }),
  ];
});
$("[type=password]")?.focus();
