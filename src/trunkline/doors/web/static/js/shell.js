// What every page with a sidebar does: the drawer on a phone, and the account menu.

import { api, whoAmI } from "./api.js";
import { $, fill, h, icon } from "./dom.js";
import { menu } from "./overlays.js";
import { _ } from "./translation.js";

const THEMES = [["system", _("System theme"), "system"], ["light", _("Light"), "sun"], ["dark", _("Dark"), "moon"]];
const sidebar = $("#sidebar");

export function setTitle(title) {
  $("#heading").textContent = title;
  document.title = `${title} · Trunkline`;
}

function showSidebar(open) {
  if (sidebar.classList.contains("open") === open) return;
  sidebar.classList.toggle("open", open);
  $("#main").inert = $("#open-sidebar").ariaExpanded = open;
  $(open ? "#close-sidebar" : "#open-sidebar").focus();
}

function themeItem([theme, label, iconName]) {
  const { dataset } = document.documentElement;
  const action = () => localStorage.setItem("trunkline.theme", (dataset.theme = theme));
  return { label, icon: iconName, checked: dataset.theme === theme, action };
}

async function signOut() {
  await api.delete("/api/session");
  for (const key of Object.keys(localStorage)) if (key.startsWith("trunkline.draft")) localStorage.removeItem(key);
  location.assign("/signin");
}

async function openAccountMenu() {
  const me = await showAccount();
  menu($("#account"), [
    me && { label: _("Account"), icon: "user", action: async () => (await import("./account.js")).openAccount(me) },
    { label: _("Usage"), icon: "chart", href: "/admin/usage" },
    { label: _("API reference"), icon: "code", href: "/docs" },
    "-",
    ...THEMES.map(themeItem),
    ...(me?.via === "session" ? ["-", { label: _("Sign out"), icon: "signout", action: signOut }] : []),
  ]);
}

async function showAccount() {
  const me = await whoAmI().catch(() => null);
  const name = me?.user?.email || (me?.via === "local" ? _("Local user") : _("Account"));
  const who = h("span.grow", h("span.truncate", name), h("span.truncate.muted.small", me?.user?.role));
  fill($("#account"), h("span.unseen", `${_("Account")}: `), h("span.avatar", { "aria-hidden": true }, [...name][0]), who, icon("more"));
  return me;
}

$("#open-sidebar").addEventListener("click", () => showSidebar(true));
for (const closer of [$("#close-sidebar"), $("#scrim")]) closer.addEventListener("click", () => showSidebar(false));
sidebar.addEventListener("click", (event) => event.target.closest("a") && showSidebar(false));
sidebar.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing && !event.target.closest(".menu")) showSidebar(false);
});
matchMedia("(width > 48rem)").addEventListener("change", () => showSidebar(false));
$("#account").addEventListener("click", openAccountMenu);
showAccount();
