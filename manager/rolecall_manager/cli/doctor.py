"""doctor checks each thing that a job depends on, and says how to fix what is wrong. health is a probe."""

import re
import socket
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import typer

from rolecall import RolecallError
from rolecall.client.admin import AdminClient
from rolecall.config.tables import ForgeSettings
from rolecall.disk import naming_a_full_disk
from rolecall.embedded import module_command
from rolecall.errors import InputError, Unreachable
from rolecall.files.git import as_text, users_git
from rolecall.forges import account_on
from rolecall.model_names import LOCAL, check_model_name, is_local
from rolecall.models import local
from rolecall.processes import exit_status
from rolecall.text import printable
from rolecall_manager.cli.output import AsJson, show, show_json

MERGING_GIT = (2, 38)

commands = typer.Typer()


@commands.command(epilog="Example: rolecall doctor")
def doctor(as_json: AsJson = False) -> None:
    """Check disk space, Redis, the storage, Chroma, git, the sandbox, the roles, each model and each forge.

    Each model that has a server is asked to call a tool and to use its result, in two short requests.
    """
    client = AdminClient()
    settings = client.settings
    models = [settings.model or LOCAL, *(role.model for role in settings.roles.values())]
    models += [name for name in settings.models if name != settings.embedder]
    models += [each.fallback for each in settings.models.values()]
    checks: dict[str, Callable[[], str]] = {
        "space": client.cluster.check_space,
        "Redis": client.cluster.check_redis,
        "storage": client.cluster.check_storage,
        "Chroma": client.cluster.check_chroma,
        "git": _git,
        "sandbox": partial(_in_a_worker, "sandbox"),
        "roles": partial(_in_a_worker, "roles"),
    }
    checks |= {f"model {name}": partial(_model, client, name) for name in models if name}
    checks |= {f"forge {name}": partial(_forge, forge) for name, forge in settings.forges.items()}
    findings, status = [], 0
    for name, check in checks.items():
        try:
            with naming_a_full_disk("the home or the cache"):
                ok, detail = True, check()
        except RolecallError as error:
            ok, detail, status = False, str(error), max(status, exit_status(error))
        findings.append({"name": name, "ok": ok, "detail": detail})
        if not as_json:
            show(f"{'ok  ' if ok else 'FAIL'}  {name}: {detail}")
    if as_json:
        show_json(findings)
    raise typer.Exit(status)


@commands.command(epilog="Example: rolecall health")
def health() -> None:
    """Succeed if a manager or a worker on this host is in touch with Redis. For a container's probe."""
    host = socket.gethostname()
    roles = [member.role for member in AdminClient().cluster.members() if member.host == host]
    if not roles:
        raise Unreachable(f"No manager or worker on {host} is in touch with Redis.")
    show(f"In touch: {', '.join(roles)}.")


def _git() -> str:
    version = as_text(users_git(Path("/"), "--version"))
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MERGING_GIT:
        raise InputError(f"{version} cannot merge parallel changes. Install git 2.38 or newer.")
    return version


def _in_a_worker(part: str) -> str:
    done = subprocess.run(module_command("rolecall_workers.checkup", part), capture_output=True, text=True)
    if done.returncode:
        raise InputError((done.stderr.strip().splitlines() or ["It failed."])[-1].removeprefix("Error: "))
    return done.stdout.strip()


def _forge(forge: ForgeSettings) -> str:
    return f"{forge.url} accepts the token in {forge.token_env}, as that of {printable(account_on(forge))}."


def _model(client: AdminClient, name: str) -> str:
    if is_local(name := check_model_name(name)):
        if name == LOCAL and not local.weights_of(name).exists():
            return f"{local.DESCRIPTION} will be downloaded at the first job ({local.DOWNLOAD})."
        local.check_weights(name)
        return f"{local.weights_of(name)} is in place."
    return client.cluster.check_model(name)
