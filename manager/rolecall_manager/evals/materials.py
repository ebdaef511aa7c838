"""A case's files and documents as the cluster holds them, with and without the hidden tests."""

import hashlib
import json
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from rolecall.documents import Document, load_manifest, read_documents, take_documents
from rolecall.errors import InputError
from rolecall.files.history import History
from rolecall.files.repository import Repository
from rolecall.files.snapshots import is_url, take_snapshot, upload
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.jobs import JobRecord
from rolecall.services import Services
from rolecall.text import decode, well_formed
from rolecall_manager.evals.cases import Case, Files
from rolecall_manager.evals.plain import by_relevance
from rolecall_manager.evals.records import File
from rolecall_manager.evals.replies import files_in

MAX_FILES_READ = 200
"""For the plain call, which has room for fewer."""
GRADING = 2
"""Raised with each change to how work is graded. Kept work is then graded again, so no report mixes rules."""
EXECUTABLE = "100755"


class Materials:
    def __init__(self, services: Services, secret: Collection[Path]) -> None:
        """What is `secret` is left out of every repository, and may lie in no folder of documents."""
        self._services = services
        self._secret = {path.resolve() for path in secret}
        # Each is read once, so that the user can go on working in it while the run lasts.
        self._snapshot_of = cache(self._take_snapshot)
        self._digest_of = cache(self._digest_documents)

    def fingerprint(self, case: Case) -> str:
        """Of all that an arm is shown, wherever on disk it lies."""
        docs = self._digest_of(case.docs)
        return digest(
            [case.goal, case.testing, case.files, case.paragraphs, self._users_snapshot(case), docs]
        )

    def provided(self, case: Case, submission: Submission, hidden: bool = False) -> Submission:
        """The submission with the case's files and documents, which are in Redis by then."""
        snapshot = self._users_snapshot(case)
        if files := {**case.files, **(case.hidden if hidden else {})}:
            repository = self._repository(snapshot)
            with _on_disk(files) as (_, paths):
                changed = repository.commit([], paths, snapshot and repository.tree_of(snapshot))
            upload(repository, changed, self._services.store.blobs)
            snapshot = changed
        elif snapshot:
            upload(self._repository(snapshot), snapshot, self._services.store.blobs)
        spec, named = submission.spec.but(snapshot=snapshot), _paragraph_files(case)
        if hidden or not (named or case.docs):
            return submission.but(spec=spec)
        with _on_disk(named) as (folder, _):
            documents, _ = take_documents(
                case.docs or [str(folder)], self._services.store.blobs, self._services.settings.fetch_allow
            )
        _check_read(case.docs, load_manifest(documents, self._services.store.blobs).documents)
        return submission.but(spec=spec.but(documents=documents, docs=case.docs or tuple(named)))

    def files_of(self, case: Case) -> Mapping[str, str | None]:
        """Each file's text, or None where it was not read. Those that are no text are left out."""
        if not (snapshot := self._users_snapshot(case)):
            return case.files
        repository = self._repository(snapshot)
        listing = repository.listing(snapshot)
        read = by_relevance(listing, case.goal)[:MAX_FILES_READ]
        texts = {path: decode(repository.read(listing[path])) for path in read}
        return {well_formed(path): texts.get(path) for path in listing if texts.get(path, "") is not None}

    def change_in(self, reply: str, case: Case) -> dict[str, File | None]:
        """A script that a plain reply writes anew can still be run."""
        snapshot = self._users_snapshot(case)
        listing = self._repository(snapshot).listing(snapshot) if snapshot else {}
        scripts = {path for path, blob in listing.items() if blob.mode == EXECUTABLE}
        return {
            path: File(text=text, mode=EXECUTABLE) if path in scripts else File(text=text)
            for path, text in files_in(reply, case, listing).items()
        }

    def documents_of(self, case: Case) -> Mapping[str, str]:
        texts = {each.name: each.text for each in self._documents(case.docs)}
        _check_read(case.docs, texts)
        return case.paragraphs or texts

    def change_of(self, job: JobRecord) -> dict[str, File | None]:
        if not job.files:
            return {}
        blobs = self._services.store.blobs
        history = History(job.spec.snapshot, blobs, partial(blobs.attachment, job.id))
        changes = history.repository.changes(history.base, history.fetch(job.files))
        return {
            well_formed(path): File.of(new.mode, history.repository.read(new)) if new else None
            for path, (_, new) in changes.items()
        }

    def _users_snapshot(self, case: Case) -> str | None:
        return case.repo and self._snapshot_of(case.repo)

    def _take_snapshot(self, repo: str) -> str:
        ours = self._services.settings.private_paths()
        commit = take_snapshot(repo, self._services.store.blobs, [*self._secret, *ours]).commit
        self._repository(commit)  # from this host's cache it can be sent again, should it be pruned
        return commit

    def _repository(self, snapshot: str | None) -> Repository:
        blobs = self._services.store.blobs
        return History(snapshot, blobs, partial(blobs.attachment, "")).repository

    def _digest_documents(self, sources: tuple[str, ...]) -> str:
        """A page on the web is known by its address alone, as it may change from day to day."""
        local = tuple(source for source in sources if not is_url(source))
        for path in self._secret:
            if any(path.is_relative_to(source) for source in local):
                raise InputError(
                    f"{path} lies among a case's documents, where agents would read it. Move it."
                )
        texts = [digest([each.name, each.text]) for each in self._documents(local)]
        return digest([texts, [source for source in sources if is_url(source)]])

    def _documents(self, sources: tuple[str, ...]) -> Iterator[Document]:
        found = read_documents(sources, self._services.settings.fetch_allow)
        return (each for each in found if isinstance(each, Document))


def hidden_fingerprint(case: Case) -> str:
    return digest([case.hidden, case.hidden_test, case.answers, GRADING])


def digest(value: object) -> str:
    """A path stands for its file's content."""

    def content(path: Path) -> str:
        try:
            return hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None

    return hashlib.sha256(json.dumps(value, sort_keys=True, default=content).encode()).hexdigest()[:16]


def _check_read(sources: Sequence[str], names: Collection[str]) -> None:
    """An arm that went without a page that the others saw would be blamed for the web's fault."""
    if lost := [source for source in sources if is_url(source) and source not in names]:
        raise InputError(f"Cannot read {', '.join(lost)}. Check the address, or download the page.")
    if sources and not names:
        raise InputError(f"No document in {', '.join(sources)} can be read.")


def _paragraph_files(case: Case) -> dict[str, str]:
    """Numbered, as two titles may differ only in what a file's name cannot hold."""
    return {
        "-".join([str(number), *re.findall(r"\w+", title[:60])]) + ".txt": f"{title}: {text}"
        for number, (title, text) in enumerate(case.paragraphs.items(), 1)
    }


@contextmanager
def _on_disk(files: Files) -> Iterator[tuple[Path, dict[str, Path]]]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = {
            name: each if isinstance(each, Path) else Path(scratch, name) for name, each in files.items()
        }
        for name, content in files.items():
            if isinstance(content, str):
                paths[name].write_text(well_formed(content), "utf-8")
        yield Path(scratch), paths
