"""Paths as users name them, to read from or to write to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from rolecall.errors import InputError


def expanded(path: str | Path) -> Path:
    """`Path.expanduser` raises where no user has the name, as in the slip ~notes for ~/notes."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path, what: str) -> Iterator[Path]:
    """Gives a file to write, which takes the path's place once it is whole. Only its owner can read it."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write the {what} {path}: it is not a plain file.")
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
