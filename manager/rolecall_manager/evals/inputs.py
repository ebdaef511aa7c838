"""Uploads a case's files and documents to the cluster, with or without the hidden tests."""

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
"""No more files are read for the plain call, whose prompt has room for fewer anyway."""
GRADING = 2
"""Raise this when grading changes. Stored work is then graded again, so that no report mixes rules."""
EXECUTABLE = "100755"


class CaseInputs:
    def __init__(self, services: Services, secret: Collection[Path]) -> None:
        """The `secret` paths are left out of every repository, and are refused among documents."""
        self._blobs, self._settings = services.store.blobs, services.settings
        self._secret = {path.resolve() for path in secret}
        # Each is read once, so that the user can go on working in it while the run lasts.
        self._snapshot_of = cache(self._take_snapshot)
        self._digest_of = cache(self._digest_documents)

    def fingerprint(self, case: Case) -> str:
        """Returns a hash of all that an arm is shown, which does not depend on where the files lie."""
        docs, snapshot = self._digest_of(case.docs), self._users_snapshot(case)
        return digest([case.goal, case.testing, case.files, case.paragraphs, snapshot, docs])

    def upload_for(self, case: Case, submission: Submission, hidden: bool = False) -> Submission:
        """Uploads the case's files and documents, and returns the submission that refers to them."""
        snapshot = self._users_snapshot(case)
        if files := {**case.files, **(case.hidden if hidden else {})}:
            repository = self._repository(snapshot)
            with _on_disk(files) as (_, paths):
                snapshot = repository.commit([], paths, snapshot and repository.tree_of(snapshot))
            upload(repository, snapshot, self._blobs)
        elif snapshot:
            upload(self._repository(snapshot), snapshot, self._blobs)
        spec, named = submission.spec.but(snapshot=snapshot), _paragraph_files(case)
        if hidden or not (named or case.docs):
            return submission.but(spec=spec)
        with _on_disk(named) as (folder, _):
            documents, _ = take_documents(case.docs or [str(folder)], self._blobs, self._settings.fetch_allow)
        _check_read(case.docs, load_manifest(documents, self._blobs).documents)
        return submission.but(spec=spec.but(documents=documents, docs=case.docs or tuple(named)))

    def files_of(self, case: Case) -> Mapping[str, str | None]:
        """Returns each text file's content, or None for a file that was not read."""
        if not (snapshot := self._users_snapshot(case)):
            return case.files
        repository = self._repository(snapshot)
        listing = repository.listing(snapshot)
        read = by_relevance(listing, case.goal)[:MAX_FILES_READ]
        texts = {path: decode(repository.read(listing[path])) for path in read}
        return {well_formed(path): texts.get(path) for path in listing if texts.get(path, "") is not None}

    def change_in(self, reply: str, case: Case) -> dict[str, File | None]:
        """Returns the files that a plain reply writes. A script that it rewrites stays executable."""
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
        return dict(sorted(_paragraph_files(case).items())) or texts  # as a job would list them

    def change_of(self, job: JobRecord, commit: str | None) -> dict[str, File | None]:
        if not commit:
            return {}
        history = History.of_job(job, self._blobs)
        changes = history.repository.changes(history.base, history.fetch(commit))
        return {
            well_formed(path): File.of(new.mode, history.repository.read(new)) if new else None
            for path, (_, new) in changes.items()
        }

    def _users_snapshot(self, case: Case) -> str | None:
        return case.repo and self._snapshot_of(case.repo)

    def _take_snapshot(self, repo: str) -> str:
        ours = self._settings.private_paths()
        commit = take_snapshot(repo, self._blobs, [*self._secret, *ours]).commit
        self._repository(commit)  # from this host's cache it can be sent again, should it be pruned
        return commit

    def _repository(self, snapshot: str | None) -> Repository:
        return History(snapshot, self._blobs, partial(self._blobs.attachment, "")).repository

    def _digest_documents(self, sources: tuple[str, ...]) -> str:
        """Hashes the documents. Only the address of a web page counts, as it may change daily."""
        local = tuple(source for source in sources if not is_url(source))
        for path in self._secret:
            if any(path.is_relative_to(source) for source in local):
                raise InputError(
                    f"{path} lies among a case's documents, where agents would read it. Move it."
                )
        texts = [digest([each.name, each.text]) for each in self._documents(local)]
        return digest([texts, [source for source in sources if is_url(source)]])

    def _documents(self, sources: tuple[str, ...]) -> Iterator[Document]:
        found = read_documents(sources, self._settings.fetch_allow)
        return (each for each in found if isinstance(each, Document))


def hidden_fingerprint(case: Case) -> str:
    return digest([case.hidden, case.hidden_test, case.answers, GRADING])


def digest(value: object) -> str:
    """Hashes a value as JSON, where a path stands for its file's content."""

    def content(path: Path) -> str:
        try:
            return hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None

    return hashlib.sha256(json.dumps(value, sort_keys=True, default=content).encode()).hexdigest()[:16]


def _check_read(sources: Sequence[str], names: Collection[str]) -> None:
    """Raises if a page is missing, since the arm that went without it would be blamed."""
    if lost := [source for source in sources if is_url(source) and source not in names]:
        raise InputError(f"Cannot read {', '.join(lost)}. Check the address, or download the page.")
    if sources and not names:
        raise InputError(f"No document in {', '.join(sources)} can be read.")


def _paragraph_files(case: Case) -> dict[str, str]:
    """Returns a file for each paragraph. Names are numbered, as two titles may give the same name."""
    return {
        "-".join([str(number), *re.findall(r"\w+", title[:60])]) + ".txt": f"{title}: {text}"
        for number, (title, text) in enumerate(case.paragraphs.items(), 1)
    }


@contextmanager
def _on_disk(files: Files) -> Iterator[tuple[Path, dict[str, Path]]]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = {name: each for name, each in files.items() if isinstance(each, Path)}
        for name, content in files.items():
            if isinstance(content, str):
                paths[name] = Path(scratch, name)
                paths[name].write_text(well_formed(content), "utf-8")
        yield Path(scratch), paths
