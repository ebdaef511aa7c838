"""What a finding's `source` may name: a document, a fetched page, a file, or a note of the user's."""

from collections.abc import Iterator
from datetime import UTC, datetime

from rolecall.documents.reading import is_web_address
from rolecall.errors import RolecallError
from rolecall.protocol.deliverables import Finding
from rolecall.text import decode
from rolecall_workers.research.citations import Source, checked
from rolecall_workers.research.documents import JobDocuments
from rolecall_workers.workspace import Workspace

NOTES_COMPARED = 20


def document_names(workspace: Workspace) -> list[str]:
    return list(JobDocuments(workspace.attempt).listed)


class Sources:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._read: dict[str, list[Source]] = {}

    def check(self, finding: Finding) -> Finding:
        """A file and a document may share a name, and a note is in pieces. Any one of them will do."""
        name = finding.source.strip().removeprefix("./")
        if name not in self._read:
            self._read[name] = list(self._named(name))
        finding, outcome = finding.but(source=name), None
        for source in self._read[name] or self._notes(name, finding.quote):
            outcome = checked(finding, source)
            if outcome.verified:
                break
        return outcome or checked(finding, None)

    def _named(self, name: str) -> Iterator[Source]:
        library = JobDocuments(self._workspace.attempt)
        if document := library.document(name) or (library.fetched(name) if is_web_address(name) else None):
            yield Source(document.pages, document.paged, document.date)
        blob = self._workspace.listing().get(name)
        if blob and (text := decode(self._workspace.history.repository.read(blob))):
            yield Source((text,))

    def _notes(self, name: str, quote: str) -> list[Source]:
        """Only notes are the user's own words. The rest of memory was written by models."""
        attempt = self._workspace.attempt
        job = attempt.assignment.job
        if not job.memory:
            return []
        try:
            hits = attempt.services.memory(hurried=True).search(quote, NOTES_COMPARED, project=job.repo)
        except RolecallError:
            return []
        return [
            Source((entry.text,), date=f"{datetime.fromtimestamp(entry.time, UTC):%Y-%m-%d}")
            for entry in (hit.entry for hit in hits)
            if (entry.kind, entry.source, entry.superseded_by) == ("note", name, None)
            and entry.project in (None, job.repo)
        ]
