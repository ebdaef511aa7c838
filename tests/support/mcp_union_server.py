"""An MCP server whose tools have valid schemas that providers refuse: python mcp_union_server.py."""

from mcp.server import MCPServer

SCHEMAS = {
    "find": {
        "type": "object",
        "anyOf": [
            {"properties": {"number": {"type": "integer", "exclusiveMinimum": 0}}, "required": ["number"]},
            {"properties": {"title": {"type": "string"}}, "required": ["title"]},
        ],
    },
    "label": {"type": "object", "properties": {"labels": {"type": "array"}}},
}


class Tracker(MCPServer):
    async def list_tools(self):
        tools = await super().list_tools()
        return [tool.model_copy(update={"input_schema": SCHEMAS[tool.name]}) for tool in tools]


server = Tracker("tracker", log_level="CRITICAL")


@server.tool()
def find(number: int = 0, title: str = "") -> str:
    """Finds an issue by its number or its title."""
    return f"Found {title or number}."


@server.tool()
def label(labels: list) -> str:
    """Labels the issue."""
    return f"Added {len(labels)} labels."


server.run()
