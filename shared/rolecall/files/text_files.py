"""Changes a file's text and leaves its encoding, its byte order mark and its line ends as they are."""

import codecs
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from rolecall.text import decode_with_encoding

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKED_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# The first is a comment of Python, Ruby or Emacs on one of the first two lines, and the second is XML's.
_DECLARATION = re.compile(r"""(?:(?:#.*\n)?#.*?coding[:=][ \t]*|<\?xml [^>]*encoding=["'])([\w.-]+)""")


@dataclass(frozen=True)
class TextFile:
    """A file's bytes and what they say. Without arguments it is a new file."""

    raw: bytes = b""
    text: str = ""
    """The text has the file's own line ends, and no byte order mark."""
    encoding: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def of(cls, raw: bytes, charset: str | None = None) -> "TextFile | None":
        """Returns None if the bytes are binary. `charset` is the encoding that they are expected to have."""
        if not (decoded := decode_with_encoding(raw, charset)):
            return None
        text, encoding = decoded[0], codecs.lookup(decoded[1]).name
        encoding = _encoding_to_come(text) if encoding == "ascii" else encoding
        mark = next((mark for mark in _MARKED_ENCODINGS if raw.startswith(mark)), b"")
        return cls(raw, text, _MARKED_ENCODINGS.get(mark, encoding), mark)

    @property
    def format(self) -> str:
        return f"{self.encoding} with a BOM" if self.mark else self.encoding

    @property
    def plain(self) -> str:
        """The text as a model sees it, with a line feed at the end of each line."""
        return with_line_feeds(self.text)

    def edited(self, start: int, end: int, new: str) -> bytes:
        """Returns the file with `new` in place of a span of `plain`. Raises UnicodeEncodeError."""
        ends = self._line_ends()
        first, last = self.plain.count("\n", 0, start), self.plain.count("\n", 0, end)
        start, end = start + ends[:first].count("\r\n"), end + ends[:last].count("\r\n")
        new = _with_ends_of(self.text[start:end], new, ends[first : last + 1] or ends[-1:])
        return self._encoded(self.text[:start] + new + self.text[end:])

    def rewritten(self, content: str) -> bytes:
        """Returns the file with other content. Raises UnicodeEncodeError."""
        content = content.removeprefix("\ufeff") if self.mark else content
        return self._encoded(_with_ends_of(self.text, content, self._line_ends()))

    def _line_ends(self) -> list[str]:
        return re.findall(r"\r?\n" if "\n" in self.text else "\r", self.text)

    def _encoded(self, text: str) -> bytes:
        content = self.mark + text.encode(self.encoding)
        if self.encoding.startswith(("utf", "iso2022", "hz")):
            return content
        # Shift JIS and Big5 have two codes for some characters, so a line that stays keeps its own bytes.
        kept = dict(zip(self.text.split("\n"), self.raw.split(b"\n"), strict=True))
        lines = zip(text.split("\n"), content.split(b"\n"), strict=True)
        return b"\n".join(kept.get(line, encoded) for line, encoded in lines)


def with_line_feeds(text: str) -> str:
    """Ends each line with a line feed. A carriage return alone ends a line only where nothing else does."""
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def _encoding_to_come(ascii_text: str) -> str:
    """Returns the encoding in which a file that is all ASCII gets its first other character."""
    if declared := _DECLARATION.match(ascii_text[:500]):
        with suppress(LookupError, UnicodeError):
            if ascii_text.encode(declared[1]) == ascii_text.encode():
                return codecs.lookup(declared[1]).name.removesuffix("-sig")
    return "utf-8"


def _with_ends_of(old: str, new: str, nearby_ends: list[str]) -> str:
    """Gives each line of `new` the end that it has in `old`, or else the one that is usual nearby."""
    usual = Counter(nearby_ends or ["\n"]).most_common(1)[0][0]
    known: dict[str, list[str]] = {}
    for line in reversed(old.split("\n")[:-1]):
        known.setdefault(line.removesuffix("\r"), []).append("\r\n" if line.endswith("\r") else "\n")

    def ended(line: str) -> str:
        if line.endswith("\r"):  # the model asked for this end
            return f"{line}\n"
        return line + (known[line].pop() if known.get(line) else usual)

    *lines, rest = new.split("\n")
    return "".join(map(ended, lines)) + rest
