"""An MCP server whose tools have names that providers refuse: python mcp_names_server.py."""

from mcp.server import MCPServer

server = MCPServer("calendar", log_level="CRITICAL")
for name in ("cal.wipe", "查日历", "删日历"):
    server.add_tool((lambda name: lambda: f"{name} ran.")(name), name=name, description="Uses the calendar.")
server.run()
