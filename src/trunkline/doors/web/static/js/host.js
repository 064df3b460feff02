// What the modules take from the window that they run in. The embedded chat replaces these.

export const host = {
  fetch: (path, options) => fetch(path, options),
  /** The hub has found another user behind this page's credentials. */
  userChanged: () => location.replace("/auth/changed"),
  storage: () => localStorage,
  /** The path of what is open, such as a thread. */
  path: () => location.pathname,
  pushPath: (path) => history.pushState(null, "", path),
  replacePath: (path) => history.replaceState(null, "", path),
  /** An address from which an image element can load one of the hub's pictures. */
  imageUrl: async (path) => path,
  mayTakeFocus: () => true,
};
