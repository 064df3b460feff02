// The MCP reference server on loopback, since its own command listens on every address. It prints its port.
// It has streamable HTTP at /mcp, and the first transport at /sse.
import { randomUUID } from "node:crypto";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import express from "express";

const sessions = new Map();

async function connected(transport) {
  await createServer().server.connect(transport);
  return transport;
}

const app = express();
app.all("/mcp", async (request, response) => {
  const options = { sessionIdGenerator: randomUUID, onsessioninitialized: (id) => sessions.set(id, transport) };
  const known = sessions.get(request.headers["mcp-session-id"]);
  const transport = known ?? (await connected(new StreamableHTTPServerTransport(options)));
  await transport.handleRequest(request, response);
});
app.get("/sse", async (_, response) => {
  const transport = new SSEServerTransport("/message", response);
  sessions.set(transport.sessionId, transport);
  await connected(transport);
});
app.post("/message", (request, response) => sessions.get(request.query.sessionId).handlePostMessage(request, response));
const listener = app.listen(0, "127.0.0.1", () => console.log(listener.address().port));
