"""The commands that serve other programs: `serve` for HTTP and the dashboard, and `mcp` for editors."""

import logging
import os
import re
import secrets
from pathlib import Path
from typing import Annotated

import typer
from filelock import FileLock

from rolecall import InputError
from rolecall.client.admin import AdminClient
from rolecall.config import SERVER_TOKEN, load_settings
from rolecall.embedded import ClusterPaths
from rolecall_manager.cli.output import show, tell

commands = typer.Typer()


@commands.command(epilog="Example: rolecall serve --allow-folder ~/projects")
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8700,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    allow_folder: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Jobs may name what is in it. Repeatable.")
    ] = None,
    allow_url: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Jobs may name what is below it. Repeatable.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that this server goes by. Repeatable.")
    ] = None,
) -> None:
    """Serve the dashboard and the HTTP API, behind ROLECALL_TOKEN or a token that is kept in the home."""
    from rolecall.processes.logs import start_logging
    from rolecall_manager.web import server
    from rolecall_manager.web.access import Access, host_in
    from rolecall_manager.web.allowlist import Allowlist
    from rolecall_manager.web.state import AppState

    client, own_token = AdminClient(), _own_token()
    settings = client.settings
    logging.getLogger("rolecall").handlers.clear()  # the terminal's, which would say each warning again
    start_logging(settings)
    names = {name: host_in(name) for name in (*(allow_host or ()), *settings.serve.allow_hosts)}
    if wrong := [name for name, found in names.items() if not found]:
        raise InputError(f"Cannot allow the host {wrong[0]!r}. Give a bare name, such as rolecall.example.")
    folders = [*(allow_folder or ()), *settings.serve.allow_folders]
    state = AppState(client, Allowlist(settings, folders, [*(allow_url or ()), *settings.serve.allow_urls]))
    listener = server.listen(host, port)
    server.open_cluster(state)

    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    own_name = [] if host in ("localhost", address) else [host.lower()]
    access = Access(own_token or _kept_token(settings.home), {*filter(None, names.values()), *own_name})
    if settings.sandbox == "none":
        tell("The sandbox is off, so whoever has the token can read and write all that the workers can.")
    tell(f"Serving. {'The token is that in ROLECALL_TOKEN. ' if own_token else ''}Ctrl-C stops it.")
    link = f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"
    show(link if own_token else f"{link}?token={access.token}")
    server.run(state, access, listener)


@commands.command(epilog="Example: rolecall mcp --config rolecall.toml")
def mcp() -> None:
    """Let an editor's assistant hand over jobs and collect them.

    The editor starts this command, which speaks MCP on standard input and output.
    """
    from rolecall_manager.mcp.server import server

    load_settings()  # so that a bad file stops the server now, where the editor shows why
    server.run()


def _kept_token(home: Path) -> str:
    """It is made once, so that the link outlasts a restart."""
    ClusterPaths(home).create()
    with FileLock(home / "token.lock"):
        (file := home / "token").touch(0o600)
        if not re.fullmatch(rb"[\w-]{32,}", token := file.read_bytes().strip()):
            file.write_bytes(token := secrets.token_urlsafe(24).encode())
    return token.decode()


def _own_token() -> str:
    token = os.environ.get(SERVER_TOKEN, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("ROLECALL_TOKEN holds a character that a header cannot carry. Use plain ASCII.")
    return token
