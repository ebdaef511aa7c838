"""What the shell offers on Tab. It never starts a cluster, never fails and never takes long."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import get_args

import typer

from rolecall.client.admin import AdminClient
from rolecall.embedded import SUPERVISED
from rolecall.errors import RolecallError
from rolecall.protocol.job_spec import Mode
from rolecall.protocol.jobs import JobState
from rolecall.protocol.roles import MANAGER
from rolecall.text import one_line

JOBS_OFFERED = 30
PATIENCE_SECONDS = 1.5

Offers = list[tuple[str, str]]
"""Pairs of a word and its description."""


def jobs(state: JobState | None = None) -> Callable[[typer.Context, str], Offers]:
    def offers(context: typer.Context, incomplete: str) -> Offers:
        found: Offers = []

        def look() -> None:
            with suppress(RolecallError):
                results, _ = _client(context).search(incomplete, JOBS_OFFERED, state=state)
                found.extend((result.id, _inert(result.goal)) for result in results)

        os.environ[SUPERVISED] = "1"  # like the cluster's own processes, this one may use it but not start it
        looking = threading.Thread(target=look, daemon=True)
        looking.start()
        looking.join(PATIENCE_SECONDS)
        return found

    return offers


def roles(context: typer.Context) -> list[str]:
    with suppress(RolecallError):
        return list(_client(context).settings.cards())
    return []


def counts(context: typer.Context) -> list[str]:
    return [f"{role}=1" for role in (*roles(context), MANAGER)]


def modes() -> list[str]:
    return list(get_args(Mode))


def _client(context: typer.Context) -> AdminClient:
    return AdminClient(context.find_root().params.get("config"))


def _inert(text: str) -> str:
    """Removes special characters, since zsh evaluates what it is offered."""
    return one_line(re.sub(r"[^\w .,/-]", " ", text[:200]), 60)
