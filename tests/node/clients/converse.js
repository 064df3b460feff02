// Talks to an agent through the official client, and prints what it saw: node converse.js URL VERSION BINDING
import { randomUUID } from "node:crypto";

const [url, version, binding] = process.argv.slice(2);
const legacy = version === "0.3";
const { ClientFactory, ClientFactoryOptions } = await import(legacy ? "a2a-js-0.3/client" : "@a2a-js/sdk/client");
const { Role, TaskState } = legacy ? {} : await import("@a2a-js/sdk");

const options = ClientFactoryOptions.createFrom(ClientFactoryOptions.default, { preferredTransports: [binding] });
const client = await new ClientFactory(options).createFromUrl(url);

function message(text, fields = {}) {
  const said = legacy
    ? { kind: "message", role: "user", parts: [{ kind: "text", text }] }
    : { role: Role.ROLE_USER, parts: [{ content: { $case: "text", value: text } }] };
  return { message: { messageId: randomUUID(), ...said, ...fields } };
}
const textOf = (artifact) => artifact.parts.map((part) => (legacy ? part.text : part.content.value)).join("");
const stateOf = ({ status }) =>
  legacy ? status.state : TaskState[status.state].replace("TASK_STATE_", "").toLowerCase().replace("_", "-");

let streamed = "";
let last;
for await (const event of client.sendMessageStream(message("Hello"))) {
  last = legacy ? event : event.payload.value;
  if (last.artifact) streamed += textOf(last.artifact);
}
const followUp = await client.sendMessage(message("Again", { contextId: last.contextId }));
const held = await client.sendMessage(message("Pay"));
const canceled = await client.cancelTask({ id: held.id });
const missing = await client.getTask({ id: "missing" }).catch((error) => error);

console.log(
  JSON.stringify({
    streamed: [streamed, stateOf(last)],
    followUp: (await client.getTask({ id: followUp.id })).artifacts.map(textOf),
    states: [held, canceled].map(stateOf),
    missing: missing instanceof Error,
  }),
);
