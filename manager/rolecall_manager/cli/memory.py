"""The `memory` commands."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from rolecall import Client, InputError
from rolecall.paths import replacing
from rolecall.protocol.memories import Entry
from rolecall.text import counted, one_line, printable
from rolecall_manager.cli.output import AsJson, show, show_json, table, tell, when

commands = typer.Typer(help="Read and change the team's long-term memory.", no_args_is_help=True)
Tags = Annotated[
    list[str] | None, typer.Option("--tag", metavar="KEY=VALUE", help="Repeatable.", show_default=False)
]
User = Annotated[str | None, typer.Option(metavar="ID", help="Only for this user.", show_default=False)]


@commands.command(epilog='Example: rolecall memory add "Never add a dependency" --repo .')
def add(
    text: Annotated[str | None, typer.Argument(show_default=False)] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="PATH", help="A file, a folder or a URL.")
    ] = None,
    tags: Tags = None,
    kind: Annotated[
        Literal["note", "preference"] | None,
        typer.Option(help="A preference reaches every job. An order is one by default."),
    ] = None,
    repo: Annotated[
        str | None, typer.Option(metavar="DIR|URL", help="Only for jobs on this project.")
    ] = None,
    supersedes: Annotated[
        str | None, typer.Option(metavar="ID", help="An entry that this one corrects.")
    ] = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Remember a text or some documents, word for word."""
    if (text is None) == (source is None) or (source and (kind or supersedes)):
        raise InputError("Give a text, or --from PATH. Only a text takes --kind and --supersedes.")
    memory = Client().memory
    if source:
        added = memory.add_from(source, _tags(tags), repo=repo, user=user)
    else:
        added = memory.add(text or "", _tags(tags), kind=kind, repo=repo, supersedes=supersedes, user=user)
    if as_json:
        _show([(entry, None) for entry in added], as_json)
    else:
        tell(f"Stored {counted(len(added), added[0].kind)}.")
        show("\n".join(entry.id for entry in added))


@commands.command(epilog='Example: rolecall memory search "how invoices are retried" -k 3')
def search(
    query: str,
    k: Annotated[int, typer.Option("-k", min=1, max=1000, metavar="N", help="How many.")] = 5,
    tags: Tags = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Show the best matches, with their scores."""
    _show(
        [(hit.entry, hit.score) for hit in Client().memory.search(query, k, _tags(tags), user=user)], as_json
    )


@commands.command("list", epilog="Example: rolecall memory list --tag project=ferry --limit 20")
def list_entries(
    tags: Tags = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="All by default.")] = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """List what is remembered, the newest first."""
    _show([(entry, None) for entry in Client().memory.entries(_tags(tags), limit, user=user)], as_json)


@commands.command(epilog="Example: rolecall memory forget --tag project=ferry")
def forget(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", show_default=False)] = None,
    tags: Tags = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Delete entries, named by their ids, their tags or their user."""
    if (ids and tags) or not (ids or tags or user is not None):
        raise InputError("Name the entries to forget, by their ids or with --tag or --user.")
    memory = Client().memory
    gone = memory.forget(ids or [entry.id for entry in memory.entries(_tags(tags), user=user)], user=user)
    if as_json:
        _show([(entry, None) for entry in gone], as_json)
    else:
        tell(f"Forgot {len(gone):,}.")


@commands.command(epilog="Example: rolecall memory export memory.jsonl")
def export(
    file: Annotated[
        Path | None, typer.Argument(help="By default, standard output.", show_default=False)
    ] = None,
    user: User = None,
) -> None:
    """Write all of memory, or one user's own, as JSON Lines."""
    lines = (f"{line}\n" for line in Client().memory.export(user=user))
    if not file:
        sys.stdout.writelines(map(printable, lines) if sys.stdout.isatty() else lines)
        return
    header = rb'\W*format": "rolecall-memory"'
    with replacing(file, "export", header) as draft, draft.open("w", encoding="utf-8") as stream:
        stream.writelines(lines)


@commands.command("import", epilog="Example: rolecall memory import memory.jsonl")
def restore(file: Path) -> None:
    """Add the entries of an export. Nothing is written unless all of it can be read."""
    tell(f"Imported {Client().memory.restore(file):,} new.")


def _show(found: Sequence[tuple[Entry, float | None]], as_json: bool) -> None:
    if as_json:
        return show_json([entry.model_dump(mode="json") | {"score": score} for entry, score in found])
    has_users = any(entry.user for entry, _ in found)
    rows = [
        (
            entry.id,
            "superseded" if entry.superseded_by else entry.kind,
            when(entry.time) if score is None else f"{score:.2f}",
            *[one_line(entry.user or "", 30)] * has_users,
            one_line(entry.source, 30),
            one_line(entry.text, 100),
        )
        for entry, score in found
    ]
    third = "SCORE" if found and found[0][1] is not None else "TIME"
    head = ("ID", "KIND", third, *["USER"] * has_users, "SOURCE", "TEXT")
    return show(table(head, rows) if rows else "Nothing is remembered.")


def _tags(arguments: list[str] | None) -> dict[str, str]:
    pairs = [argument.partition("=") for argument in arguments or ()]
    if wrong := [key + equals + value for key, equals, value in pairs if not key or not equals]:
        raise InputError(f"The tag {wrong[0]!r} is not KEY=VALUE.")
    return {key: value for key, _, value in pairs}
