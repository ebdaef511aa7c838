"""Builds the variables that a command sees, and passes them through the programs that confine it."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from rolecall.errors import InputError
from rolecall.text import one_line
from rolecall_workers.sandbox.interface import Command

# Each names a toolchain's folder. The value is where the tool looks under the real home when it is unset.
TOOLCHAIN_HOMES = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "GOROOT": None,
    "JAVA_HOME": None,
    "DOTNET_ROOT": None,
    "VIRTUAL_ENV": None,
    "CONDA_PREFIX": None,
    "PYTHONUSERBASE": None,
}
TLS_ROOTS = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "NIX_SSL_CERT_FILE",
)
_TOOLCHAIN_CHOICES = (
    "PYENV_VERSION",
    "RBENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "DEVELOPER_DIR",
    "LD_LIBRARY_PATH",
)
_FIXED = {
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "CI": "true",
    "PYTHONDONTWRITEBYTECODE": "1",
}
_NAME = re.compile(r"(?!_CARRIED_)[A-Za-z_][A-Za-z0-9_]*")
MAX_VALUE_BYTES = 120_000  # Linux passes no argument or variable longer than 128 KiB.


def search_path(worker: Mapping[str, str]) -> list[Path]:
    entries = [Path(entry) for entry in worker.get("PATH", os.defpath).split(os.pathsep)]
    return list(dict.fromkeys(path for path in [*entries, Path(sys.executable).parent] if path.is_absolute()))


def toolchain_homes(worker: Mapping[str, str], home: Path) -> dict[str, Path]:
    usual = {name: home / folder for name, folder in TOOLCHAIN_HOMES.items() if folder}
    if os.access(home / ".local/lib", os.R_OK) and any(home.glob(".local/lib/python*")):
        usual["PYTHONUSERBASE"] = home / ".local"  # scripts of `pip install --user` need this
    named = {name: Path(worker[name]) for name in TOOLCHAIN_HOMES if worker.get(name)}
    homes = usual | named
    return {name: path for name, path in homes.items() if path.is_absolute() and os.access(path, os.X_OK)}


def inherited(worker: Mapping[str, str], home: Path, *, network: bool) -> dict[str, str]:
    """Returns the only variables that a command inherits from the worker."""
    names = _TOOLCHAIN_CHOICES + (TLS_ROOTS if network else ())
    return (
        {name: worker[name] for name in names if worker.get(name)}
        | {name: str(path) for name, path in toolchain_homes(worker, home).items()}
        | {"PATH": os.pathsep.join(map(str, search_path(worker)))}
    )


def variables(command: Command, base: Mapping[str, str]) -> dict[str, str]:
    for name, value in command.env.items():
        if not _NAME.fullmatch(name):
            shown = one_line(name.partition("=")[0])
            raise InputError(f"A variable cannot be named {shown!r}. Use only letters, digits and _.")
        if not can_be_passed(value):
            raise InputError(
                f"The variable {name} cannot be passed to a command. "
                f"Give it text of at most {MAX_VALUE_BYTES:,} bytes, with no NUL character."
            )
    path = os.pathsep.join([*map(str, command.path_first), base["PATH"]])
    own = {"PATH": path, "HOME": str(command.home), "TMPDIR": str(command.tmp)}
    return {**_FIXED, **base, **own, **command.env}


def can_be_passed(text: str) -> bool:
    try:
        return "\0" not in text and len(os.fsencode(text)) <= MAX_VALUE_BYTES
    except UnicodeEncodeError:
        return False


def shell_call(command: Command, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Returns the arguments and environment that run the script with `env`.

    Values travel under names that mean nothing to any program, and get their own names back inside
    the sandbox. So LD_PRELOAD cannot reach bwrap, and no value is on a command line, as with --setenv.
    """
    carriers = {name: f"_CARRIED_{number}" for number, name in enumerate(env)}
    exports = " ".join(f'{name}="${carrier}"' for name, carrier in carriers.items())
    unpack = f'cd "$1" || exit 126; shift; export {exports}; unset OLDPWD {" ".join(carriers.values())}'
    shell = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
    arguments = ["/bin/sh", "-c", f'{unpack}; exec "$@"', "sh", str(command.cwd), shell, "-c", command.script]
    return arguments, {carriers[name]: value for name, value in env.items()}
