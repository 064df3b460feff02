import { api, whoAmI, withQuery } from "./api.js";
import { $, h } from "./dom.js";
import { _ } from "./translation.js";
import { field, form, load, note } from "./ui.js";

// Only a path of this site. Browsers read a backslash as a slash, and skip tabs.
const wanted = new URLSearchParams(location.search).get("next") ?? "";
const next = /^\/(?!\/)[!-[\]-~]*$/.test(wanted) ? wanted : "/";

function passwordForm() {
  const tenant = field(_("Tenant"), { name: "tenant", autocomplete: "organization" });
  tenant.hidden = true;
  const fields = [
    field(_("Email"), { name: "email", inputmode: "email", required: true, autocomplete: "username", autocapitalize: "none" }),
    field(_("Password"), { name: "password", type: "password", required: true, autocomplete: "current-password" }),
    tenant,
  ];
  return form(fields, _("Sign in"), async (values) => {
    await api.post("/api/session", values).catch((error) => {
      if (error.status === 409) tenant.hidden = false;
      throw error;
    });
    location.replace(next);
  });
}

await load($("#content"), async () => {
  const { user, needs_setup, mails_links, sign_in: { password, providers } } = await whoAmI();
  if (user) return location.replace(next);
  const links = providers.map(({ label, url }) => h("a.button", { href: withQuery(url, { next }) }, _("Continue with {provider}", { provider: label })));
  const forgot = mails_links ? h("a", { href: "/forgot" }, _("Forgot your password?")) : _("Forgot your password? An admin can send you a link.");
  return [
    h("h1", _("Sign in")),
    needs_setup && note("accent", _("This hub has no admin yet. Open the setup link that it printed when it started.")),
    links,
    password && links.length > 0 && h(".or.muted.small", _("or")),
    password && [passwordForm(), h("p.muted.small", forgot)],
    !password && !links.length && note("", _("This hub has no way to sign in from a browser. It takes API keys and tokens.")),
  ];
});
$("input")?.focus();
