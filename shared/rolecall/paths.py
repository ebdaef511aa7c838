"""Paths as users name them, to read from or to write to."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from rolecall.errors import InputError


def expanded(path: str | Path) -> Path:
    """`Path.expanduser` raises where no user has the name, as in the slip ~notes for ~/notes."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path, what: str, signature: bytes) -> Iterator[Path]:
    """Gives a file to write, which takes the path's place once it is whole. Only its owner can read it.

    A file that is there must be empty or of the same kind, so that its start matches the pattern `signature`.
    """
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write the {what} {path}: it is not a plain file.")
        if path.exists() and path.stat().st_size:
            with path.open("rb") as earlier:
                if not re.match(signature, earlier.read(100), re.DOTALL):
                    raise InputError(f"{path} exists and is not an earlier {what}. Name another file.")
            logging.getLogger("rolecall").warning("Replacing the earlier %s %s.", what, path)
        real = Path(os.path.realpath(path))
        with NamedTemporaryFile(dir=real.parent, prefix=f".{real.name}.", delete=False) as file:
            draft = Path(file.name)
            try:
                yield draft
                os.fsync(file.fileno())
                draft.replace(real)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the {what} {path}: {error.strerror}.") from None
