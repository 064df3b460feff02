// Calling the hub as the user of the page around the frame. The page is asked each time, so no token is kept here.

import { $, fill, h } from "../dom.js";
import { _ } from "../translation.js";
import { button, empty } from "../ui.js";
import { askForToken } from "./parent.js";
import { storage } from "./storage.js";

const notice = $("#locked").appendChild(h(""));
const asking = new Map();
let shownSubject, lock;

/** Whose a token says it is. The hub has the last word, but this needs no connection. */
function subjectOf(token) {
  try {
    const { iss, sub } = JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
    return JSON.stringify([iss, sub]);
  } catch {
    return token && "key"; // Only the hub can tell whose an API key is.
  }
}

/** Drop all that the last user saw and typed. It never settles, so nothing of theirs is sent as the next. */
export function startOver() {
  document.body.hidden = true;
  storage.clear();
  location.reload();
  return new Promise(() => {});
}

/** What an earlier page of this tab left in storage is kept only for the same user. */
function begin(subject) {
  shownSubject = subject;
  if (storage.getItem("subject") !== subject) storage.clear();
  storage.setItem("subject", subject);
}

/** Requests that begin together share one question. */
async function currentToken(expired) {
  if (!asking.has(expired)) asking.set(expired, askForToken(expired).finally(() => asking.delete(expired)));
  const { token, failed } = await asking.get(expired);
  if (!failed && shownSubject && subjectOf(token) !== shownSubject) await startOver();
  if (token === null) storage.clear();
  return token;
}

/** Hide the chat until there may be a better token. */
function locked(cause) {
  if (!lock) {
    lock = Promise.withResolvers();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    const retry = button(_("Try again"), recheck);
    fill(notice, empty("key", _("Sign in to this site to use the chat"), cause && h("p.small", cause), retry));
    $("#locked").hidden = false;
  }
  return lock.promise;
}

function unlock() {
  lock?.resolve();
  lock = null;
}

/** See whether the page still has the same user, and let the requests that wait try again. */
export async function recheck() {
  asking.clear();
  await currentToken(false);
  unlock();
}

/** A request whose token is refused waits for a new one, so a message outlives an expiry. */
export async function fetchAsUser(path, options = {}) {
  let expired = false;
  while (true) {
    const token = await currentToken(expired);
    const headers = { ...options.headers, Authorization: `Bearer ${token}`, "Trunkline-Embedded": "true" };
    const response = token && (await fetch(path, { ...options, headers, credentials: "omit", cache: "no-store" }));
    if (response && response.status !== 401) {
      if (!shownSubject) begin(subjectOf(token));
      unlock();
      $("#locked").hidden = true;
      return response;
    }
    if (!response || expired) await locked(response && (await response.json().catch(() => ({}))).error);
    expired = Boolean(response) && !expired;
  }
}
