// What a person has typed, kept in the browser until the hub has it.

import { host } from "../host.js";

export function draftsOf(user) {
  const name = (kind, threadId) => `trunkline.draft.${JSON.stringify([kind, user.tenant, user.id, threadId])}`;
  const slot = (kind) => ({
    get: (threadId) => JSON.parse(host.storage().getItem(name(kind, threadId))),
    set(threadId, value) {
      try {
        if (value) host.storage().setItem(name(kind, threadId), JSON.stringify(value));
        else host.storage().removeItem(name(kind, threadId));
      } catch (error) {
        console.warn("The draft could not be kept.", error); // a full store must not block sending
      }
    },
  });
  return { typed: slot("typed"), unconfirmed: slot("unconfirmed") };
}
