"""What a finding's `source` may name: a document, a fetched page, a file, or a note of the user's."""

from collections.abc import Iterator
from datetime import UTC, datetime

from rolecall.documents.reading import is_web_address
from rolecall.errors import MemoryAway
from rolecall.protocol.evidence import Finding
from rolecall.runtime.documents import JobDocuments
from rolecall.text import decode
from rolecall_workers.context import WorkerContext
from rolecall_workers.research.citations import Source, checked
from rolecall_workers.research.computing import Reruns

NOTES_COMPARED = 20


class Sources:
    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._reruns = Reruns(context)
        self._read: dict[str, list[Source]] = {}

    def check(self, finding: Finding) -> Finding:
        """Looks for the quotation in every source of that name, since a file and a document may share one."""
        name = finding.source.strip().removeprefix("./")
        if finding.code:
            return self._reruns.check(finding.but(source=name))
        if name not in self._read:
            self._read[name] = list(self._named(name))
        finding, outcome = finding.but(source=name), None
        for source in self._read[name] or self._notes(name, finding.quote):
            outcome = checked(finding, source)
            if outcome.verified:
                break
        return outcome or checked(finding, None)

    def _named(self, name: str) -> Iterator[Source]:
        library = JobDocuments(self._context)
        if document := library.document(name) or (library.fetched(name) if is_web_address(name) else None):
            yield Source(
                document.pages,
                document.paged,
                document.date,
                document.places,
                _is_csv(name, document.pages[0]),
            )
        blob = self._context.workspace.listing().get(name)
        if blob and (text := decode(self._context.history.repository.read(blob))):
            yield Source((text,), is_csv=_is_csv(name, text))

    def _notes(self, name: str, quote: str) -> list[Source]:
        """Returns the user's notes of that name. Models wrote the rest of memory, so it is no source."""
        job = self._context.job
        if not job.memory:
            return []
        try:
            with self._context.memory() as memory:
                hits = memory.search(quote, NOTES_COMPARED, project=job.repo, user=job.user or "")
        except MemoryAway:
            return []
        return [
            Source((entry.text,), date=f"{datetime.fromtimestamp(entry.time, UTC):%Y-%m-%d}")
            for entry in (hit.entry for hit in hits)
            if (entry.kind, entry.source, entry.superseded_by) == ("note", name, None)
            and entry.project in (None, job.repo)
        ]


def _is_csv(name: str, text: str) -> bool:
    """With another separator, a comma may be a decimal one."""
    return name.lower().endswith(".csv") and max(",;\t", key=text[:2000].partition("\n")[0].count) == ","
