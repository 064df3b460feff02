// Approvals that wait for this person, in any thread, or for their role.

import { api } from "../api.js";
import { $, fill, h } from "../dom.js";
import { dialog } from "../overlays.js";
import { _ } from "../translation.js";
import { empty, load, note } from "../ui.js";
import { approvalCard } from "./cards.js";

const POLL_MILLISECONDS = 2000;

export async function refreshInbox() {
  const waiting = await api.get("/api/approvals");
  $("#inbox").hidden = !waiting.length;
  $("#inbox .badge").textContent = waiting.length;
  return waiting;
}

function item(approval, onDecision) {
  const path = `/api/approvals/${approval.id}`;
  const element = h(".stack.tight", { tabindex: -1 });
  const show = (status) => {
    if (status.outcome === "running") setTimeout(() => element.isConnected && api.get(path).then(show, () => show(status)), POLL_MILLISECONDS);
    return fill(element, approvalCard(approval, status, { decide }));
  };
  // The stored status is shown even if the decision was refused, as when a colleague was faster.
  const decide = async (approve) => {
    const { error } = await api.post(path, { approve }).catch(({ message }) => ({ error: message }));
    show(await api.get(path));
    if (error) element.append(note("bad", error));
    element.focus();
    onDecision();
  };
  return show(approval);
}

/** Show the one that a notification's link names, whatever has become of it since. */
export function openApproval(id, onDecision) {
  const content = h(".stack");
  dialog(_("Approvals"), content, "wide");
  load(content, async () => item(await api.get(`/api/approvals/${encodeURIComponent(id)}`), onDecision));
}

export function openInbox(onDecision) {
  const content = h(".stack");
  dialog(_("Approvals"), content, "wide");
  load(content, async () => {
    const waiting = await refreshInbox();
    return waiting.length ? waiting.map((approval) => item(approval, onDecision)) : empty("shield", _("Nothing waits for you"));
  });
}
