"""The comments on an issue or a pull request: whose they are, and how Rolecall says a thing only once."""

import re
from collections.abc import Callable

from rolecall.forges.interface import Comment, Forge, ForgeIssue, Thread

_MARK = re.compile(r"^<!-- rolecall:(\S+) -->\s*\Z", re.MULTILINE)


class Discussion:
    """Each of Rolecall's comments ends in a hidden mark with its subject, so the forge remembers for us."""

    def __init__(self, forge: Forge, thread: Thread, before_writing: Callable[[], None] = lambda: None):
        self.place = "issue" if isinstance(thread, ForgeIssue) else "pull"
        self._forge = forge
        self._thread = thread
        self._before_writing = before_writing
        self._comments = forge.comments(thread)

    def by_people(self) -> list[Comment]:
        return [each for each in self._comments if each.body.strip() and not self._subject_of(each)]

    def by_writers(self, after: Comment | None = None) -> list[Comment]:
        """Returns the comments of those who may steer the work."""
        earlier = self._comments[: self._comments.index(after)] if after else []
        return [
            each for each in self.by_people() if each not in earlier and self._forge.can_write(each.author)
        ]

    def ours_on(self, subject: str) -> list[Comment]:
        return [each for each in self._comments if self._subject_of(each) == subject]

    def say_once(self, subject: str, text: str) -> Comment | None:
        """Comments, unless that has been done. A manager that stalled may add a twin, which is deleted."""
        if not self.ours_on(subject):
            self._before_writing()
            self._forge.add_comment(self._thread, f"{text}\n\n<!-- rolecall:{subject} -->")
            self._comments = self._forge.comments(self._thread)
        for twin in self.ours_on(subject)[1:]:
            self._forge.delete_comment(self._thread, twin)
        return next(iter(self.ours_on(subject)), None)

    def _subject_of(self, comment: Comment) -> str | None:
        """The token's account may be a person's, whose own comments have no mark."""
        mark = _MARK.search(comment.body)
        return mark[1] if mark and comment.author == self._forge.account() else None
