"""An MCP server whose tools have names that providers refuse: python mcp_names_server.py."""

from mcp.server import MCPServer

server = MCPServer("calendar", log_level="CRITICAL")


def add_tool(name):
    server.add_tool(lambda: f"{name} ran.", name=name, description="Uses the calendar.")


for name in ("cal.wipe", "查日历", "删日历"):
    add_tool(name)
server.run()
