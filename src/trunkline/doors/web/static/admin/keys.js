// API keys: the tenant's for an admin, and their own for anyone else.

import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { dateTime, folded } from "../js/format.js";
import { confirmed, formDialog } from "../js/overlays.js";
import { badge, button, empty, field, load, toast } from "../js/ui.js";
import { searchBox } from "./inputs.js";
import { refresh, remember } from "./navigation.js";
import { ACTIONS, bySlice, paged, showOnce, when } from "./parts.js";

const COLUMNS = ["Key", "Created", "Expires", ACTIONS];

function create() {
  const hint = "What it is for, so that you know it later.";
  const name = field("Name", { name: "name", maxlength: 100, autofocus: true, autocomplete: "off" }, hint);
  const days = field("Days until it expires", { name: "days", type: "number", min: 1, max: 3650 }, "Leave it empty for no end.");
  formDialog("Create a key", h(".stack", name, days), "Create", async (given, close) => {
    const { key } = await api.post("/api/keys", { name: given.name, expires_in_days: given.days ? Number(given.days) : null });
    close();
    showOnce("Your new key", "Copy it now: it is not shown again.", key);
    await refresh();
  });
}

async function revoke(key) {
  const text = `Programs that use the key ${key.label} stop working. This cannot be undone.`;
  if (!(await confirmed("Revoke this key?", text, "Revoke"))) return;
  await api.delete(`/api/keys/${encodeURIComponent(key.id)}`);
  toast("The key is revoked.");
  await refresh();
}

function stateOf(key) {
  if (key.revoked) return badge("Revoked");
  if (key.expires && key.expires * 1000 <= Date.now()) return badge("Expired");
  return button("Revoke", () => revoke(key), { kind: "danger small" });
}

const row = (key) => [
  h(".name.key-label", key.label),
  h("span.muted", when(key.created)),
  h("span.muted", key.expires ? dateTime(key.expires) : "No expiry"),
  stateOf(key),
];

async function searchable(all, typed) {
  const results = h("");
  const search = searchBox("Search keys", typed, show);
  function show(event) {
    const q = search.lastChild.value;
    const words = folded(q).split(/\s+/);
    const found = all.filter((key) => words.every((word) => folded(key.label).includes(word)));
    if (event) remember({ q });
    return load(results, () => paged("Keys", COLUMNS, bySlice(found, row), empty("search", "No key matches")));
  }
  await show();
  return [h(".row.toolbar", search), results];
}

export async function keys({ query, me, admin }) {
  const all = await api.get("/api/keys", { all: admin });
  const hasAccount = !["local", "sample"].includes(me.via);
  const about = [
    "A key acts as the user who made it. Programs send it as ",
    h("code", "Authorization: Bearer KEY"),
    ".",
  ];
  const nothing = empty("key", "No keys yet", h("p", hasAccount ? about : "Only a user with an account can make one."));
  return {
    actions: hasAccount && button("Create a key", create, { kind: "primary", icon: "plus" }),
    content: all.length ? h(".stack", h("p.muted.lead", about), await searchable(all.toReversed(), query.get("q"))) : nothing,
  };
}
