"""The entries of a task's journal. The model's `Reply` is one too."""

from typing import Any, ClassVar

from rolecall.protocol.data import Data
from rolecall.protocol.statements import Statement

StoredEntry = tuple[str, dict[str, Any]]
"""An entry's tag and its fields."""


class JournalEntry(Data):
    tag: ClassVar[str]
    """The name under which the entry is stored. A class may be renamed, but its tag may never change."""


class Prompt(JournalEntry):
    """The start of the conversation. It is recorded so that a later attempt continues the same one."""

    tag = "prompt"
    system: str
    prompt: str
    recalled: tuple[str, ...] = ()
    max_steps: int | None = None
    """The limit that the agent was told. Release 0.1.0 has it only in the words of `system`."""


class ToolIntent(JournalEntry):
    """A tool is about to run. If no result follows, its outcome is unknown."""

    tag = "tool_intent"
    call: str


class CommandEnd(Data):
    """How a shell command ended: with an exit status, or stopped at a limit."""

    status: int | None = None
    stopped: str | None = None

    @property
    def failed(self) -> bool:
        return bool(self.status or self.stopped)

    def __str__(self) -> str:
        return f"Stopped at the limit on {self.stopped}." if self.stopped else f"Exit status {self.status}."


class ToolResult(JournalEntry):
    tag = "tool_result"
    text: str
    failed: bool = False
    refused: bool = False
    """True if the call failed because it is not permitted, so that it must not be tried again."""
    command: CommandEnd | None = None
    files: str | None = None
    """The commit that the tool left, if it changed any file."""
    whole: str | None = None
    """The name of the attachment that holds the whole text, if `text` was cut."""

    images: tuple[str, ...] = ()
    """The names of the attachments that hold its images."""
    note: str = ""
    """What an agent should know about the files that the tool changed."""

    def __str__(self) -> str:
        return f"{self.command}\n{self.text}".rstrip() if self.command else self.text


class Leftovers(JournalEntry):
    """The agent wanted to finish, and was asked about files that looked left over."""

    tag = "leftovers"
    question: str


class Heard(JournalEntry):
    """The user's statements reached the task here."""

    tag = "heard"
    said: tuple[Statement, ...]
    message: str
    """The words in which the agent got them. It is empty if the agent had them already."""


class Compaction(JournalEntry):
    """A summary, which is the next entry, replaces all but the last `kept` steps."""

    tag = "compaction"
    kept: int
