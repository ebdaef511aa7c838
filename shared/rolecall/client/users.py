"""Checks a user's id, and keeps one user's jobs from reaching another's."""

from collections.abc import Iterable

from rolecall.errors import InputError
from rolecall.protocol.job_spec import JobSpec
from rolecall.protocol.memories import MAX_USER_CHARACTERS


def checked_user(user: object) -> str | None:
    """An empty id is refused, since an unset variable must not make a user's words everybody's."""
    if user is None:
        return None
    if not (name := str(user).strip()):
        raise InputError("The user's id is empty. Give one, or leave the option out.")
    if len(name) > MAX_USER_CHARACTERS or not name.isprintable():
        raise InputError(f"A user's id is one line of at most {MAX_USER_CHARACTERS} printable characters.")
    return name


def continuing(spec: JobSpec, earlier: JobSpec) -> JobSpec:
    """A job is its predecessor's user's. Anyone may continue a job that has no user."""
    if earlier.user and spec.user not in (None, earlier.user):
        raise InputError(f"{spec.after} is another user's job, so a job of {spec.user} cannot continue it.")
    return spec.but(user=earlier.user) if earlier.user else spec


def check_key(spec: JobSpec, known: JobSpec) -> None:
    if known.user != spec.user:
        raise InputError(f"The key {spec.key!r} belongs to another user's job. Use another key.")


def of_a_landing(specs: Iterable[JobSpec]) -> str | None:
    """Returns whose a landing is. Its answer holds every job's goal, so it cannot join several users'."""
    users = sorted({spec.user for spec in specs if spec.user})
    if users[1:]:
        raise InputError(f"The jobs are of several users ({', '.join(users[:5])}). Land each one's apart.")
    return next(iter(users), None)
