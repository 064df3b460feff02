// Asking for a password link by e-mail. The page is the same whether or not the address has an account.

import { api } from "./api.js";
import { $, fill, h } from "./dom.js";
import { _ } from "./translation.js";
import { field, form, note } from "./ui.js";

const title = h("h1", _("Forgot your password?"));
const back = h("a.small", { href: "/signin" }, _("Go to sign-in"));
const email = field(_("Email"), { name: "email", inputmode: "email", required: true, autocomplete: "username", autocapitalize: "none" });

async function submit(values) {
  await api.post("/api/password-reset", values);
  const sent = note("good", _("If that address has a password here, a link is on its way. It works for an hour."));
  fill($("#content"), title, h("", { role: "status" }, sent), back);
  back.focus();
}

fill($("#content"), title, form([email], _("Send me a link"), submit), back);
$("input").focus();
