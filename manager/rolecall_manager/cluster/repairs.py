"""Mends the embedded servers' files where nothing can be lost by it, and otherwise says how to."""

import logging
import os
import re
import shlex
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

BLOCK = 2**16
_MAYBE_GAP = re.compile(rb"\r\n\0+\*")
_COMMAND = re.compile(rb"(?P<gap>\0*)\*(?P<count>\d{1,10})\r\n")
_ARGUMENT = re.compile(rb"\$(\d{1,10})\r\n")

log = logging.getLogger(__name__)


def cut_zero_padding(folder: Path) -> None:
    """A power cut can leave Redis's file with zeros at its end. A whole command ends in a line feed.

    Redis itself then drops a last command that is cut short.
    """
    for path in (*folder.glob("*.aof"), *folder.glob("*/*.incr.aof")):
        with path.open("r+b") as file:
            checksum = 8 if file.read(5) == b"REDIS" else 0  # a snapshot ends in one, which may end in zeros
            end = size = file.seek(0, os.SEEK_END)
            while end:
                start = file.seek(max(end - BLOCK, 0))
                if (end := start + len(file.read(end - start).rstrip(b"\0"))) > start:
                    break
            if end < size - checksum:
                file.truncate(end)
                log.info("Cut %d bytes of zeros from the end of %s.", size - end, path)


def close_gaps(folder: Path) -> None:
    """A full disk can leave zeros between two whole commands, as `rolecall.store.file_rewriter` explains."""
    for path in folder.glob("*/*.incr.aof"):
        content = path.read_bytes()
        gaps = list(_gaps(content)) if content.startswith(b"\0") or _MAYBE_GAP.search(content) else []
        if gaps:
            edges = [0, *chain(*gaps), len(content)]
            with (draft := path.with_suffix(".new")).open("wb") as file:
                file.writelines(
                    content[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)
                )
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
            log.info("Closed %d gaps of zeros in %s.", len(gaps), path)


def _gaps(content: bytes) -> Iterator[tuple[int, int]]:
    """Follows the commands from the start, since a value may hold any bytes. It stops at any other damage."""
    position = 0
    while command := _COMMAND.match(content, position):
        if command["gap"]:
            yield command.span("gap")
        position = command.end()
        for _ in range(int(command["count"])):
            if not (argument := _ARGUMENT.match(content, position)):
                return
            position = argument.end() + int(argument[1]) + 2
            if content[position - 2 : position] != b"\r\n":
                return


def redis_advice(program: str, folder: Path, output: str) -> str:
    if not re.search(r"Bad file format|check-aof", output):
        return ""
    checker = re.sub(r"-server$", "-check-aof", program)
    file = next(iter((*folder.glob("*/*.manifest"), *folder.glob("*.aof"))), folder)
    copy = shlex.join(["cp", "-a", str(folder), f"{folder}.damaged"])
    fix = shlex.join([checker, "--fix", str(file)])
    return (
        "Redis cannot start, since its append-only file is damaged. Restore a backup to a new ROLECALL_HOME,"
        f" or drop what was written after the damage with `rolecall down; {copy} && echo y | {fix}`."
    )


def chroma_advice(folder: Path, output: str = "") -> str:
    if output and not re.search(r"(?i)sqlite|database|migration", output):
        return ""
    move = shlex.join(["mv", str(folder), f"{folder}.damaged"])
    return (
        "Chroma cannot use its folder, which seems to be damaged. Jobs are not in it. To start with an empty"
        f" memory, run `rolecall down; {move}`. To get memory back from a backup, then run"
        " `unzip BACKUP memory.jsonl && rolecall memory import memory.jsonl`."
    )
