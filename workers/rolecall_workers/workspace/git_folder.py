"""Gives a workspace a `.git` for its commands.

It is a copy, made outside the sandbox's reach and then moved in. The worker never reads it again, so no hook
or setting that a command puts there can run outside the sandbox, and no commit made there is delivered.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from rolecall.files.cache import remove_folder
from rolecall.files.git import as_text
from rolecall.files.git_log import GitLog
from rolecall.files.packs import repository_with
from rolecall.files.repository import Index, Repository
from rolecall.files.snapshots import GENERATED_NAMES
from rolecall.runtime.context import TaskContext

_CONFIG = """[core]
repositoryformatversion = 0
quotepath = false
[user]
name = Rolecall
email = rolecall@localhost
[gc]
auto = 0
"""
_BRANCH = "refs/heads/main"
_YEAR_2000 = "946684800"


def add_git_folder(
    context: TaskContext, work: Path, index: Index | None, installed: Collection[str], committed: str | None
) -> None:
    """HEAD has the snapshot's files, so `git diff` shows the job's change, unless it is `committed`."""
    history, target = context.history, work / ".git"
    if work.is_symlink():
        return
    with tempfile.TemporaryDirectory(dir=history.repository.folder) as scratch:
        repository = Repository(shutil.copytree(_template(context), Path(scratch, "git")))
        if committed and committed != history.base:
            repository.unpack(history.repository.pack(committed, without=[history.base]))
            _commit_files_of(repository, committed, "Make the job's change")
        excluded = [*GENERATED_NAMES, "*.pyc", "*.egg-info", *(f"/{_escaped(path)}" for path in installed)]
        (repository.folder / "info/exclude").write_bytes(os.fsencode("\n".join(sorted(excluded)) + "\n"))
        if index:  # it spares git from reading every file to find the changed ones
            index.save(repository.folder / "index")
        repository.git("read-tree", "--reset", "HEAD", environment={"GIT_WORK_TREE": str(work)})
        if target.is_dir() and not target.is_symlink():  # setup may have made one
            remove_folder(target)
        target.unlink(missing_ok=True)
        shutil.move(repository.folder, target)


def _template(context: TaskContext) -> Path:
    """Returns the host's one `.git` for this snapshot and log. Unlike the cache, it has no job's commits."""
    history, name = context.history, context.job.git_log
    folder = history.repository.folder / f"git-{name or 'without-log'}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                repository = Repository.create(Path(scratch, "git"))
                (repository.folder / "config").write_text(_CONFIG)
                _add_objects(repository, context)
                message = "Add the uncommitted work" if name else "Add the files that the job started with"
                _commit_files_of(repository, history.base, message)
                repository.folder.rename(folder)
    return folder


def _add_objects(repository: Repository, context: TaskContext) -> None:
    """Takes only what the snapshot and the log reach. The cache also has the files of earlier snapshots."""
    history, name, blobs = context.history, context.job.git_log, context.store.blobs
    source, tips = Repository.create(repository.folder.with_name("source")), [history.base]
    caches = [history.repository, *([repository_with(name, blobs)] if name else [])]
    source.borrow_from(*caches)
    if name:
        log = GitLog.read(name, blobs)
        refs = {_BRANCH: log.head, **log.tags}
        tips += refs.values()
        (repository.folder / "packed-refs").write_text("".join(f"{to} {ref}\n" for ref, to in refs.items()))
        for each in (source, repository) if log.shallow else ():
            (each.folder / "shallow").write_text("".join(f"{commit}\n" for commit in log.shallow))
    options = ("--revs", "--missing=allow-any", "--window=0", "--delta-base-offset", "-q")
    feed = "".join(f"{tip}\n" for tip in tips).encode()
    source.git("pack-objects", *options, str(repository.folder / "objects/pack/pack"), feed=feed)


def _commit_files_of(repository: Repository, commit: str, message: str) -> None:
    """Moves HEAD to these files. The new commit has its parent's date, so its id is the same on any host."""
    tree = repository.tree_of(commit)
    last = as_text(repository.git("log", "-1", "--format=%H %T %ct", "--ignore-missing", _BRANCH, "--"))
    parent, parents_tree, time = last.split() or (None, None, _YEAR_2000)
    if tree != parents_tree:
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{time} +0000")
        parents = ["-p", parent] if parent else []
        made = repository.git("commit-tree", tree, *parents, "-m", message, environment=dates)
        repository.git("update-ref", _BRANCH, as_text(made))


def _escaped(path: str) -> str:
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")
