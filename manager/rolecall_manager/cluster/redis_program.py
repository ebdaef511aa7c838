"""Finds a Redis or Valkey server on the PATH, or else installs conda-forge's build of Valkey."""

import re
import shutil
import subprocess

from filelock import FileLock

from rolecall.config import cache_folder
from rolecall.embedded import module_command
from rolecall.errors import Unreachable

OLDEST = (6, 2)
PACKAGE = "valkey-server >=8,<10"


def redis_program() -> str:
    for name in ("redis-server", "valkey-server"):
        if (path := shutil.which(name)) and _version(path) >= OLDEST:
            return path
    prefix = cache_folder() / "valkey"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "complete").exists():
            # A separate process does this, so that the solver's threads and memory are freed afterwards.
            command = module_command(f"{__package__}.conda_forge", PACKAGE, str(prefix))
            done = subprocess.run(command, capture_output=True, text=True)
            if not (prefix / "complete").exists():
                reason = (done.stderr.strip().splitlines() or ["no reason was given"])[-1]
                raise Unreachable(
                    f"No Redis {OLDEST[0]}.{OLDEST[1]} or newer is on the PATH,"
                    f" and fetching Valkey failed ({reason})."
                    " Install redis-server or valkey-server, or set ROLECALL_REDIS_URL."
                )
    return str(prefix / "bin/valkey-server")


def _version(program: str) -> tuple[int, ...]:
    output = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    found = re.search(r"v=(\d+)\.(\d+)", output)
    return tuple(map(int, found.groups())) if found else ()
