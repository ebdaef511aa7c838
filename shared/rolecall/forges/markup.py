"""Makes text harmless on a forge, where a word can mention a person, close an issue or run a command.

An invisible word joiner breaks each such word. People read the same text, and the forge finds nothing in it.
"""

import re
import unicodedata

from rolecall.text import printable

JOINER = "\u2060"

_REFERENCE = re.compile(
    r"@(?=\S)|[#!](?=\d)|\bgh-(?=\d)|/(?=(?:issues|pulls?|merge_requests|work_items)/\d)"
    r"|\[(?=(?:skip|no|ci|actions)[ _-])|^skip-(?=checks)",
    re.IGNORECASE | re.MULTILINE,
)
# These begin a command, HTML, an entity that could spell any of the above, an image, or an escape.
_MARKUP = re.compile(r"^[ \t]*(?=/)|<(?=[!/?A-Za-z])|&(?=#?\w+;)|!(?=\[)|[#!](?=[\\*_`])", re.MULTILINE)
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def without_references(text: str) -> str:
    """Breaks mentions, references to issues and orders to skip CI. This is enough for a commit message."""
    return _REFERENCE.sub(rf"\g<0>{JOINER}", printable(text))


def inert(text: str) -> str:
    """Returns Markdown that mentions nobody, closes no issue, runs no command and loads nothing."""
    return without_references(_MARKUP.sub(rf"\g<0>{JOINER}", "\n".join(printable(text).splitlines())))


def visible(text: str) -> str:
    """Removes HTML comments and invisible characters, which the person who put the label on never saw."""
    return "".join(each for each in _HIDDEN.sub("", text) if unicodedata.category(each) != "Cf")
