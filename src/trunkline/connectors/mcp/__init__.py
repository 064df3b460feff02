"""An MCP server as an agent. The `mcp` package is loaded only once a URL looks like one, or it is asked."""
