// Moving between views without loading the page again.

import { withQuery } from "../js/api.js";
import { confirmed } from "../js/overlays.js";

const here = () => location.pathname + location.search;
let show;
let shown = here();
let edited;
let asking = false;

function arrive(moved) {
  shown = here();
  return show(moved);
}

async function mayLeave() {
  if (!edited?.isConnected) return true;
  if (asking) return false;
  asking = true;
  const agreed = await confirmed("Leave without saving?", "Your changes on this page are lost.", "Leave");
  asking = false;
  if (agreed) edited = null;
  return agreed;
}

async function onHistoryMove() {
  // The skip link changes only the fragment.
  if (shown === here()) return;
  if (!edited?.isConnected) return arrive(true);
  // Back and Forward cannot be cancelled, so the form's address is put on top of where they led.
  history.pushState(null, "", shown);
  if (await mayLeave()) history.back();
}

export function onNavigation(listener) {
  show = listener;
  addEventListener("popstate", onHistoryMove);
}

export function go(address) {
  if (new URL(address, location).href !== location.href) history.pushState(null, "", address);
  return arrive(true);
}

/** Once something is typed in this element, following a link, going back or closing the page asks first. */
export function guardEdits(element) {
  element.addEventListener("input", () => (edited = element));
  return element;
}
addEventListener("beforeunload", (event) => edited?.isConnected && event.preventDefault());

export async function follow(link) {
  if (await mayLeave()) await go(link.href);
}

export const refresh = () => arrive(false);

/** Keep a view's filters in the address, so that a reload or a link shows the same. */
export function remember(query) {
  history.replaceState(null, "", withQuery(location.pathname, query));
  shown = here();
}

export const agentPath = (name) => `/admin/agents/${encodeURIComponent(name)}`;
export const turnPath = (id) => `/admin/turns/${encodeURIComponent(id)}`;
