"""Who a new job is recorded to have come from."""

import getpass
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from rolecall.text import well_formed

_sender: ContextVar[str | None] = ContextVar("sender", default=None)


@contextmanager
def sent_by(name: str) -> Iterator[None]:
    """Jobs that are stored within the block have this sender, and not the account that runs the process."""
    token = _sender.set(name)
    try:
        yield
    finally:
        _sender.reset(token)


def sender() -> str:
    if name := _sender.get():
        return name
    account = str(os.getuid())
    with suppress(KeyError, OSError):  # a container's user may have no name
        account = getpass.getuser()
    return well_formed(f"{account}@{socket.gethostname()}")
