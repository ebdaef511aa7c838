"""Writes a process's log as text or JSON lines, without keys or terminal control codes."""

import json
import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from rolecall.config import Settings
from rolecall.errors import Interrupted, RedisAway
from rolecall.protocol.messages import Assign
from rolecall.services import Services
from rolecall.text import printable

_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")

_subject: ContextVar[dict[str, str] | None] = ContextVar("subject", default=None)
_tasks = logging.getLogger("rolecall.tasks")


def start_logging(settings: Settings) -> None:
    as_json = settings.log_format == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(Services(settings).redact, as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("rolecall", "rolecall_manager", "rolecall_workers"):
        logging.getLogger(package).setLevel(logging.INFO)
    # JSON goes to a collector. Text goes to a person or a file, and stays short however busy the cluster is.
    _tasks.setLevel(logging.INFO if as_json else logging.WARNING)
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _traceback: _log_uncaught(error)
    threading.excepthook = lambda broken: _log_uncaught(broken.exc_value)


@contextmanager
def about(job: str, task: str | None = None, role: str | None = None) -> Iterator[None]:
    """Adds these ids to whatever this thread logs within the block."""
    ids = {"job": job, "task": task, "role": role}
    token = _subject.set({name: value for name, value in ids.items() if value})
    try:
        yield
    finally:
        _subject.reset(token)


@contextmanager
def working_on(message: Assign) -> Iterator[None]:
    """Logs the start and the end of a task, and adds its ids to the lines in between."""
    started, outcome = time.monotonic(), "waiting"  # only a wait for a person leaves this unchanged
    with about(message.job, message.task, message.receiver):
        _tasks.info("Started.", extra={"facts": {"event": "start", "round": message.payload.round}})
        try:
            yield
            outcome = "finished"
        except (Interrupted, RedisAway):
            outcome = "interrupted"
            raise
        except (Exception, SystemExit):
            outcome = "failed"
            raise
        finally:
            facts = {"event": "end", "outcome": outcome, "seconds": round(time.monotonic() - started, 3)}
            _tasks.info("Ended: %s.", outcome, extra={"facts": facts})


class _Formatter(logging.Formatter):
    def __init__(self, redact: Callable[[str], str], as_json: bool) -> None:
        super().__init__()
        self._redact = redact
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        ids = {name: printable(value) for name, value in (_subject.get() or {}).items()}
        texts = {"message": self._safe(record.getMessage())}
        if record.exc_info:
            texts["exception"] = self._safe(self.formatException(record.exc_info))
        if self._as_json:
            when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            head = {"time": when, "level": record.levelname.lower(), "logger": record.name}
            facts = getattr(record, "facts", {})
            return json.dumps(head | {"pid": record.process} | ids | facts | texts)
        subject = f" [{' '.join(ids.values())}]" if ids else ""
        head_line = f"{self.formatTime(record)} {record.levelname} {record.name}{subject}: "
        # Further lines are indented, so that no text from a model can pass for a line of the log.
        return (head_line + "\n".join(texts.values())).replace("\n", "\n  ")

    def _safe(self, text: str) -> str:
        return _URL_PASSWORD.sub(r"\1[key]@", self._redact(printable(text)))


def _log_uncaught(error: BaseException | None) -> None:
    if not isinstance(error, (SystemExit, KeyboardInterrupt)):
        logging.getLogger("rolecall").critical("Nothing caught this error.", exc_info=error)
