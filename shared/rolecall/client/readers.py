"""Reads what is new of a job. The blocking and the async client drive the same readers: see following.py."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from rolecall.client.session import Session
from rolecall.protocol.messages import Event
from rolecall.protocol.views import Result
from rolecall.store.jobs import PAGE
from rolecall.store.notifier import Message

T = TypeVar("T")


class Reader(ABC, Generic[T]):
    topics: tuple[str, ...] = ("log",)

    def __init__(self, session: Session, job: str) -> None:
        self.session, self.job = session, job
        self.is_done = False
        self.is_behind = False
        """True if there is more to read at once."""

    @abstractmethod
    def read(self, messages: Sequence[Message]) -> list[T]:
        """It changes nothing if it raises, so that it can be called again."""


class ResultReader(Reader[Result]):
    topics = ("ended",)

    def read(self, messages: Sequence[Message]) -> list[Result]:
        if self.session.services.store.jobs.still_open([self.job]):
            return []
        results, self.is_done = self.session.results([self.job]), True
        return results


class LogReader(Reader[Event]):
    def __init__(self, session: Session, job: str, follow: bool, after: str = "0") -> None:
        super().__init__(session, job)
        self.topics = self.topics if follow else ()
        self._after = after

    def read(self, messages: Sequence[Message]) -> list[Event]:
        """It asks first whether the job is open, so that an ended job's log is whole."""
        jobs = self.session.services.store.jobs
        goes_on, page = bool(self.topics and jobs.still_open([self.job])), jobs.events(self.job, self._after)
        self._after, self.is_behind = page[-1].id if page else self._after, len(page) == PAGE
        self.is_done = not (goes_on or self.is_behind)
        return page
