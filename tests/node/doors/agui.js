// Runs the hub through the official AG-UI client, and prints what each run left: node agui.js URL KEY THREAD STEPS PROPS
import { randomUUID } from "node:crypto";
import { HttpAgent } from "@ag-ui/client";

const [url, key, threadId, steps, props] = process.argv.slice(2);
const agent = new HttpAgent({ url, threadId, headers: { Authorization: `Bearer ${key}` } });
const runs = [];
let interrupts = [];

for (const step of JSON.parse(steps)) {
  const run = { events: [] };
  const parameters = { context: [{ description: "Page", value: "checkout" }], forwardedProps: JSON.parse(props) };
  if (Array.isArray(step)) {
    parameters.resume = step.map(([status, payload], at) => ({ interruptId: interrupts[at].id, status, payload }));
  } else {
    const command = runs.map(({ reply }) => reply?.match(/approve \w{6}/)?.[0]).findLast(Boolean);
    agent.addMessage({ id: randomUUID(), role: "user", content: step === "approve CODE" ? command : step });
  }
  await agent
    .runAgent(parameters, { onEvent: ({ event }) => void run.events.push(event) })
    .catch((error) => (run.error = error.message));
  interrupts = run.events.at(-1)?.outcome?.interrupts ?? [];
  const reply = agent.messages.findLast((message) => message.role === "assistant" && message.content);
  runs.push({ ...run, interrupts, reply: reply?.content });
}
console.log(JSON.stringify(runs));
