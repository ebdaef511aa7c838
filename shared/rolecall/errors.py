"""Errors, split by who can put them right. Each message says what happened and what to do next."""


class RolecallError(Exception):
    """The base of all errors that Rolecall raises on purpose."""


class InputError(RolecallError):
    """The user's input or settings are wrong. Nothing was changed."""


class UnknownJob(InputError):
    """No stored job has this id."""


class JobEnded(InputError):
    """The job has ended, so it cannot be told anything."""


class UnknownEntry(InputError):
    """No entry in memory has this id."""


class Unreachable(RolecallError):
    """A service could not be reached, or cannot take the request just now."""


class RedisAway(Unreachable):
    """Redis cannot serve just now, and the same request may work later."""


class StorageAway(Unreachable):
    """The folder or bucket with the bulk content cannot be used just now."""


class MemoryAway(Unreachable):
    """A task cannot use long-term memory, for a reason in Chroma, the embedder or their settings."""


class DiskFull(Unreachable):
    """A disk has no room. The same request works once it has."""


class Pruned(Unreachable):
    """What a new job refers to was deleted between the check and the submission."""


class WaitTimeout(RolecallError, TimeoutError):
    """A job had not ended when the time was up. It goes on."""


class TaskFailed(RolecallError):
    """A task cannot be finished in this round. Another round may do better."""


class JobFailed(TaskFailed):
    """No other round would do better, so the whole job ends."""


class Conflict(TaskFailed):
    """The changes that a task starts from cannot be merged."""


class ReplanNeeded(TaskFailed):
    """The agent finds that the plan no longer fits."""


class Feedback(RolecallError):
    """A model's mistake. The message goes back to the model, which may try again."""


class NotPermitted(Feedback):
    """A tool call is refused, and would be again."""


class Interrupted(BaseException):
    """The attempt is no longer this process's to work on.

    Like KeyboardInterrupt it is no Exception, so that a tool's own handlers cannot swallow it.
    """
