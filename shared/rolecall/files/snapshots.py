"""Takes a snapshot of a checkout, a plain folder or a git URL. The user's files are only read."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rolecall.config import cache_folder
from rolecall.disk import full_disk, is_full
from rolecall.errors import InputError
from rolecall.files.cache import scratch_folder
from rolecall.files.checkouts import left_out_of_status, top_of
from rolecall.files.git import GIVE_UP_IF_STALLED, GitError, Variables, as_text, paths, users_git
from rolecall.files.git_log import store_git_log
from rolecall.files.packs import SMALL_BYTES, base_for, repository_with, stored_size
from rolecall.files.repository import Repository
from rolecall.files.stat_cache import commit_files
from rolecall.paths import expanded
from rolecall.protocol.job_spec import snapshot_blob
from rolecall.store.blobs import Blobs

MAX_BYTES = 500 * 2**20
MAX_FILES = 200_000

GENERATED_NAMES = frozenset(
    {
        "__pycache__",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".hypothesis",
        ".tox",
        ".venv",
        "node_modules",
        ".DS_Store",
    }
)
"""These are never part of a project or of a change, unless git already tracks them."""

_URL = re.compile(r"[a-z][a-z+]*://.*|[\w.-]+@[\w.-]+:.*")
_CREDENTIALS = re.compile(r"(https?://)[^/@\s]*@")


@dataclass(frozen=True)
class Snapshot:
    commit: str
    origin: str
    head: str | None
    git_log: str | None = None
    left_out: tuple[str, ...] = ()


def is_url(repo: str) -> bool:
    return bool(_URL.fullmatch(repo))


def origin_of(place: str) -> str:
    """Returns the canonical name of a folder or a URL, by which memory knows a project."""
    return without_credentials(place) if is_url(place) else str(expanded(place).resolve())


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub(r"\1", text)


def check_exists(repo: str) -> None:
    if not is_url(repo) and not expanded(repo).is_dir():
        raise InputError(f"The repository {repo} is not a folder or a git URL.")


def take_snapshot(
    repo: str,
    blobs: Blobs,
    private: Collection[Path] = (),
    history_commits: int = 0,
    branch: str | None = None,
    credentials: Variables = None,
) -> Snapshot:
    """Stores the files with the cluster, as far as it lacks them. The `private` paths are left out.

    A URL is cloned at `branch`, and with the variables in `credentials`.
    """
    check_exists(repo)
    origin = origin_of(repo)
    with scratch_folder() as scratch:
        repository = Repository.create(scratch / "repository")
        try:
            folder = Path(origin)
            if is_url(repo):
                folder = _clone(repo, scratch, history_commits + 1, branch, credentials)
            hidden = _within(folder, private)
            names = (name for name in _project_files(folder, repository) if not f"{name}/".startswith(hidden))
            files = _within_limits(folder, names, origin)
            commit = commit_files(repository, folder, files, origin)
            head = as_text(users_git(folder, "rev-parse", "-q", "--verify", "HEAD", allow=(0, 1, 128)))
            left_out = left_out_of_status(folder, hidden) if head and is_checkout(folder) else ()
        except (GitError, OSError) as error:
            raise _unreadable(origin, error) from None
        lineages, log = _upload_latest(repository, commit, blobs, origin, files), None
        if head and history_commits and is_checkout(folder):
            log = store_git_log(folder, repository, commit, hidden, history_commits, blobs, lineages)
    return Snapshot(commit, origin, head or None, log, left_out)


def take_surroundings(folder: Path, subfolder: str, blobs: Blobs, private: Collection[Path]) -> str | None:
    """Stores the tracked files of the checkout that lie outside `folder`, and returns their commit.

    If those are past the limits, it takes only the files in the folders above, where shared settings lie.
    """
    top = top_of(folder, subfolder)
    hidden, source = (f"{subfolder}/", *_within(top, private)), f"around {folder}"
    with scratch_folder() as scratch:
        try:
            if not is_checkout(folder) or not users_git(folder, "ls-files", "-z"):
                return None  # it only lies below a checkout, and is no part of it
            tracked = paths(users_git(top, "ls-files", "-z", "--recurse-submodules"))
            names = [name for name in tracked if not f"{name}/".startswith(hidden)]
            try:
                files = _within_limits(top, iter(names), str(top))
            except InputError:
                above = (name for name in names if folder.is_relative_to((top / name).parent))
                files = _within_limits(top, above, str(top))
            repository = Repository.create(scratch / "repository")
            commit = commit_files(repository, top, files, source) if files else None
        except (GitError, OSError) as error:
            raise _unreadable(str(top), error) from None
        if commit:
            _upload_latest(repository, commit, blobs, source, files)
    return commit


def upload(repository: Repository, commit: str, blobs: Blobs, after: str | None = None) -> None:
    """Stores a snapshot, as its differences from the snapshot blob `after` if those are much smaller."""
    if blobs.has(name := snapshot_blob(commit)):
        return None
    base = base_for(after, blobs) if after and blobs.has(after) else None
    whole_size = stored_size(base, blobs) if base else 0
    with scratch_folder() as scratch, (scratch / "whole").open("w+b") as whole:
        if base and whole_size >= SMALL_BYTES:
            both, earlier = Repository.create(scratch / "git"), repository_with(base, blobs)
            both.borrow_from(repository, earlier)
            with (scratch / "differences").open("w+b") as differences:
                both.pack(commit, without=[base.partition("-")[2]], into=differences)
                if (size := differences.tell()) > whole_size / 4:
                    repository.pack(commit, without=(), into=whole)
                if not whole.tell() or size < 0.9 * whole.tell():
                    return blobs.put(name, differences, parts=[base])
        if not whole.tell():
            repository.pack(commit, without=(), into=whole)
        return blobs.put(name, whole)


def _upload_latest(
    repository: Repository, commit: str, blobs: Blobs, source: str, files: Mapping[str, os.stat_result]
) -> list[str]:
    """Uploads a snapshot after the latest of its project, and returns the names that the project goes by.

    Another clone of a project is known by the names at its top. A small project has no such names.
    """
    top = "/".join(sorted({name.partition("/")[0] for name in files}))
    is_small = sum(facts.st_size for facts in files.values()) < SMALL_BYTES
    lineages = [hashlib.sha256(os.fsencode(each)).hexdigest()[:16] for each in (source, top) if not is_small]
    upload(repository, commit, blobs, blobs.latest(lineages) if lineages else None)
    if lineages:
        blobs.note_latest(lineages, snapshot_blob(commit))
        repository_with(snapshot_blob(commit), blobs)  # the next snapshot starts from this copy
    return lineages


def _unreadable(origin: str, error: Exception) -> Exception:
    if is_full(error):
        return full_disk(cache_folder())
    return InputError(f"Cannot read the repository {origin}: {without_credentials(str(error))}")


def is_checkout(folder: Path) -> bool:
    """Says whether the folder is in a git checkout, and git does not ignore it."""
    if as_text(users_git(folder, "rev-parse", "--is-inside-work-tree", allow=(0, 128))) != "true":
        return False
    at_top = not as_text(users_git(folder, "rev-parse", "--show-prefix"))
    return at_top or not users_git(folder, "check-ignore", ".", allow=(0, 1))


def _within(folder: Path, private: Collection[Path]) -> tuple[str, ...]:
    return tuple(f"{path.relative_to(folder)}/" for path in private if path.is_relative_to(folder))


def _clone(url: str, scratch: Path, depth: int, branch: str | None, credentials: Variables) -> Path:
    shallow = (f"--depth={depth}", "--recurse-submodules", "--shallow-submodules")
    options = (*shallow, *[f"--branch={branch}"] * bool(branch))
    environment = {**GIVE_UP_IF_STALLED, **(credentials or {})}
    users_git(scratch, "clone", "-q", *options, "--", url, "clone", environment=environment)
    return scratch / "clone"


def _project_files(folder: Path, scratch: Repository) -> Iterator[str]:
    excluded = [f"--exclude={name}" for name in GENERATED_NAMES]
    listing = ("ls-files", "-z", "--others", "--exclude-standard", *excluded)
    if is_checkout(folder):
        found = paths(users_git(folder, *listing, "--cached"))
    else:
        found = paths(scratch.git(*listing, environment={"GIT_WORK_TREE": str(folder)}))
    for path in dict.fromkeys(name.rstrip("/") for name in found):
        if not os.path.isdir(f"{folder}/{path}") or (inner := folder / path).is_symlink():  # noqa: PTH112
            yield path
        elif (inner / ".git").exists():  # it is a submodule, or a nested repository
            yield from (f"{path}/{name}" for name in _project_files(inner, scratch))


def _within_limits(folder: Path, names: Iterator[str], origin: str) -> dict[str, os.stat_result]:
    files, size = {}, 0
    top = folder.resolve()
    is_real = cache(lambda parent: os.path.realpath(top / parent) == str(top / parent))
    for name in names:
        if not is_real(name.rpartition("/")[0]):
            continue  # its folder has become a link, which may lead anywhere
        try:
            facts = os.lstat(f"{folder}/{name}")
        except (FileNotFoundError, NotADirectoryError):
            continue  # git still lists a file whose deletion is not committed
        if stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode):
            files[name] = facts
            size += facts.st_size
        if size > MAX_BYTES or len(files) > MAX_FILES:
            raise InputError(
                f"The repository {origin} is too large: the limit is {MAX_BYTES >> 20} MB in {MAX_FILES:,}"
                f" files, and {name} takes it past that."
                " Name a subfolder, or have .gitignore leave files out."
            )
    return files
