"""mcp: Rolecall as a tool of an editor's assistant."""

import typer

from rolecall.config import load_settings

commands = typer.Typer()


@commands.command(epilog="Example: rolecall mcp --config rolecall.toml")
def mcp() -> None:
    """Let an editor's assistant hand over jobs and collect them.

    The editor starts this command, which speaks MCP on standard input and output.
    """
    from rolecall_manager.mcp.server import server

    load_settings()  # so that a bad file stops the server now, where the editor shows why
    server.run()
