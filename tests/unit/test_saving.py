"""A saved result replaces the one before it, and never a file of the user's."""

from pathlib import Path

import pytest

from rolecall import InputError
from rolecall.client.saving import MANIFEST, save_result
from rolecall_manager.evals.records import RunLimits
from rolecall_manager.evals.results import Results


class Change:
    """Stands in for a patch. A Path among the contents is a link's target."""

    def __init__(self, files):
        self.files = files

    def text(self):
        return b"patch"

    def write_files(self, folder):
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            ((folder / name).symlink_to if isinstance(content, Path) else (folder / name).write_text)(content)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST]
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_a_later_save_removes_the_earlier_result_and_keeps_the_users_files(tmp_path):
    Change({"files/before.txt": "mine"}).write_files(tmp_path)
    save_result(tmp_path, {"md": b"one"}, Change({"a.py": "1", "old/b.py": "1", "c/d": "1", "e": "1"}))
    Change({"files/after.txt": "mine"}).write_files(tmp_path)
    mine = {"files/before.txt": "mine", "files/after.txt": "mine"}
    for _ in range(2):
        save_result(tmp_path, {"md": b"two"}, Change({"a.py": "2", "c": "2", "e/f": "2"}))
        saved = {"files/a.py": "2", "files/c": "2", "files/e/f": "2"}
        assert contents(tmp_path) == mine | saved | {"report.md": "two", "changes.patch": "patch"}
    assert not (tmp_path / "files/old").exists()
    save_result(tmp_path, {"md": b"three"}, None)
    assert contents(tmp_path) == mine | {"report.md": "three"}


@pytest.mark.parametrize(
    "name", ["report.md", "changes.patch", "files", "files/src", "files/src/a.py", "files/src/a.py/inner"]
)
def test_a_file_of_the_users_that_is_in_the_way_is_named_and_nothing_changes(tmp_path, name):
    Change({name: "mine"}).write_files(tmp_path)
    with pytest.raises(InputError, match=f"you made or changed: {name}\\. "):
        save_result(tmp_path, {"md": b"report"}, Change({"src/a.py": "1"}))
    assert contents(tmp_path) == {name: "mine"}


@pytest.mark.parametrize("later", [None, Change({"a.py": "2"})])
def test_a_saved_file_that_the_user_has_edited_is_kept(tmp_path, later):
    save_result(tmp_path, {"md": b"one"}, Change({"a.py": "1"}))
    (tmp_path / "files/a.py").write_text("edited")
    with pytest.raises(InputError, match=r"files/a\.py"):
        save_result(tmp_path, {"md": b"two"}, later)
    assert contents(tmp_path) == {"report.md": "one", "changes.patch": "patch", "files/a.py": "edited"}


def test_nothing_is_written_or_deleted_through_a_link(tmp_path):
    Change({"elsewhere/a.py": "mine"}).write_files(tmp_path)
    save_result(tmp_path / "out", {"md": b"one"}, Change({"src": tmp_path / "elsewhere"}))
    save_result(tmp_path / "out", {"md": b"two"}, Change({"src/a.py": "2"}))
    assert contents(tmp_path / "elsewhere") == {"a.py": "mine"}
    assert contents(tmp_path / "out/files") == {"src/a.py": "2"}


def test_the_same_result_is_saved_again_in_a_folder_without_a_manifest(tmp_path):
    Change({"report.md": "one", "files/mine": "mine"}).write_files(tmp_path)
    save_result(tmp_path, {"md": b"one"}, None)
    assert contents(tmp_path) == {"report.md": "one", "files/mine": "mine"}


def test_a_save_that_was_broken_off_is_completed_by_the_next(tmp_path, monkeypatch):
    rename = Path.rename
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(Path, "rename", lambda *paths: rename(*paths) and 1 / 0)
        save_result(tmp_path, {"md": b"one"}, Change({"a.py": "1"}))
    save_result(tmp_path, {"md": b"two"}, None)
    assert contents(tmp_path) == {"report.md": "two"}


def test_eval_keeps_a_gitignore_that_the_user_has_edited(tmp_path):
    results, terms = Results(tmp_path), RunLimits.model_construct()
    results.begin("cases", terms, [], [])
    (tmp_path / ".gitignore").write_text("mine")
    results.begin("cases", terms, [], [])
    assert (tmp_path / ".gitignore").read_text() == "mine"
