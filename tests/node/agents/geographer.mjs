// The agent that tests/support/sdk_agents.py describes. Prints its URL once it listens.
import { randomUUID } from "node:crypto";
import express from "express";

const [version, binding, streaming] = process.argv.slice(2);
const older = version === "0.3";
const sdk = older ? "a2a-js-0.3" : "@a2a-js/sdk";
const types = await import(sdk);
const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = await import(`${sdk}/server`);
const { UserBuilder, agentCardHandler, jsonRpcHandler, restHandler } = await import(`${sdk}/server/express`);

const CHUNKS = ["The capital is Lis", "bon", "."];
const part = (kind, value) => (older ? { kind, [kind]: value } : { content: { $case: kind, value } });
const state = (name) => (older ? name : types.TaskState[`TASK_STATE_${name.toUpperCase().replace("-", "_")}`]);
const KINDS = { task: "task", message: "message", statusUpdate: "status-update", artifactUpdate: "artifact-update" };
const contexts = new Map();

function publisher(bus, taskId, contextId) {
  const publish = (name, body) => bus.publish(older ? { kind: KINDS[name], ...body } : AgentEvent[name](body));
  const message = (text) => ({
    kind: "message",
    messageId: randomUUID(),
    contextId,
    role: older ? "agent" : types.Role.ROLE_AGENT,
    parts: [part("text", text)],
  });
  return {
    bare: (text) => publish("message", message(text)),
    begin: (task) => publish("task", task ?? { id: taskId, contextId, artifacts: [], status: { state: state("submitted") } }),
    status: (name, text) =>
      publish("statusUpdate", {
        taskId,
        contextId,
        status: { state: state(name), message: text ? message(text) : undefined },
        final: name !== "working",
      }),
    artifact: (artifactId, parts, append = false) =>
      publish("artifactUpdate", { taskId, contextId, artifact: { artifactId, parts }, append }),
  };
}

const executor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const send = publisher(bus, taskId, contextId);
    const text = older ? userMessage.parts[0].text : userMessage.parts[0].content.value;
    if (text.startsWith("bare")) {
      send.bare(CHUNKS.join(""));
      return bus.finished();
    }
    send.begin(task);
    send.status("working", "Looking it up");
    if (text.startsWith("ask")) {
      send.artifact("preamble", [part("text", "There are many capitals.")]);
      send.status("input-required", "Which country?");
    } else if (text.startsWith("fail")) {
      send.status("failed", "Traceback: SELECT secret");
    } else if (text.startsWith("slow")) {
      contexts.set(taskId, contextId);
      await new Promise(() => {});
    } else if (text.startsWith("file")) {
      send.artifact("copy", [userMessage.parts.at(-1), part("data", { pages: 2 })]);
      send.status("completed");
    } else {
      CHUNKS.forEach((chunk, index) => send.artifact("answer", [part("text", chunk)], index > 0));
      send.status("completed");
    }
    bus.finished();
  },
  async cancelTask(taskId, bus) {
    publisher(bus, taskId, contexts.get(taskId)).status("canceled");
    bus.finished();
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = {
    name: "geography",
    description: "Knows capitals.",
    version: "1.0.0",
    capabilities: { streaming: streaming === "True", extensions: [] },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [{ id: "capitals", name: "Capitals", description: "Names a capital.", tags: ["maps"] }],
    ...(older
      ? { url, protocolVersion: "0.3.0", preferredTransport: binding }
      : { supportedInterfaces: [{ url, protocolBinding: binding, protocolVersion: version }] }),
  };
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  const handler = binding === "JSONRPC" ? jsonRpcHandler : restHandler;
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use(handler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  console.log(url);
});
