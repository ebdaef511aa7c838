"""What every framework is given: an agent that reads eight notes of 1 KB and then answers.

With LONG_TRANSCRIPTS=1 in the environment, it reads 59 notes of 10 to 30 KB.
"""

import os
import re

IS_LONG = bool(os.environ.get("LONG_TRANSCRIPTS"))
NOTES = 59 if IS_LONG else 8
CALLS = NOTES + 1
MODEL = "standin"
INSTRUCTIONS = "You are a researcher."
GOAL = "Read the notes and summarise them."


def read_note(path: str) -> str:
    """Read a note."""
    size = 10_000 + int(re.sub(r"\D", "", path)) % 21 * 1000 if IS_LONG else 1024
    return (f"A line of the notes in {path}.\n" * (size // 25))[:size]
