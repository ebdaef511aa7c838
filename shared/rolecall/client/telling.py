"""Checks what the user says to a job, and makes sure that the job has taken it."""

import secrets

from rolecall.client.session import Session
from rolecall.errors import InputError, JobEnded
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.messages import Tell
from rolecall.protocol.plans import MAX_TEXT
from rolecall.protocol.statements import (
    MAX_KEY_CHARACTERS,
    MAX_TELL_CHARACTERS,
    MAX_TELLS,
    MAX_TOLD_CHARACTERS,
    Statement,
    has_key,
    has_room,
)
from rolecall.text import well_formed


def tell(session: Session, job_id: str, text: str, key: str | None) -> None:
    """Returns once the job has the text. Otherwise it raises an error that says why not."""
    if not text.strip():
        raise InputError("The text is empty. Say what the team should know.")
    _check_key(key)
    text, key = within(MAX_TELL_CHARACTERS, text.strip(), "The text"), key or secrets.token_hex(8)

    def is_taken(job: JobRecord) -> bool:
        if has_key(job.said, key):
            return True
        _check_can_take(job, text)
        return False

    if not is_taken(session.record(job_id)):
        session.request(Tell(job=job_id, payload=Statement(kind="tell", text=text, key=key)), is_taken)


def checked_feedback(feedback: str | None, key: str | None) -> str | None:
    _check_key(key)
    feedback = within(MAX_TEXT, (feedback or "").strip(), "The feedback")
    if key and not feedback:
        raise InputError("A key names the feedback of a retry, and this one has none.")
    return feedback or None


def check_has_agents(job: JobRecord) -> None:
    if job.spec.is_landing:
        raise InputError(
            f"Job {job.id} lands other jobs' changes, and has no agent to hear you."
            " Correct one of those jobs with `rolecall retry JOB --feedback TEXT`, and land again."
        )


def within(limit: int, text: str, what: str) -> str:
    if len(text) > limit:
        raise InputError(f"{what} has {len(text):,} characters, and the limit is {limit:,}. Shorten it.")
    return well_formed(text)


def _check_key(key: str | None) -> None:
    if key and within(MAX_KEY_CHARACTERS, key, "The key") != key:
        raise InputError("The key is not valid Unicode.")


def _check_can_take(job: JobRecord, text: str) -> None:
    retry = f"`rolecall retry {job.id} --feedback TEXT`"
    check_has_agents(job)
    if job.ended is not None:
        raise JobEnded(f"Job {job.id} has ended, so it was not told. Go on with {retry}.")
    if job.outcome:
        raise JobEnded(
            f"Job {job.id} is only delivering its change, so it was not told. Once it has ended, use {retry}."
        )
    if not has_room(job.said, text):
        raise InputError(
            f"Job {job.id} was not told: a job takes {MAX_TELLS} tells, with {MAX_TOLD_CHARACTERS:,}"
            f" characters in all. Once it has ended, use {retry}."
        )
