"""The commands for the named tokens of the HTTP API."""

from typing import Annotated

import typer

from rolecall.client.admin import AdminClient
from rolecall.protocol.tokens import Right
from rolecall_manager.cli.output import AsJson, show, show_json, table, tell, when

commands = typer.Typer(
    help="Give a person or a program a token of its own for `serve`.", no_args_is_help=True
)


@commands.command(epilog="Example: rolecall token add prometheus --rights read")
def add(
    name: str,
    rights: Annotated[
        Right, typer.Option(case_sensitive=False, help="Each includes those before it.")
    ] = "read",
    as_json: AsJson = False,
) -> None:
    """Make a token, and show it this once."""
    secret = AdminClient().tokens.add(name, rights)
    tell(f"This is the token {name}, with the right to {rights.replace('admin', 'administer')}. Save it now.")
    show_json({"name": name, "rights": rights, "token": secret}) if as_json else show(secret)


@commands.command("list", epilog="Example: rolecall token list")
def list_tokens(as_json: AsJson = False) -> None:
    """Show the tokens' names and rights."""
    tokens = AdminClient().tokens.all()
    if as_json:
        return show_json(tokens)
    rows = [(each.name, each.rights, when(each.created)) for each in tokens]
    return show(table(("NAME", "RIGHTS", "MADE"), rows) if rows else "There are no named tokens.")


@commands.command(epilog="Example: rolecall token revoke prometheus")
def revoke(name: str) -> None:
    """Stop a token from working, at once and on every server. Its jobs go on."""
    AdminClient().tokens.revoke(name)
    tell(f"Revoked {name}.")
