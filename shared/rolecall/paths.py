"""Expands the paths that users name, and writes to them safely."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from rolecall.errors import InputError


def expanded(path: str | Path) -> Path:
    """Expands ~. Unlike `Path.expanduser`, it does not raise on a slip such as ~notes for ~/notes."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path, what: str, signature: bytes) -> Iterator[Path]:
    """Yields a file to write, which replaces `path` once it is whole. Only its owner can read it.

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
