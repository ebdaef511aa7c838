"""Runs `go test` with -json in the sandbox, keeps its events, and prints the text that they hold."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path


def main(command: list[str]) -> int:
    if {"-c", "-list", "-h", "-n"} & set(command):
        return subprocess.call(command)
    start = command.index("test", 1) + 1
    start += 2 if command[start : start + 1] == ["-C"] else 0  # Go wants this flag first
    only = os.environ.get("ROLECALL_ONLY_FUNCTIONS")
    added = ["-json", "-count=1", *([f"-run={only}"] if only else [])]
    wants_json = "-json" in command
    with (
        Path(__file__).with_name(f"go-{time.time_ns()}.report").open("wb") as report,
        subprocess.Popen(command[:start] + added + command[start:], stdout=subprocess.PIPE) as go,
    ):
        for line in go.stdout or ():
            event = _event(line)
            if event.get("Action") != "output":
                report.write(json.dumps(event).encode() + b"\n")
            sys.stdout.buffer.write(line if wants_json else event.get("Output", "").encode(errors="replace"))
            sys.stdout.buffer.flush()
    return go.returncode


def _event(line: bytes) -> dict[str, str]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        text = line.decode(errors="replace")
    # Before Go 1.24, a failed build is a line of plain text.
    if unbuilt := re.match(r"FAIL\s+(\S+) \[(?:build|setup) failed\]", text):
        return {"Action": "fail", "Package": unbuilt[1], "Output": text}
    return {"Action": "output", "Output": text}


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
