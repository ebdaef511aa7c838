"""Gives a command's output as a terminal would have left it."""

import re

from rolecall.text import printable

# These go back to the start of the line, erase it, or go up some lines.
_MOVEMENT = re.compile(r"(\n|\r|\x1b\[[01]?G|\x1b\[2K|\x1b\[\d{0,4}[AF])")


def last_state(output: str) -> str:
    """Returns printable text, in which a line that was drawn many times, as a progress bar is, shows once."""
    lines, row, starts_again = [""], 0, False
    for index, part in enumerate(_MOVEMENT.split(output.replace("\r\n", "\n"))):
        if index % 2 == 0:
            if text := printable(_after_backspaces(part)):
                lines[row], starts_again = text if starts_again else lines[row] + text, False
        elif part == "\n":
            row, starts_again = row + 1, True
            lines += [""] * (row == len(lines))
        elif part.endswith(("A", "F")):
            row, starts_again = max(0, row - int(part[2:-1] or 1)), True
        elif part.endswith("K"):
            lines[row] = ""
        else:
            starts_again = True
    return "\n".join(lines)


def _after_backspaces(text: str) -> str:
    """A backspace deletes nothing until something is written in its place."""
    first, *rest = text.split("\b")
    characters, column = list(first), len(first)
    for part in rest:
        column = max(0, column - 1)
        characters[column : column + len(part)] = part
        column += len(part)
    return "".join(characters)
