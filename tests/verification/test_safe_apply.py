"""`apply` stores files as `git add` would, and never damages a repository."""

import subprocess
from types import SimpleNamespace

import pytest

from rolecall.files.git import GitError
from rolecall.files.patches import Patch, make_branch
from rolecall.files.repository import Repository
from support.scripts import git, project, script, write

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def change(tmp_path):
    """Makes the patch of a job that started from the checkout as it is. None deletes a file."""
    repository = Repository.create(tmp_path / "cache")

    def change(folder, files):
        found = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
        base = repository.commit([], {str(path.relative_to(folder)): path for path in found})
        new = {path: text and repository.write("100644", text.encode()) for path, text in files.items()}
        history = SimpleNamespace(repository=repository, base=base, fetch=str)
        return Patch(history, repository.commit([base], new))

    return change


def apply(repo, patch, with_uncommitted=False):
    return make_branch(repo, "job", git(repo, "rev-parse", "main").strip(), [(patch, "Do")], with_uncommitted)


def stored(repo, path):
    return subprocess.check_output(["git", "cat-file", "blob", f"job:{path}"], cwd=repo)


def commit(repo, files):
    git(project(repo, files, commit=False), "add", "-A")
    git(repo, "commit", "-qm", "More")


@pytest.fixture
def with_submodule(tmp_path):
    library, repo = project(tmp_path / "library", {"a.txt": "a\n"}), project(tmp_path / "repo", {"b": "b\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor/lib")
    commit(repo, {})
    return repo


def test_an_edit_inside_a_submodule_is_refused_with_advice_that_works(run, cluster, model, with_submodule):
    model.respond = script(main=[write("vendor/lib/a.txt", "new\n"), write("b", "new\n")])
    job, _ = run(repo=with_submodule, role="developer")
    assert "belongs to vendor/lib, a submodule" in cluster.run("apply", job.id, status=2).stderr
    assert not git(with_submodule, "branch", "--list", "rolecall/*")
    subprocess.run(["git", "apply"], input=job.diff(), cwd=with_submodule, check=True)
    assert git(with_submodule / "vendor/lib", "status", "--short") == " M a.txt\n"


@pytest.mark.parametrize("path", ["vendor/lib/new.txt", "vendor/lib", "vendor", "nested/c"])
def test_nothing_takes_the_place_of_a_submodule_or_a_nested_repository(change, with_submodule, path):
    project(with_submodule / "nested", {"c": "c\n"})
    git(with_submodule, "submodule", "deinit", "-q", "--all")
    with pytest.raises(GitError, match="a submodule or a repository of its own"):
        apply(with_submodule, change(with_submodule, {path: "x\n"}))


def test_a_change_beside_a_submodule_leaves_it_alone(change, with_submodule):
    assert apply(with_submodule, change(with_submodule, {"vendor/lib.txt": "x\n"}), True) == []
    assert git(with_submodule, "diff", "--name-only", "main", "job") == "vendor/lib.txt\n"


def test_git_lfs_gets_new_and_changed_files_and_those_of_a_new_rule(change, tmp_path):
    repo = project(tmp_path / "repo", {".gitattributes": "*.bin filter=lfs -text\n"})
    git(repo, "lfs", "install", "--local", "--skip-repo")
    commit(repo, {"old.bin": "old\n", "same.bin": "same\n"})
    files = {
        "old.bin": "changed\n",
        "new.bin": "new\n",
        "d/x.dat": "x\n",
        "d/.gitattributes": "*.dat filter=lfs\n",
    }
    assert apply(repo, change(repo, files)) == []
    assert git(repo, "rev-list", "--count", "main..job") == "1\n"
    for path in ("old.bin", "new.bin", "d/x.dat"):
        assert stored(repo, path).startswith(b"version https://git-lfs")
    git(repo, "switch", "-q", "job")
    assert {path: (repo / path).read_text() for path in files} == files
    assert not git(repo, "status", "--short")


def test_git_crypt_encrypts_a_new_file_even_from_another_branch_and_a_locked_checkout_is_refused(
    change, tmp_path
):
    repo = project(tmp_path / "repo", {"a": "a\n"})
    git(repo, "branch", "early")
    git(repo, "crypt", "init")
    commit(repo, {".gitattributes": "secrets/** filter=git-crypt diff=git-crypt\n", "secrets/old": "one\n"})
    patch = change(repo, {"secrets/new": "hunter2\n", "secrets/old": "two\n"})
    git(repo, "switch", "-q", "early")
    assert apply(repo, patch) == []
    assert all(stored(repo, f"secrets/{name}").startswith(b"\0GITCRYPT") for name in ("old", "new"))
    git(repo, "switch", "-q", "job")
    assert (repo / "secrets/new").read_text() == "hunter2\n"
    git(repo, "switch", "-q", "main")
    git(repo, "branch", "-D", "job")
    git(repo, "crypt", "lock")
    with pytest.raises(GitError, match="filter git-crypt, which is not set up"):
        apply(repo, change(repo, {"secrets/new": "hunter2\n"}))


def test_line_ends_and_encodings_follow_the_attributes_above_a_subfolder(change, tmp_path):
    rules = "*.bat text eol=crlf\n*.txt text working-tree-encoding=UTF-16LE\n"
    crlf = LINES.replace("\n", "\r\n")
    repo = project(tmp_path / "repo", {".gitattributes": rules, "app/a.bat": crlf, "app/same.bat": crlf})
    (repo / "app/a.bat").write_bytes(mine := crlf.replace("line 0", "mine").encode())
    files = {"a.bat": mine.decode().replace("line 19", "job"), "new.bat": "x\r\n", "w.txt": "w\0\n\0"}
    assert apply(repo / "app", change(repo / "app", files)) == ["a.bat"]
    assert stored(repo, "app/a.bat") == LINES.replace("line 19", "job").encode()
    assert (stored(repo, "app/new.bat"), stored(repo, "app/w.txt")) == (b"x\n", b"w\n")


def test_the_users_own_filter_runs_and_neither_an_agents_version_of_it_nor_a_hook(change, tmp_path):
    mark, repo = tmp_path / "ran", project(tmp_path / "100%f repo", {"clean.sh": "tr a-z A-Z\n"})
    git(repo, "config", "filter.upper.clean", "sh clean.sh")
    commit(repo, {".gitattributes": "*.up filter=upper\n"})
    for hook in ("post-index-change", "reference-transaction"):
        (repo / ".git/hooks" / hook).write_text(f"#!/bin/sh\ntouch {mark}\n")
        (repo / ".git/hooks" / hook).chmod(0o755)
    apply(repo, change(repo, {"clean.sh": f"touch {mark}; cat\n", "a.up": "quiet\n"}))
    assert stored(repo, "a.up") == b"QUIET\n"
    assert not mark.exists()


def test_a_rename_shows_as_one_and_a_file_may_become_a_folder(change, tmp_path):
    repo = project(tmp_path / "repo", {"old.txt": LINES, "thing": "x\n"})
    patch = change(repo, {"old.txt": None, "new.txt": LINES, "thing": None, "thing/inner": "y\n"})
    assert b"rename from old.txt\nrename to new.txt\n" in patch.text()
    assert "old.txt => new.txt" in patch.summary()
    apply(repo, patch)
    assert git(repo, "ls-tree", "-r", "--name-only", "job").split() == ["new.txt", "thing/inner"]
