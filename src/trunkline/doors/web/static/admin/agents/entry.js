// The inputs of an agent's entry, by its keys. An owner who is not an admin can narrow access, but not widen it.

import { h } from "../../js/dom.js";
import { checkInput, elements, mistake, secretInput, textInput, wordsInput } from "../inputs.js";
import { roleInput } from "../roles.js";
import { credentialsInput } from "./credentials.js";

export const connectionInputs = (settings, admin) => ({
  auth: credentialsInput(settings.auth),
  name: textInput("Name", settings.name, "What users type after @.", {
    placeholder: "Made from the card’s name",
    readonly: !admin,
  }),
  endpoint: textInput("Endpoint", settings.endpoint, "Where to send messages, if not to the address on the card.", {
    type: "url",
  }),
});

function shareInput(shared, admin) {
  const choice = (key, label, hint) => checkInput(label, shared.includes(key), hint, !admin && !shared.includes(key));
  const choices = {
    identity: choice(
      "identity",
      "Share who is asking",
      "Their e-mail address, role, groups and attributes. Otherwise it gets a pseudonym.",
    ),
    history: choice("history", "Share the latest messages", "Otherwise it gets only the request that is meant for it."),
  };
  return {
    element: h(".stack", elements(choices)),
    read: () => Object.keys(choices).filter((key) => choices[key].read()),
  };
}

export const accessInputs = ({ settings, shares }, admin) => ({
  auto_route: checkInput(
    "The assistant may choose it",
    settings.auto_route,
    "Otherwise a user has to name it.",
    !admin && !settings.auto_route,
  ),
  share: shareInput(shares, admin),
  roles: roleInput(
    "Roles",
    settings.roles,
    "The roles and groups that may ask it, with commas between. An admin always may.",
    { placeholder: "Everyone" },
    { admin },
  ),
  owners: wordsInput("Owners", settings.owners, "E-mail addresses of users who manage it without being admins.", {
    readonly: !admin,
  }),
});

export const sharedSecretInput = () =>
  secretInput("Shared secret", "The x-agent-secret of the plain dialect, sent with who is asking. Left blank, a stored one is kept.");

/** Gives the entry back, unless its secret would never be sent. */
export function withUsableSecret(entry) {
  if (!entry.secret || entry.share.includes("identity")) return entry;
  throw mistake("A shared secret is sent only with the user’s address and role. Turn on “Share who is asking”.");
}
