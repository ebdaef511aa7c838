"""What a watched job and the people on its issue say to each other."""

import re
from collections.abc import Sequence
from contextlib import suppress

from rolecall.client.branches import patch_of
from rolecall.client.job import Job
from rolecall.client.plan_files import as_yaml
from rolecall.client.pull_request_text import description_of
from rolecall.client.session import Session
from rolecall.client.views import awaited_by
from rolecall.errors import InputError
from rolecall.forges.interface import Comment
from rolecall.forges.markup import inert
from rolecall.forges.threads import Discussion
from rolecall.protocol.views import Awaited, Result
from rolecall.text import clip, printable

LONGEST_MESSAGE = 8000

EDITED = (
    "Rolecall has not started, since somebody without write access may have changed this issue after it was"
    " labelled. Read it again, then take the label off and put it back."
)

_DECISION = re.compile(r"\s*/?(approve|reject)d?\b[.!\s]*", re.IGNORECASE)
_QUOTED = re.compile(r"^>.*\n?", re.MULTILINE)


def reply_to_question(session: Session, job: Job, discussion: Discussion) -> Comment | None:
    """Asks what the job waits for, if anything, and returns a writer's reply once there is one."""
    record = session.record(job.id)
    for awaited in awaited_by(record)[:1]:
        serial = record.tasks[awaited.task].serial if awaited.task else record.plans
        position = record.tasks[awaited.task].position if awaited.task else "plan"
        if question := discussion.say_once(f"ask/{job.id}/{position}/{serial}", _question(awaited)):
            replies = discussion.by_writers(after=question)
            return next((each for each in replies if awaited.kind == "question" or decision_in(each)), None)
    return None


def pass_on(job: Job, reply: Comment) -> None:
    for awaited in job.status().waiting_for[:1]:
        if awaited.kind == "question":
            job.answer(clip(reply.body, LONGEST_MESSAGE))
        elif decision_in(reply) == "approve":
            job.approve()
        else:
            job.reject()


def decision_in(comment: Comment) -> str | None:
    """Returns `approve` or `reject` if the comment says nothing else."""
    found = _DECISION.fullmatch(_QUOTED.sub("", comment.body))
    return found[1].lower() if found else None


def tell(job: Job, comments: Sequence[Comment]) -> list[Comment]:
    """Passes comments to a running job, and returns those that it took. The rest go to a follow-up."""
    told = []
    with suppress(InputError):
        for comment in comments:
            job.tell(clip(comment.body, LONGEST_MESSAGE), key=f"comment-{comment.id}")
            told.append(comment)
    return told


def report(session: Session, result: Result, discussion: Discussion, is_follow_up: bool) -> None:
    """Says how a job ended. The first job's pull request speaks for itself."""
    if (link := result.pull_request) and not is_follow_up:
        text = f"Rolecall opened {link.url}" + (
            " as a draft, since it is not verified." if link.draft else ""
        )
    else:
        patch = patch_of(session, session.record(result.id)) if link else None
        opening = "Rolecall pushed a commit." if link else "Rolecall pushed nothing."
        advice = "" if is_follow_up else " To try again, take the label off and put it back."
        text = f"{opening}{advice}\n\n{description_of(result, patch.summary() if patch else '')}"
    discussion.say_once(f"end/{result.id}/{result.ended}", text)


def _question(awaited: Awaited) -> str:
    plan = f"\n\n````yaml\n{as_yaml(awaited.plan)}````" if awaited.plan else ""
    how = "in a comment" if awaited.kind == "question" else "with `approve` or `reject`"
    text = inert(printable(clip(awaited.text + plan, 4 * LONGEST_MESSAGE)))
    return f"Rolecall needs a reply from somebody with write access, {how}.\n\n{text}"
