import { api } from "../js/api.js";
import { debounced, h } from "../js/dom.js";
import { confirmed, dialog, formDialog, menu } from "../js/overlays.js";
import { badge, button, empty, load, toast } from "../js/ui.js";
import { elements, pairsInput, removeAsShown, saveChanges, searchBox, textInput, values, watch } from "./inputs.js";
import { refresh, remember } from "./navigation.js";
import { ACTIONS, chips, muted, paged, showOnce, when } from "./parts.js";
import { roleInput } from "./roles.js";

const PAGE = 100;
const GROUPS_SHOWN = 5;
const COLUMNS = ["User", "Role", "Groups", "Status", "Added", ACTIONS];

const addressOf = (user) => `/api/users/${encodeURIComponent(user.id)}`;
const nameOf = (user) => user.email || user.user_name || user.id;

function showLink(user, { link, emailed }) {
  const about = `With it, ${nameOf(user)} chooses a password. It works once, and is not shown again.`;
  showOnce(emailed ? "This link is on its way by e-mail" : "Send them this link", about, link);
}

function detailInputs(user) {
  const attributes = pairsInput("attribute", user.attributes, { required: true }, { lists: true });
  attributes.element.prepend(
    h("h3", "Attributes"),
    muted("Facts such as a team or a region, for agents that are told who is asking. Repeat a name to give it several values."),
  );
  const role = roleInput("Role", user.role, "admin, or any other one word.", { required: true });
  const hint = "With commas between. A group counts wherever a role of that name is asked for, except admin.";
  return { role, groups: roleInput("Groups", user.groups, hint, {}, { without: ["admin"] }), attributes };
}

function invite() {
  const email = textInput("E-mail address", "", "", { inputmode: "email", required: true, autofocus: true });
  const inputs = { email, ...detailInputs({ role: "user", groups: [], attributes: {} }) };
  formDialog("Invite a user", elements(inputs), "Invite", async (_, close) => {
    const user = await api.post("/api/users", values(inputs));
    close();
    if (user.link) showLink(user, user);
    else toast(`${user.email} is added.`);
    await refresh();
  });
}

async function edit(listed) {
  const user = await api.get(addressOf(listed));
  const inputs = detailInputs(user);
  const changed = watch(inputs);
  formDialog(nameOf(user), elements(inputs), "Save", async (_, close) => {
    await saveChanges(addressOf(user), changed(), user, "Close this form and open it again.");
    close();
    await refresh();
  });
}

async function newLink(user) {
  const text = `Whoever holds the link can choose a new password for ${nameOf(user)}.`;
  if (user.has_password && !(await confirmed("Make a password link?", text, "Make the link"))) return;
  showLink(user, await api.post(`${addressOf(user)}/link`));
}

async function switchOff(user) {
  const text = "They cannot sign in, and their keys stop working, until you enable them again.";
  if (!user.disabled && !(await confirmed(`Disable ${nameOf(user)}?`, text, "Disable"))) return;
  await api.patch(addressOf(user), { disabled: !user.disabled });
  await refresh();
}

async function unlink(user) {
  const text =
    "Their sessions end, and they lose the groups that the provider gave. Their threads and keys stay. " +
    "They can link a provider again: to keep them out, disable them.";
  if (!(await confirmed(`Unlink ${nameOf(user)}?`, text, "Unlink"))) return;
  await api.delete(`${addressOf(user)}/provider`);
  toast(`${nameOf(user)} is unlinked from single sign-on.`);
  await refresh();
}

async function remove(user) {
  const text = "Their threads, keys and linked accounts are deleted. This cannot be undone.";
  if (!(await confirmed(`Remove ${nameOf(user)}?`, text, "Remove"))) return;
  const untold = (await removeAsShown(addressOf(user), user))?.not_told;
  await refresh();
  if (!untold) return toast(`${nameOf(user)} is removed.`);
  const item = (each) => h("li", h("strong", each.agent), `: ${each.reason}. `, each.retrying && "The hub keeps trying.");
  const about = h("p", "These agents were not told, and may still hold their data:");
  dialog(`${nameOf(user)} is removed`, h(".stack", about, h("ul", untold.map(item))));
}

function statusOf(user, { password, providers }) {
  if (user.disabled) return badge("Disabled");
  if (user.external) return badge("Single sign-on", "good");
  if (user.has_password && password) return badge("Active", "good");
  return password && !providers.length ? badge("No password yet", "warn") : badge("No sign-in yet");
}

function groupChips(groups) {
  const hidden = groups.length - GROUPS_SHOWN;
  return h(".groups", chips(hidden > 1 ? [...groups.slice(0, GROUPS_SHOWN), `and ${hidden} more`] : groups));
}

function row(user, me) {
  const own = user.id === me.user.id;
  const item = (label, icon, act, danger) => ({ label, icon, danger, action: () => act(user) });
  const mayHavePassword = me.sign_in.password && !user.disabled && (user.has_password || !user.external);
  const items = [
    item("Role and attributes", "edit", edit),
    item("Groups", "users", edit),
    mayHavePassword && item(user.has_password ? "Reset password" : "New invite link", "key", newLink),
    user.external && (!own || user.has_password) && item("Unlink single sign-on", "close", unlink),
    !own && item(user.disabled ? "Enable" : "Disable", user.disabled ? "check" : "stop", switchOff),
    !own && item("Remove", "trash", remove, true),
  ];
  return [
    h(
      ".stack.tight",
      h(".row", h("span.name.truncate", nameOf(user)), own && badge("You", "accent")),
      chips(Object.entries(user.attributes).map(([name, value]) => `${name}: ${[value].flat().join(", ")}`)),
    ),
    user.role,
    user.groups.length > 0 && groupChips(user.groups),
    statusOf(user, me.sign_in),
    h("span.muted", when(user.created)),
    button(`Actions for ${nameOf(user)}`, (control) => menu(control, items), {
      kind: "quiet small square",
      icon: "more",
    }),
  ];
}

export async function users({ query, me }) {
  if (me.via === "local") {
    const advice = "It has one local user. With auth.mode set to accounts, you can invite others.";
    return { content: empty("users", "This hub has no accounts", advice) };
  }
  const nobody = empty("users", "No accounts yet", me.via === "sample" && "Sample users have none.");
  const results = h("");
  function show(q) {
    async function read(after) {
      const found = await api.get("/api/users", { q, after, limit: PAGE });
      return { rows: found.map((user) => row(user, me)), next: found[PAGE - 1]?.id };
    }
    return load(results, () => paged("Users", COLUMNS, read, q ? empty("search", "No user matches") : nobody));
  }
  function onSearch() {
    if (!search.isConnected) return;
    const q = search.lastChild.value.trim();
    remember({ q });
    show(q);
  }
  const search = searchBox("Search by address or user name", query.get("q"), debounced(onSearch));
  await show(query.get("q"));
  return {
    actions: button("Invite a user", invite, { kind: "primary", icon: "plus" }),
    content: h(".stack", h(".row.toolbar", search), results),
  };
}
