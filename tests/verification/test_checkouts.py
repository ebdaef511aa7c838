"""What git was told not to watch is no uncommitted work, and a subfolder takes its surroundings along."""

import pytest

from rolecall import InputError
from rolecall.client.submissions import submission_for
from rolecall.config import Settings
from rolecall.files import checkouts
from rolecall.files.git import GitError
from rolecall.files.history import History
from rolecall.files.patches import Patch, make_branch
from rolecall.files.snapshots import take_snapshot
from rolecall_manager.web.allowlist import Allowlist
from support.scripts import git, project
from support.workspaces import Blobs

FILES = dict.fromkeys(("app/a.txt", "app/gone.txt", "app/local.cfg", "other/b.txt", "other/c/d.txt"), "old\n")


@pytest.fixture
def repo(tmp_path):
    return project(tmp_path / "repo", FILES)


def applied(repo, path="app/a.txt", private=(), meanwhile=()):
    """Returns how the branch of a change to `path`, with all uncommitted work, differs from HEAD."""
    blobs, new = Blobs(), repo.with_name("new")
    snapshot = take_snapshot(str(repo), blobs, private)
    history = History(snapshot.commit, blobs, blobs.get)
    new.write_text("new\n")
    patch = Patch(history, history.commit(snapshot.commit, {path: new}, blobs.__setitem__))
    if meanwhile:
        git(repo, *meanwhile)
    make_branch(repo, "job", snapshot.head, [(patch, "Change")], True, snapshot.left_out)
    return git(repo, "diff", "--name-status", "HEAD", "job").split()


@pytest.mark.parametrize("how", [["app"], ["--sparse-index", "app"], ["--no-cone", "/app/"]])
def test_what_a_sparse_checkout_leaves_out_stays_and_a_real_deletion_goes(repo, how):
    git(repo, "sparse-checkout", "set", *how)
    (repo / "app/gone.txt").unlink()
    changes = applied(repo, meanwhile=["sparse-checkout", "disable"])
    assert changes == ["M", "app/a.txt", "D", "app/gone.txt"]


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_files_that_git_does_not_watch_stay_as_committed(repo, flag):
    git(repo, "update-index", flag, "app/local.cfg", "other/b.txt", "other/c/d.txt")
    (repo / "app/local.cfg").write_text("password")
    (repo / "other/b.txt").unlink()
    (repo / "other/new.txt").write_text("uncommitted")
    assert applied(repo) == ["M", "app/a.txt", "A", "other/new.txt"]


def test_tracked_settings_that_no_snapshot_has_are_not_deleted(repo):
    assert applied(repo, private=[repo / "app/local.cfg"]) == ["M", "app/a.txt"]


def test_a_new_file_does_not_replace_one_that_was_left_out(repo):
    git(repo, "sparse-checkout", "set", "app")
    with pytest.raises(GitError, match=r"other/b\.txt, which the repository has"):
        applied(repo, "other/b.txt")


def test_past_the_limit_no_uncommitted_work_is_taken(repo, monkeypatch):
    monkeypatch.setattr(checkouts, "MAX_LEFT_OUT", 0)
    git(repo, "sparse-checkout", "set", "app")
    with pytest.raises(InputError, match="without --with-uncommitted"):
        applied(repo)


def test_surroundings_go_along_only_where_the_settings_and_the_server_allow(repo):
    def submitted(settings):
        return submission_for("Go.", {"repo": repo / "app"}, settings, settings.cards())

    assert submitted(Settings(send_surroundings=False)).spec.subfolder is None
    for allowed, subfolder in ((repo, "app"), (repo / "app", None)):
        assert (
            Allowlist(Settings(), [allowed], []).confined(submitted(Settings())).spec.subfolder == subfolder
        )
