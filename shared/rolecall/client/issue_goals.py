"""Writes the goal of a job that comes from an issue, a review or a failed check."""

from collections.abc import Sequence

from rolecall.forges.interface import Comment, FailedCheck, Forge, ForgeIssue
from rolecall.forges.markup import visible
from rolecall.prompts import render
from rolecall.protocol.plans import MAX_TEXT
from rolecall.text import clip, one_line, well_formed


def goal_of_issue(forge: Forge, issue: ForgeIssue, comments: Sequence[Comment], addition: str = "") -> str:
    """What people without write access wrote is fenced as data, with nothing hidden in it."""

    def entry(author: str, text: str) -> dict[str, object]:
        is_writer = forge.can_write(author)
        return {"author": author, "is_writer": is_writer, "text": text if is_writer else visible(text)}

    return _goal(
        "issue",
        title=one_line(visible(issue.title), 250),
        opening=entry(issue.author, issue.body),
        comments=[entry(comment.author, comment.body) for comment in comments],
        addition=addition,
    )


def goal_of_follow_up(first_goal: str, comments: Sequence[Comment], checks: Sequence[FailedCheck]) -> str:
    return _goal("follow_up", first_goal=first_goal, comments=comments, checks=checks)


def _goal(template: str, **values: object) -> str:
    return well_formed(clip(render("rolecall", template, **values), MAX_TEXT - 100))
