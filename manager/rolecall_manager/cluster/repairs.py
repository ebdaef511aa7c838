"""Mends the embedded servers' files where nothing can be lost by it, and otherwise says how to."""

import logging
import os
import re
import shlex
from pathlib import Path

BLOCK = 2**16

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
