"""What the manager's loops share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rolecall.errors import RolecallError

log = logging.getLogger(__name__)


@contextmanager
def logged(failure: str) -> Iterator[None]:
    """One piece of trouble must stop neither the rest of the work nor its thread."""
    try:
        yield
    except RolecallError as error:
        log.warning("%s: %s", failure, error)
    except Exception:
        log.exception("%s", failure)
