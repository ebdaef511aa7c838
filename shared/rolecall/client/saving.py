"""Saves a job's result in a folder that may also hold the user's own files.

A manifest lists each saved file with its hash. The next save touches a file only if it still matches.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rolecall.errors import InputError
from rolecall.files.patches import Patch
from rolecall.text import one_line

MANIFEST = ".rolecall-manifest.json"


def save_result(folder: Path, reports: Mapping[str, bytes], patch: Patch | None) -> None:
    """Replaces an earlier result. Changes nothing if a file of the user's is in the way."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.absolute(), prefix=".rolecall-") as scratch:
        draft = Path(scratch)
        for format, content in reports.items():
            (draft / f"report.{format}").write_bytes(content)
        if patch:
            (draft / "changes.patch").write_bytes(patch.text())
            patch.write_files(draft / "files")
        new = {(name, _hash(draft / name)) for name in _files_in(draft)}
        ours = new | _read_manifest(folder)
        names, new_names = {Path(name) for name, _ in ours}, {Path(name) for name, _ in new}
        names.update(parent for name in new_names for parent in name.parents)
        in_the_way = [
            name
            for name in _files_in(folder)
            if Path(name) in names or new_names.intersection(Path(name).parents)
        ]
        if users := [name for name in in_the_way if (name, _hash(folder / name)) not in ours]:
            raise InputError(
                f"Nothing was saved, since it would replace files in {folder} that you made or changed:"
                f" {one_line(', '.join(sorted(users)), 300)}. Move them, or name another folder."
            )
        _write_manifest(ours, draft, folder)  # first, so that a save that is broken off can be repeated
        for name in in_the_way:
            (folder / name).unlink()
            with suppress(OSError):  # it stops at the first folder that is not empty
                os.removedirs((folder / name).parent)
        for name, _ in new:
            if os.path.lexists(folder / name):  # as where the file system ignores case
                raise FileExistsError(f"{name} is in the way. Move it, or name another folder.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).rename(folder / name)
        _write_manifest(new, draft, folder)


def _files_in(folder: Path) -> Iterator[str]:
    """Lists the files in the places that a result takes up. It follows no link."""
    paths = [folder / name for name in ("report.md", "report.html", "report.docx", "changes.patch", "files")]
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            paths.extend(path.iterdir())
        elif os.path.lexists(path):
            yield str(path.relative_to(folder))


def _hash(path: Path) -> str:
    if path.is_symlink():
        return f"link to {path.readlink()}"
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _read_manifest(folder: Path) -> set[tuple[str, str]]:
    path = folder / MANIFEST
    try:
        return {(str(name), str(hashed)) for name, hashed in json.loads(path.read_bytes())}
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged. Delete it, or name another folder.") from None


def _write_manifest(files: set[tuple[str, str]], draft: Path, folder: Path) -> None:
    (draft / MANIFEST).write_text(json.dumps(sorted(files)))
    (draft / MANIFEST).replace(folder / MANIFEST)
