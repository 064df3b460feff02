// Moving between views without loading the page again.

import { withQuery } from "../js/api.js";
import { confirmed } from "../js/overlays.js";

const here = () => location.pathname + location.search;
let show;
let shown = here();
let edited;

function arrive(moved) {
  shown = here();
  return show(moved);
}

export function onNavigation(listener) {
  show = listener;
  // The skip link changes only the fragment.
  addEventListener("popstate", () => shown !== here() && arrive(true));
}

export function go(address) {
  if (new URL(address, location).href !== location.href) history.pushState(null, "", address);
  return arrive(true);
}

/** Once something is typed in this element, following a link or closing the page asks first. */
export function guardEdits(element) {
  element.addEventListener("input", () => (edited = element));
  return element;
}
addEventListener("beforeunload", (event) => edited?.isConnected && event.preventDefault());

export async function follow(link) {
  const warning = "Your changes on this page are lost.";
  if (edited?.isConnected && !(await confirmed("Leave without saving?", warning, "Leave"))) return;
  await go(link.href);
}

export const refresh = () => arrive(false);

/** Keep a view's filters in the address, so that a reload or a link shows the same. */
export function remember(query) {
  history.replaceState(null, "", withQuery(location.pathname, query));
  shown = here();
}

export const agentPath = (name) => `/admin/agents/${encodeURIComponent(name)}`;
export const turnPath = (id) => `/admin/turns/${encodeURIComponent(id)}`;
