// Where the frame keeps drafts and the open thread: in the tab's storage, or in memory if the browser denies that.

const PREFIX = "trunkline.embed.";

function available() {
  try {
    return sessionStorage;
  } catch {
    return {};
  }
}

const entries = available();

export const storage = {
  getItem: (name) => entries[PREFIX + name] ?? null,
  setItem: (name, value) => (entries[PREFIX + name] = value),
  removeItem: (name) => delete entries[PREFIX + name],
  clear() {
    for (const name of Object.keys(entries)) if (name.startsWith(PREFIX)) delete entries[name];
  },
};
