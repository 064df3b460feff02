// Moving between views without loading the page again.

import { withQuery } from "../js/api.js";

const here = () => location.pathname + location.search;
let show;
let shown = here();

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

export const refresh = () => arrive(false);

/** Keep a view's filters in the address, so that a reload or a link shows the same. */
export function remember(query) {
  history.replaceState(null, "", withQuery(location.pathname, query));
  shown = here();
}

export const agentPath = (name) => `/admin/agents/${encodeURIComponent(name)}`;
export const turnPath = (id) => `/admin/turns/${encodeURIComponent(id)}`;
