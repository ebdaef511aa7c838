"""The MCP server, through which an assistant hands in jobs and follows them."""
