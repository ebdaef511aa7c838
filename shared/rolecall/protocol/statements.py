"""What the user says to a job after submitting it. The job keeps it in order, and every agent is shown it."""

from collections.abc import Sequence
from typing import Literal

from rolecall.protocol.data import Data

MAX_TELLS = 50
MAX_TELL_CHARACTERS = 10_000
MAX_TOLD_CHARACTERS = 100_000
MAX_KEY_CHARACTERS = 500


class Statement(Data):
    kind: Literal["tell", "feedback", "answer", "testing"]
    """The kind `testing` is for a retry's new way of testing, put into words."""
    text: str
    key: str | None = None
    """A job takes only one statement with this key."""
    task: str | None = None
    """The task that asked the `question`."""
    question: str | None = None

    @property
    def is_correction(self) -> bool:
        """True if the job must not succeed before an agent has acted on it."""
        return self.kind in ("tell", "feedback")

    @property
    def as_feedback(self) -> str:
        return f"From the user: {self.text}"


def has_key(said: Sequence[Statement], key: str | None) -> bool:
    return bool(key) and any(statement.key == key for statement in said)


def has_room(said: Sequence[Statement], text: str) -> bool:
    """Says whether a job may take this text as one more tell."""
    told = [text, *(statement.text for statement in said if statement.kind == "tell")]
    return len(told) <= MAX_TELLS and sum(map(len, told)) <= MAX_TOLD_CHARACTERS
