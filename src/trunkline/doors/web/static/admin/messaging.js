// Slack and Teams: the open channels for an admin, and who acts as which account.

import { api } from "../js/api.js";
import { h } from "../js/dom.js";
import { confirmed } from "../js/overlays.js";
import { button, toast } from "../js/ui.js";
import { refresh } from "./navigation.js";
import { ACTIONS, listing, muted, section, when } from "./parts.js";

const PLATFORMS = { slack: "Slack", teams: "Teams" };
const METHODS = { matched: "The workspace's word", confirmed: "Signing in" };

async function remove(kind, door, id, done) {
  await api.delete(`/api/messaging/${kind}/${door}/${encodeURIComponent(id)}`);
  toast(done);
  await refresh();
}

async function unlink({ door, person, name, email }) {
  const text = `${name} can no longer ask as ${email}, or get notifications there, until they sign in.`;
  if (await confirmed("Unlink this person?", text, "Unlink")) await remove("links", door, person, "They are unlinked.");
}

const channelRow = ({ door, channel, name, opened }) => [
  h(".name", name || channel),
  PLATFORMS[door],
  h("span.muted", when(opened)),
  button("Close", () => remove("channels", door, channel, "The channel is closed."), { kind: "danger small" }),
];

const linkRow = (link) => [
  h(".name", { title: link.person }, link.name),
  PLATFORMS[link.door],
  link.email,
  h("span.muted", METHODS[link.method]),
  button("Unlink", () => unlink(link), { kind: "danger small" }),
];

async function openChannels() {
  const { channels } = await api.get("/api/messaging/channels");
  return section(
    "Open channels",
    "Answers there are public, and use only what every member may see. Elsewhere, only the asker reads them.",
    channels.length
      ? listing("Open channels", ["Channel", "Platform", "Opened", ACTIONS], channels.map(channelRow))
      : muted("None. To open one, mention the assistant there and write “open channel”."),
  );
}

async function linkedPeople() {
  const { links } = await api.get("/api/messaging/links");
  return section(
    "Linked people",
    "Each asks and approves as their account.",
    links.length
      ? listing("Linked people", ["Person", "Platform", "Account", "Linked by", ACTIONS], links.map(linkRow))
      : muted("Nobody is linked."),
  );
}

export async function messaging({ admin }) {
  return { content: h(".stack", await Promise.all([admin ? openChannels() : null, linkedPeople()])) };
}
