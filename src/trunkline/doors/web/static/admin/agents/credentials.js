// The `auth` of an agent's entry, as a form. The hub never sends a secret back, and keeps one that is left blank.

import { fill, h } from "../../js/dom.js";
import {
  choiceInput,
  codeInput,
  elements,
  pairsInput,
  readAs,
  secretInput,
  textInput,
  values,
  wordsInput,
} from "../inputs.js";

const KEPT = "Stored. Leave blank to keep it.";
const FROM_CARD = { placeholder: "As the card says" };
const SECRET = { type: "password", autocomplete: "new-password" };
const PLACES = [
  ["", "As the card says"],
  ["header", "Header"],
  ["query", "Query"],
  ["cookie", "Cookie"],
];

const blank = (stored, required = true) => (stored.type ? { placeholder: KEPT } : { required });
const pem = (label, attributes) => readAs(codeInput(label, "", "As PEM text.", attributes), (text) => text.trim() || null);

const oauth = (stored) => ({
  client_id: textInput("Client id", stored.client_id, "", { required: true }),
  client_secret: secretInput("Client secret", "None for a public client.", blank(stored, false)),
  token_url: textInput("Token URL", stored.token_url, "", { type: "url", ...FROM_CARD }),
  scopes: readAs(wordsInput("Scopes", stored.scopes ?? [], "", FROM_CARD), (words) => (words.length ? words : null)),
  audience: textInput("Audience", stored.audience, "Only for servers that want one."),
});

/** Each kind's label, and its inputs. */
const KINDS = {
  bearer: ["Bearer token", (stored) => ({ token: secretInput("Token", "", blank(stored)) })],
  api_key: ["API key", (stored) => ({
    key: secretInput("Key", "", blank(stored)),
    name: textInput("Sent under the name", stored.name, "", FROM_CARD),
    location: choiceInput("Sent in", PLACES, stored.location),
  })],
  basic: ["User name and password", (stored) => ({
    username: readAs(textInput("User name", stored.username), (name) => name ?? ""),
    password: secretInput("Password", "", blank(stored)),
  })],
  headers: ["Fixed headers", (stored) => ({
    headers: pairsInput("header", stored.headers ?? { "": null }, { ...SECRET, ...blank(stored) }),
  })],
  oauth2: ["OAuth 2, one client for all users", oauth],
  authorization_code: ["OAuth 2, each user signs in", (stored) => ({
    ...oauth(stored),
    client_id: readAs(textInput("Client id", stored.client_id, "Leave it blank if the hub can register itself, as with most MCP servers."), (id) => id ?? ""),
    authorization_url: textInput("Authorisation URL", stored.authorization_url, "", { type: "url", ...FROM_CARD }),
  })],
  mtls: ["Client certificate", (stored) => ({ cert: pem("Certificate", blank(stored)), key: pem("Private key", blank(stored, false)) })],
};

/** The kind of credentials that suits a scheme on a card. */
function kindFor({ type, authorization_url, discovery_url }) {
  if (authorization_url || discovery_url) return "authorization_code";
  return type in KINDS ? type : "";
}

/** An input, which can also `suggest(scheme)` while no kind is chosen. */
export function credentialsInput(stored) {
  const labels = Object.entries(KINDS).map(([type, [label]]) => [type, label]);
  const kind = choiceInput("Credentials", [["", "None"], ...labels], stored?.type);
  const details = h(".stack.optional");
  let inputs;

  function show() {
    const type = kind.read();
    inputs = type ? KINDS[type][1](stored?.type === type ? stored : {}) : {};
    fill(details, elements(inputs));
  }
  function suggest(scheme) {
    if (kind.read()) return;
    kind.element.querySelector("select").value = kindFor(scheme);
    show();
  }
  kind.element.addEventListener("change", show);
  show();
  return {
    element: h(".stack", kind.element, details),
    read: () => kind.read() && { type: kind.read(), ...values(inputs) },
    suggest,
  };
}
