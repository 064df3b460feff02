import { host } from "./host.js";
import { _ } from "./translation.js";

/** `message` is a sentence to show. `status` is 0 when the hub was not reached. */
export const apiError = (message, status) => Object.assign(new Error(message), { status });

// Tabs share their cookies, so each request names the user whom this page shows, and the hub refuses it for any other.
let shownUser;

/** The same for a link, which can carry no header. */
export const asShownUser = (path) => withQuery(path, { expected_user: shownUser?.id });

/** A successful response. When the session has ended, the person is sent to sign in. */
export async function request(method, path, body, { headers = {}, signal } = {}) {
  if (body !== undefined) headers = { ...headers, "Content-Type": "application/json" };
  if (shownUser) headers = { ...headers, "Trunkline-Expected-User": encodeURIComponent(shownUser.id) };
  const wellFormed = (key, value) => (typeof value === "string" ? value.toWellFormed() : value);
  const response = await host.fetch(path, { method, headers, signal, body: JSON.stringify(body, wellFormed) }).catch((error) => {
    throw signal?.aborted ? error : apiError(_("The hub cannot be reached. Check your connection."), 0);
  });
  if (response.ok) return response;
  if (response.status === 412 && !headers["If-Match"]) host.userChanged();
  // A wrong password is a 401 too.
  if (response.status === 401 && !/^\/api\/(session|setup|me)\b/.test(path)) {
    location.assign(`/signin?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
  const { error } = await response.json().catch(() => ({}));
  throw apiError(error ?? _("The hub answered with status {status}.", response), response.status);
}

/** An integer that a number cannot hold, such as a long id, keeps its digits for JSON.stringify. */
export function parseJson(text) {
  const exact = (key, value, { source } = {}) => (/^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value);
  return JSON.parse(text, /(^|[:,[])\s*-?\d{16}/.test(text) ? exact : undefined);
}

async function json(...call) {
  const response = await request(...call);
  return response.status === 204 ? null : parseJson(await response.text());
}

export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const api = {
  get: (path, query) => json("GET", withQuery(path, query)),
  post: (path, body = {}) => json("POST", path, body),
  put: (path, body) => json("PUT", path, body),
  patch: (path, body) => json("PATCH", path, body),
  delete: (path) => json("DELETE", path),
};

let asked;
/** The reply of GET /api/me, which is asked for once. */
export async function whoAmI() {
  const me = await (asked ??= api.get("/api/me")).catch((error) => {
    asked = null;
    throw error;
  });
  shownUser = me.user;
  return me;
}
