"""A job's stream. The journals give all of it, and the workers' deltas only bring the text sooner."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from rolecall.client.readers import LogReader, Reader
from rolecall.client.session import Session
from rolecall.models.interface import Call, Reply
from rolecall.protocol.journal import StoredEntry, ToolIntent, ToolResult
from rolecall.protocol.messages import Event
from rolecall.protocol.streams import FINISH, Chunk, Delta, shown_text
from rolecall.store.notifier import Message


class Round:
    """What has been streamed of one round of a task."""

    def __init__(self, assigned: Event) -> None:
        self.task, self.number = assigned.task or "", int(assigned.payload["round"])
        self.entries_read = 0
        is_answer, task = assigned.payload.get("may_be_the_answer", False), assigned.payload["task"]
        self._common: dict[str, Any] = {"task": self.task, "role": assigned.receiver, "is_answer": is_answer}
        # A tool task runs with no reply to call for it.
        self._running = Call(id=self.task, name=task.get("tool") or "", arguments=task.get("arguments") or {})
        self._calls: dict[str, Call] = {}
        self._replies = 0
        self._call: str | None = None
        self._text = ""

    def from_entry(self, entry: StoredEntry) -> Iterator[Chunk]:
        self.entries_read += 1
        tag, fields = entry
        if tag == Reply.tag:
            yield from self._from_reply(Reply(**fields))
        elif tag == ToolIntent.tag:
            self._running = call = self._calls.get(ToolIntent(**fields).call, self._running)
            yield Chunk(kind="tool_call", tool=call.name, arguments=call.arguments, **self._common)
        elif tag == ToolResult.tag:
            result, tool = ToolResult(**fields), self._running.name
            yield Chunk(kind="tool_result", tool=tool, text=str(result), failed=result.failed, **self._common)

    def from_delta(self, delta: Delta) -> Iterator[Chunk]:
        if delta.reply != self._replies:
            return
        if delta.call != self._call:
            yield Chunk(kind="restart" if self._call else "start", **self._common)
            self._call, self._text = delta.call, ""
        if delta.offset <= len(self._text) and (text := delta.text[len(self._text) - delta.offset :]):
            self._text += text
            yield Chunk(kind="text", text=text, **self._common)

    def _from_reply(self, reply: Reply) -> Iterator[Chunk]:
        self._calls = {call.id: call for call in reply.calls}
        summaries = [call.arguments.get("summary") for call in reply.calls if call.name == FINISH]
        text = "" if reply.purpose else shown_text(reply.text, summaries[0] if summaries else None)
        if not (reply.purpose or self._call):
            yield Chunk(kind="start", **self._common)
        elif not text.startswith(self._text):
            self._text = ""
            yield Chunk(kind="restart", **self._common)
        if rest := text[len(self._text) :]:
            yield Chunk(kind="text", text=rest, **self._common)
        self._replies, self._call, self._text = self._replies + 1, None, ""


class StreamReader(Reader[Chunk]):
    topics = ("log", "live")

    def __init__(self, session: Session, job: str) -> None:
        super().__init__(session, job)
        self._log = LogReader(session, job, follow=True)
        self._rounds: dict[str, Round] = {}
        self._changed: dict[Round, None] = {}

    def read(self, messages: Sequence[Message]) -> list[Chunk]:
        if None in messages:
            self.session.services.store.connection.publish("listening", "all", self.job)
        chunks = (
            [] if messages and all(messages) and not (self._changed or self.is_behind) else self._stored()
        )
        for message in filter(None, messages):
            with suppress(ValidationError):
                delta = Delta.model_validate_json(message)
                if (current := self._rounds.get(delta.task)) and current.number == delta.round:
                    chunks += current.from_delta(delta)
        return chunks

    def _stored(self) -> list[Chunk]:
        for event in self._log.read(()):
            current = self._rounds.get(event.task or "")
            if event.action == "assign" and not (current and current.number == event.payload["round"]):
                current = self._rounds[event.task or ""] = Round(event)
            if current:
                self._changed[current] = None
        jobs = self.session.services.store.jobs
        news = {
            each: jobs.journal(self.job, each.task, each.number, each.entries_read) for each in self._changed
        }
        self._changed, self.is_done, self.is_behind = {}, self._log.is_done, self._log.is_behind
        return [
            chunk for each, entries in news.items() for entry in entries for chunk in each.from_entry(entry)
        ]
