"""Writes the goal of a job that comes from an issue, a review or a failed check."""

from collections.abc import Sequence

from rolecall.errors import InputError
from rolecall.forges.interface import Comment, FailedCheck, Forge, ForgeIssue
from rolecall.forges.markup import visible
from rolecall.prompts import render
from rolecall.protocol.plans import MAX_TEXT
from rolecall.text import one_line, well_formed

WRITERS_COMMENTS, STRANGERS_COMMENTS = 100, 10
COMMENT_CHARACTERS, ALL_COMMENTS_CHARACTERS = 8000, 30_000


def goal_of_issue(forge: Forge, issue: ForgeIssue, comments: Sequence[Comment], addition: str = "") -> str:
    """What people without write access wrote is fenced as data. Of a long discussion, the end is kept."""

    def entry(author: str, text: str) -> dict[str, object]:
        is_writer = forge.can_write(author)
        return {"author": author, "is_writer": is_writer, "text": text if is_writer else visible(text)}

    by_writers = [each for each in comments if forge.can_write(each.author)][-WRITERS_COMMENTS:]
    by_strangers = [each for each in comments if not forge.can_write(each.author)][-STRANGERS_COMMENTS:]
    kept = {*by_writers, *by_strangers}
    return _goal(
        "issue",
        title=one_line(visible(issue.title), 250),
        opening=entry(issue.author, issue.body),
        left_out=len(comments) - len(kept),
        comments=[entry(comment.author, comment.body) for comment in comments if comment in kept],
        each=_share(by_writers),
        addition=addition,
    )


def goal_of_follow_up(first_goal: str, comments: Sequence[Comment], checks: Sequence[FailedCheck]) -> str:
    return _goal("follow_up", first_goal=first_goal, comments=comments, each=_share(comments), checks=checks)


def _share(comments: Sequence[Comment]) -> int:
    """Returns the length to which the longest comments are cut, so that all of them fit."""
    left, lengths = ALL_COMMENTS_CHARACTERS, sorted(len(comment.body) for comment in comments)
    for done, length in enumerate(lengths):
        if length > (share := left // (len(lengths) - done)):
            return min(share, COMMENT_CHARACTERS)
        left -= length
    return COMMENT_CHARACTERS


def _goal(template: str, **values: object) -> str:
    """Each part is shortened by itself. Cutting the whole could take a stranger's text out of its fence."""
    goal = well_formed(render("rolecall", template, **values))
    if len(goal) > MAX_TEXT:
        raise InputError(
            f"The issue and your own goal come to more than {MAX_TEXT:,} characters. Shorten yours."
        )
    return goal
