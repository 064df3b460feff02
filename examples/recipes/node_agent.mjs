// A Node agent on the official A2A SDK: node node_agent.mjs
import { randomUUID } from "node:crypto";
import { TaskState } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";
import OpenAI from "openai";

const openai = new OpenAI();
const histories = new Map();

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const asked = userMessage.parts.filter((part) => part.content.$case === "text").map((part) => part.content.value);
    const messages = [...(histories.get(contextId) ?? []), { role: "user", content: asked.join("\n") }];
    const { message } = (await openai.chat.completions.create({ model: process.env.MODEL, messages })).choices[0];
    histories.set(contextId, [...messages, message]);
    const artifacts = [{ artifactId: randomUUID(), parts: [{ content: { $case: "text", value: message.content } }] }];
    bus.publish(AgentEvent.task({ id: taskId, contextId, artifacts, status: { state: TaskState.TASK_STATE_COMPLETED } }));
    bus.finished();
  },
  async cancelTask() {},
};

const card = {
  name: "distances",
  description: "Converts distances between units.",
  version: "1.0.0",
  capabilities: { streaming: false, extensions: [] },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [],
  supportedInterfaces: [{ url: "http://127.0.0.1:9001", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);

express()
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
  .use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(9001, "127.0.0.1");
