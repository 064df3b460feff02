// An MCP server on the official SDK, on loopback. It prints its port, and then each call that it runs.
// Arguments: the port, and how it answers for an unknown session ("400", "404", or "sdk" to leave it to the SDK).
import { randomUUID } from "node:crypto";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";

const [port, refusal] = process.argv.slice(2);
const sessions = new Map();

async function newTransport() {
  const server = new McpServer({ name: "counter", version: "1" });
  const running = (name) => () => {
    console.log(name);
    if (name === "crash") process.exit(1);
    return { content: [{ type: "text", text: `Ran ${name}.` }] };
  };
  server.registerTool("count", { annotations: { readOnlyHint: true } }, running("count"));
  server.registerTool("add", {}, running("add"));
  server.registerTool("crash", {}, running("crash"));
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const app = express().use(express.json());
app.all("/mcp", async (request, response) => {
  const id = request.headers["mcp-session-id"];
  if (id && !sessions.has(id) && refusal !== "sdk") {
    const error = { code: -32000, message: "Bad Request: No valid session ID provided" };
    return response.status(Number(refusal)).json({ jsonrpc: "2.0", error, id: null });
  }
  const transport = sessions.get(id) ?? (await newTransport());
  await transport.handleRequest(request, response, request.body);
});
app.listen(Number(port), "127.0.0.1", () => console.log(port));
