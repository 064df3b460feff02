// Sends messages in one context through the official A2A client: node a2a.js URL KEY VERSION BINDING MESSAGE...
import { randomUUID } from "node:crypto";

const [url, key, version, binding, ...texts] = process.argv.slice(2);
const legacy = version === "0.3";
const sdk = await import(legacy ? "a2a-js-0.3/client" : "@a2a-js/sdk/client");
const { Role, TaskState } = legacy ? {} : await import("@a2a-js/sdk");

const options = sdk.ClientFactoryOptions.createFrom(sdk.ClientFactoryOptions.default, {
  preferredTransports: [binding],
});
const client = await new sdk.ClientFactory(options).createFromUrl(url);

async function say(text, contextId, bearer) {
  const said = legacy
    ? { kind: "message", role: "user", parts: [{ kind: "text", text }] }
    : { role: Role.ROLE_USER, parts: [{ content: { $case: "text", value: text } }] };
  const message = { messageId: randomUUID(), contextId, ...said };
  let answer = "";
  let last;
  const sending = { serviceParameters: { Authorization: `Bearer ${bearer}` } };
  for await (const event of client.sendMessageStream({ message }, sending)) {
    last = legacy ? event : event.payload.value;
    answer += (last.artifact?.parts ?? []).map((part) => (legacy ? part.text : part.content.value)).join("");
  }
  const state = legacy ? last.status.state : TaskState[last.status.state].replace("TASK_STATE_", "").toLowerCase();
  return { answer, state, contextId: last.contextId };
}

const replies = [];
for (const text of texts) replies.push(await say(text, replies[0]?.contextId, key));
const refused = await say("Hello", undefined, "wrong").catch((error) => error.message);
console.log(JSON.stringify({ replies, refused }));
