// What a person has typed, kept in the browser until the hub has it.

export function draftsOf(user) {
  const name = (kind, threadId) => `trunkline.draft.${JSON.stringify([kind, user.tenant, user.id, threadId])}`;
  const slot = (kind) => ({
    get: (threadId) => JSON.parse(localStorage.getItem(name(kind, threadId))),
    set(threadId, value) {
      try {
        if (value) localStorage.setItem(name(kind, threadId), JSON.stringify(value));
        else localStorage.removeItem(name(kind, threadId));
      } catch (error) {
        console.warn("The draft could not be kept.", error); // a full store must not block sending
      }
    },
  });
  return { typed: slot("typed"), unconfirmed: slot("unconfirmed") };
}
