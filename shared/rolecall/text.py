"""Reads text however people saved it, and makes it safe and short enough to show."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from rolecall.errors import InputError

MAX_INPUT_FILE_BYTES = 64 * 2**20
_MISLABELLED = ("utf-8", "utf-8-sig", "utf-16", "cp1252")  # servers often send these under another name
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def decode(raw: bytes, name: str | None = None, charset: str | None = None) -> str | None:
    """Returns the text in the bytes, or None if they are binary.

    With a file's `name`, it warns of an encoding other than Unicode, since that is a guess and may be wrong.
    The `charset` that a server declares narrows the encodings that chardet chooses from.
    """
    text, encoding = decode_with_encoding(raw, charset) or (None, "utf-8")
    if name and not _candidates(charset) and not raw.isascii() and not encoding.lower().startswith("utf"):
        logging.getLogger("rolecall").warning(
            "Read %s as %s. If that is wrong, save it as UTF-8.", name, encoding
        )
    return text


def decode_with_encoding(raw: bytes, charset: str | None = None) -> tuple[str, str] | None:
    """Does the work of `decode`, and also names the encoding, for those who write the text back."""
    import chardet  # it is slow to import, and most commands read no file

    candidates = _candidates(charset)
    # By default chardet reads only the first 200 kB, and takes short Chinese for a Mac or DOS code page.
    encoding = chardet.detect(
        raw,
        max_bytes=len(raw) + 1,
        encoding_era=chardet.EncodingEra.ALL if candidates else chardet.EncodingEra.MODERN_WEB,
        include_encodings=candidates,
        prefer_superset=not raw.isascii(),  # it would call plain ASCII Windows-1252
    )["encoding"]
    try:
        return None if not encoding or "\0" in (text := raw.decode(encoding)) else (text, encoding)
    except UnicodeError:
        return None


def _candidates(charset: str | None) -> list[str] | None:
    import chardet.registry

    declared = chardet.registry.lookup_encoding(charset or "")
    return [declared, *_MISLABELLED] if declared and declared not in ("ascii", "utf-8") else None


def read_input_bytes(path: Path, what: str, limit: int = MAX_INPUT_FILE_BYTES) -> bytes:
    """Reads a file that the user named. `what` names it in errors."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1) if path.stat().st_size <= limit else b""
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if max(len(raw), path.stat().st_size) > limit:
        raise InputError(f"The {what} {path} is larger than the limit of {limit >> 20} MB.")
    return raw


def input_text(raw: bytes, path: Path, what: str) -> str:
    """Returns the text of a file that the user wrote, with plain line ends."""
    if (text := decode(raw, str(path))) is None:
        raise InputError(f"The {what} {path} is not text in a known encoding. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_input_file(path: Path, what: str, limit: int = MAX_INPUT_FILE_BYTES) -> str:
    return input_text(read_input_bytes(path, what, limit), path, what)


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which neither JSON nor msgpack can carry."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def printable(text: str) -> str:
    """Removes escape sequences and control characters, which a terminal would obey."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", well_formed(text)))


def printable_json(value: Any, **options: Any) -> str:
    """Returns JSON that is safe to print. JSON by itself escapes only the first 32 control characters."""
    text = json.dumps(value, ensure_ascii=False, **options)
    return text if printable(text) == text else json.dumps(value, **options)


def clip(text: str, limit: int) -> str:
    """Shortens text to about `limit` characters, keeping its start and its end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
