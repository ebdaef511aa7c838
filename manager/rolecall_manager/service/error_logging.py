"""Keeps the manager's loops running through errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rolecall.errors import RolecallError

log = logging.getLogger(__name__)


@contextmanager
def logged(failure: str) -> Iterator[None]:
    """Logs an error from the block, after the words in `failure`, and goes on."""
    try:
        yield
    except RolecallError as error:
        log.warning("%s: %s", failure, error)
    except Exception:
        log.exception("%s", failure)
