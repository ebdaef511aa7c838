"""A watch on a repository's labelled issues, and how far it has got with each."""

from typing import Literal

from rolecall.protocol.data import Data
from rolecall.protocol.job_spec import Submission


class Watch(Data):
    """A watch as users read it."""

    name: str
    repository: str
    label: str
    daily_jobs: int
    """The most jobs that it starts in a day (UTC), counting those for reviews and failed checks."""
    daily_cost: float | None = None
    follow_ups: int
    """The most jobs that one pull request gets after its first."""
    error: str | None = None
    """What went wrong in the last poll."""


class StoredWatch(Data):
    version: Literal[1] = 1
    watch: Watch
    template: Submission
    """Each job is a copy of this, with its own goal."""


class WatchedIssue(Data):
    """A job is recorded here before it is submitted, and its key makes it one job however many submit it."""

    version: Literal[1] = 1
    revision: int = 0
    """Counts the writes, so that a manager which has fallen behind overwrites nothing."""
    number: int
    url: str
    label: str
    labelling: str
    """The id of the event that put the label on."""
    later_labelling: str | None = None
    """The latest such event while the pull request was open. It starts no job."""
    first_goal: str = ""
    """The start of the first job's goal, which later jobs are reminded of."""
    follow_ups: int = 0
    unsubmitted_goal: str | None = None
    job: str | None = None
    """The latest job."""
    reported: float | None = None
    """The time of the job's ending that was last reported on the forge."""
    pull_request: int | None = None
    branch: str | None = None
    seen: tuple[str, ...] = ()
    """The comments and the failed commits that some job has been told of."""
