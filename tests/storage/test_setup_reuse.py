"""A setup is reused across the user's commits while its inputs are the same, and never gives old files."""

import pytest

from rolecall.config import cache_folder
from rolecall.files.cache import Hold
from support.scripts import project
from support.workspaces import Context

FILES = {
    "install.sh": "mkdir -p node_modules; cat wanted.list patches/* > node_modules/got\n",
    "wanted.list": "one\n",
    "patches/a.patch": "patched\n",
    "lib/code.txt": "old\n",
    "lib/deep/other.txt": "other\n",
}


@pytest.fixture
def repo(tmp_path, new_host):
    new_host()
    return project(tmp_path / "repo", FILES)


def after(repo, changes, setup, command):
    """Returns how many setups a job ran after these changes of the user's, and what the command printed."""
    for path, text in changes.items():
        if text is None:
            (repo / path).unlink()
        else:
            project(repo, {path: text}, commit=False)
    context = Context(repo, setup=setup)
    output = context.run(command).output.split()
    return len(context.setups), output


@pytest.fixture
def pure_install(repo, tmp_path, monkeypatch):
    """`npm ci` is known to do nothing but install. This one reads a list and a folder of patches."""
    project(tmp_path / "tools", {"bin/npm": "#!/bin/sh\n. ./install.sh\nsleep 0.05\n"}, commit=False)
    (tmp_path / "tools/bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "tools/bin"), prepend=":")
    return lambda changes, command="cat node_modules/got": after(repo, changes, "npm ci", command)


def test_an_install_runs_again_only_for_what_it_reads_or_may_look_for(pure_install):
    assert pure_install({}) == (1, ["one", "patched"])
    assert pure_install({"lib/code.txt": "new\n", "lib/more.txt": ""})[0] == 0
    assert pure_install({"lib/deep/other.txt": None}, "ls lib") == (0, ["code.txt", "more.txt"])
    assert pure_install({"wanted.list": "two\n"}) == (1, ["two", "patched"])
    assert pure_install({"patches/b.patch": "twice\n"}) == (1, ["two", "patched", "twice"])
    assert pure_install({".npmrc": ""})[0] == 1
    assert pure_install({"lib/package.json": "{}"})[0] == 1


def test_a_build_is_made_again_for_each_commit_and_the_install_is_not(repo, pure_install):
    def built(changes):
        return after(
            repo, changes, "npm ci && mkdir dist && cp lib/*.txt dist", "cat dist/* node_modules/got"
        )

    assert built({}) == (1, ["old", "one", "patched"])
    assert built({"lib/code.txt": "new\n", "lib/z.txt": "z\n"}) == (0, ["new", "z", "one", "patched"])
    assert built({"lib/z.txt": None}) == (0, ["new", "one", "patched"])
    assert built({"wanted.list": "two\n"}) == (1, ["new", "two", "patched"])


@pytest.mark.parametrize("setup", ["npm ci && cp wanted.list dist", "sh both.sh"])
def test_what_both_the_install_and_the_build_read_counts_for_the_install(repo, pure_install, setup):
    project(repo, {"both.sh": "[ -d node_modules ] || npm ci; cp wanted.list dist\n"}, commit=False)
    assert after(repo, {}, setup, "true")[0] == 1
    assert after(repo, {"wanted.list": "two\n"}, setup, "cat dist node_modules/got")[1] == [
        "two",
        "two",
        "patched",
    ]


def test_a_new_folder_beside_one_that_was_read_counts(pure_install):
    script = "mkdir -p node_modules; cat lib/*/other.txt > node_modules/got\n"
    assert pure_install({"install.sh": script}) == (1, ["other"])
    assert pure_install({"lib/new/other.txt": "more\n"}) == (1, ["other", "more"])


def test_a_frozen_worker_s_lock_is_not_waited_for_without_end(pure_install, monkeypatch):
    monkeypatch.setattr("rolecall_workers.workspace.setup.TURN_SECONDS", 0.2)
    pure_install({})
    [lock] = set(cache_folder().glob("install/turn-*")) - {cache_folder() / "install/turn-copying"}
    with Hold(lock, alone=True):
        assert pure_install({"wanted.list": "two\n"}) == (1, ["two", "patched"])
    assert pure_install({})[0] == 0


def test_a_build_that_cannot_be_made_without_network_is_set_up_again(repo):
    def built(changes):
        return after(repo, changes, 'test -z "$ROLECALL_OFFLINE" && cat lib/*.txt > dist', "cat dist")

    assert built({}) == (1, ["old"])
    assert built({"lib/deep/other.txt": "unread\n"}) == (0, ["old"])
    assert built({"lib/code.txt": "new\n"}) == (1, ["new"])
    assert built({"lib/deep/added.txt": ""}) == (1, ["new"])


def test_a_commit_whose_build_needs_more_than_the_old_setup_has_gets_its_own(repo):
    project(repo, {"step.sh": "echo old > dist\n"}, commit=False)
    project(repo, {"install.sh": ". ./step.sh\n"}, commit=False)
    assert after(repo, {}, "sh install.sh", "cat dist") == (1, ["old"])
    fetching = '[ -e ~/tool ] || { test -z "$ROLECALL_OFFLINE" && touch ~/tool; } && echo new > dist\n'
    assert after(repo, {"step.sh": fetching}, "sh install.sh", "cat dist") == (1, ["new"])
    assert after(repo, {}, "sh install.sh", "cat dist") == (0, ["new"])


@pytest.mark.parametrize("damage", ["", "{", '{"unknown": 1}'])
def test_a_setup_with_a_damaged_record_is_made_again(pure_install, damage):
    pure_install({})
    [record] = cache_folder().glob("install/*/record.json")
    record.write_text(damage)
    assert pure_install({}) == (1, ["one", "patched"])
    assert pure_install({})[0] == 0
