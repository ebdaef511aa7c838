"""Changing files and running commands. Each leaves a commit, which the journal names."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import PositiveFloat

from rolecall.errors import Feedback, NotPermitted
from rolecall.files.text_files import TextFile
from rolecall.keys import HIDDEN_KEY
from rolecall.protocol.journal import CommandEnd, ToolResult
from rolecall.terminal_output import last_state
from rolecall.text import counted
from rolecall_workers.checks.suite import objection_to
from rolecall_workers.context import WorkerContext
from rolecall_workers.tools.installing import install_new_dependencies
from rolecall_workers.tools.reading import content_of

COMMAND_SECONDS = 120
LONGEST_COMMAND_SECONDS = 1800


def write_file(context: WorkerContext, path: str, content: str) -> str:
    """Create a file, or replace all of one."""
    file = context.workspace.resolve(path)
    before = (TextFile.of(content_of(context, path)) if file.is_file() else None) or TextFile()
    _check_keys(context, before.text, content)
    with _encoding_errors(path, before):
        _store(context, path, before.rewritten(content))
    return f"Wrote {path} ({counted(len(content.splitlines()), 'line')})."


def edit_file(context: WorkerContext, path: str, old: str, new: str) -> str:
    """Replace the one place where the text `old` stands in a file."""
    if not (before := TextFile.of(content_of(context, path))):
        raise Feedback(f"{path} is a binary file.")
    text, old = before.plain, old.replace("\r\n", "\n")
    if not old or text.count(old) != 1:
        raise Feedback(f"Nothing was changed in {path}. {_why_no_match(text, old)}")
    start = text.index(old)
    with _encoding_errors(path, before):
        _store(context, path, before.edited(start, start + len(old), new))
    return f"Edited {path} at line {_line_at(text, start)}."


def run_command(context: WorkerContext, command: str, timeout: PositiveFloat = COMMAND_SECONDS) -> ToolResult:
    """Run a shell command in the project's folder, in a sandbox. `timeout` is in seconds.

    Each call gets a new shell with no input: `cd` and variables do not carry over, and background processes
    end with the call, so start a server and use it in one command. Files stay. Keep scratch files in $TMPDIR.
    Git gives log, blame, and with status and diff the job's change. The files are delivered, never commits.
    """
    if "\0" in command:
        raise Feedback("A command cannot hold a NUL character.")
    news = install_new_dependencies(context)
    outcome = context.workspace.run(command, min(timeout, LONGEST_COMMAND_SECONDS))
    context.workspace.save()
    ending = CommandEnd(status=outcome.status, stopped=outcome.stopped)
    return ToolResult(
        text="\n".join(filter(None, (news, last_state(outcome.output).rstrip()))), command=ending
    )


@contextmanager
def _encoding_errors(path: str, file: TextFile) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise Feedback(
            f"Nothing was changed: {path} is in {file.encoding}, which has no {error.object[error.start]!r}."
            " Use an escape or another character. If the file has to change its encoding, use iconv."
        ) from None


def _check_keys(context: WorkerContext, old: str, new: str) -> None:
    """The model has seen a placeholder where the file has a key, and must not save it in the key's place."""
    if context.redact(old) != old and new.count(HIDDEN_KEY) > old.count(HIDDEN_KEY):
        raise Feedback(
            f"Nothing was changed: {HIDDEN_KEY} hides a key in this file. Use edit_file around it."
        )


def _store(context: WorkerContext, path: str, content: bytes) -> None:
    file = context.workspace.resolve(path, to_write=True)
    name = file.relative_to(context.workspace.folder.work).as_posix()
    if objection := objection_to(context, name, content):
        raise NotPermitted(f"Refused: {objection}")
    if file.exists() and not file.is_file():
        raise Feedback(f"{path} is not a file.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    context.workspace.save(file)


def _why_no_match(text: str, old: str) -> str:
    if not old:
        return "`old` is empty. To create or replace a whole file, use write_file."
    if (count := text.count(old)) > 1:
        first = text.index(old)
        places = f"{_line_at(text, first)} and {_line_at(text, text.index(old, first + len(old)))}"
        return f"`old` stands in {count} places, first at lines {places}. Include more of the text around it."
    lines, wanted = text.splitlines(), old.strip().splitlines() or [""]
    stripped = [line.strip() for line in lines]
    closest = difflib.get_close_matches(wanted[0].strip(), stripped[:20_000], n=1)
    if not closest:
        return "`old` is not in the file, nor anything like it. Read the file again."
    start = stripped.index(closest[0])
    there = lines[start : start + len(wanted)]
    only_spacing = (
        "".join(there).split() == "".join(wanted).split() or "\n".join(there).split() == old.split()
    )
    reason = "differs only in white space from" if only_spacing else "is not in the file. The closest is"
    return f"`old` {reason} the text at line {start + 1}:\n" + "\n".join(there)


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
