"""What the shell offers on Tab. It never starts a cluster, never fails and never takes long."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import typer

from rolecall.config import Settings, load_settings
from rolecall.embedded import SUPERVISED
from rolecall.errors import RolecallError
from rolecall.protocol.job_spec import Mode
from rolecall.protocol.jobs import JobState
from rolecall.protocol.roles import MANAGER
from rolecall.services import Services
from rolecall.text import one_line

JOBS_OFFERED = 30
PATIENCE_SECONDS = 1.5

Offers = list[tuple[str, str]]
"""Each word, and what it stands for."""


def jobs(state: JobState | None = None) -> Callable[[typer.Context, str], Offers]:
    def offers(context: typer.Context, incomplete: str) -> Offers:
        found: Offers = []

        def look() -> None:
            with suppress(RolecallError):
                stored, _ = Services(_settings(context)).store.jobs.page(
                    JOBS_OFFERED, None, state, None, incomplete
                )
                found.extend((each.job.id, _inert(each.job.spec.goal)) for each in stored)

        os.environ[SUPERVISED] = "1"  # like the cluster's own processes, this one may use it but not start it
        looking = threading.Thread(target=look, daemon=True)
        looking.start()
        looking.join(PATIENCE_SECONDS)
        return found

    return offers


def roles(context: typer.Context) -> list[str]:
    with suppress(RolecallError):
        return list(_settings(context).cards())
    return []


def counts(context: typer.Context) -> list[str]:
    return [f"{role}=1" for role in (*roles(context), MANAGER)]


def modes() -> list[str]:
    return list(get_args(Mode))


def _settings(context: typer.Context) -> Settings:
    named = context.find_root().params.get("config")
    return load_settings(Path(named) if named else None)


def _inert(text: str) -> str:
    """zsh evaluates what it is offered."""
    return one_line(re.sub(r"[^\w .,/-]", " ", text[:200]), 60)
