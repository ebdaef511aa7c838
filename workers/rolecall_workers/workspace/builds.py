"""Tells what setup built from what it installed, so that a change is never tested on an old build."""

import math
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from rolecall.files.snapshots import GENERATED_NAMES
from rolecall.protocol.data import Data
from rolecall_workers.workspace.folders import Folder
from rolecall_workers.workspace.manifests import is_manifest
from rolecall_workers.workspace.scanning import CACHE_MARKERS

_STEP = r"""(^|&&|[;\n])\s*(?:%s)(?![\w-])(?:[^&;|\n'"`()<]|'[^']*'|"[^"]*")*(?=$|&&|[;\n])"""
_DOWNLOAD = re.compile(_STEP % "curl|wget|git clone")
_INSTALL = re.compile(
    _STEP % r"(?:npm|pnpm|yarn|bun) (?:ci|install|i)|(?:\S*python[\d.]* -m |uv |\S*/)?pip3? install"
    r"|uv (?:sync|venv)|python[\d.]* -m venv|(?:poetry|pdm|bundle|composer) install"
    r"|go mod download|cargo fetch"
    r"|(?:\./)?(?:mvnw?|gradlew?)(?![^&;\n]*\b(?:install|package|verify|jar|assemble|build|publish))"
)
_NOTHING_LEFT = re.compile(r"(\s|;|&&|true\b|cd [\w./-]+)*")
_NOT_BUILT = re.compile(r".*\.(egg-info|pyc|log)|_version\.py|vendor|\.(yarn|pnp\..*|eggs|gradle|bundle)")
_DEPENDENCIES = frozenset({"node_modules", "site-packages", "vendor"})
_BUILD_CACHES = frozenset({".cache", ".npm", ".tmp", ".vite", "__pycache__"})
_JVM_OUTPUTS = {"pom.xml": "target", "build.gradle": "build", "build.gradle.kts": "build"}


class Build(Data):
    """What setup made of the project's own files."""

    products: tuple[str, ...] = ()
    """The files and folders that it built, relative to the root of its folder."""
    command: str | None = None
    """This builds them again without network, if anything does."""
    inputs: frozenset[str] = frozenset()
    """Where nothing does, these are the project's files that setup read."""
    rewrites_files: bool = False
    """True if it writes over files of the project, as with a build that is committed."""


def without_downloads(setup: str) -> str:
    return _DOWNLOAD.sub(r"\1 true ", setup).strip()


def without_installs(setup: str) -> str | None:
    """Returns the steps that do more than fetch and install, or None if there are none."""
    rest = _INSTALL.sub(r"\1 true ", without_downloads(setup)).strip()
    return None if _NOTHING_LEFT.fullmatch(rest) else rest


def jvm_outputs(paths: Iterable[str]) -> set[str]:
    """Returns the folders that Maven and Gradle fill again whenever they run the tests."""
    places = (path.rpartition("/") for path in paths)
    return {folder + slash + _JVM_OUTPUTS[name] for folder, slash, name in places if name in _JVM_OUTPUTS}


def products_of(folder: Folder, added: Iterable[str]) -> Iterator[str]:
    """Picks the builds out of what setup added to the project, and adds those that it installed as copies."""
    for path in (folder.work / name for name in added):
        is_cache = any(os.path.lexists(path / marker) for marker in CACHE_MARKERS)
        is_dependency = path.name in GENERATED_NAMES or _NOT_BUILT.fullmatch(path.name)
        if not (is_cache or is_dependency or is_manifest(path.name)):
            yield str(path.relative_to(folder.root))
    for record in installed_copies(folder):
        tops = {line.partition(",")[0].partition("/")[0] for line in _text(record / "RECORD").splitlines()}
        for top in sorted(tops - {"", ".", "..", "__pycache__"}):
            yield str((record.parent / top).relative_to(folder.root))


def installed_copies(folder: Folder, ending: str = "") -> list[Path]:
    """pip and uv record where each package came from, and whether it is editable."""
    places = (folder.venv, folder.work / ".venv")
    records = (path for venv in places for path in venv.glob("lib/*/site-packages/*.dist-info"))
    origins = {record: _text(record / "direct_url.json") for record in records}
    source = f"{folder.work}{ending}" if ending else str(folder.checkout)
    return [record for record, text in origins.items() if source in text and '"editable"' not in text]


def last_installed(folder: Folder) -> int:
    """Returns when a dependency's file was last written. Whatever was read before may have gone into it."""
    latest = 0
    for parent, folders, names in os.walk(folder.root):
        folders[:] = set(folders) - _BUILD_CACHES
        parts = Path(parent).relative_to(folder.root).parts
        if parts[:1] == ("home",) or not _DEPENDENCIES.isdisjoint(parts):
            latest = max([latest, *(os.lstat(f"{parent}/{name}").st_ctime_ns for name in names)])
    return latest


def is_reproduced(product: str, original: Folder, again: Folder) -> bool:
    """Says whether each file of a product is there after a second build."""
    top = original.root / product
    inner = () if top.is_symlink() else (Path(at, name) for at, _, names in os.walk(top) for name in names)
    wanted = (path for path in (top, *inner) if not _NOT_BUILT.fullmatch(path.name))
    return all(os.path.lexists(again.root / path.relative_to(original.root)) for path in wanted)


class FileUse:
    """This finds out, by their times, which of the project's files a command reads and writes."""

    def __init__(self, work: Path, paths: Collection[str]) -> None:
        self._files = {path: work / path for path in paths if not (work / path).is_symlink()}
        self._written = {path: file.stat().st_mtime_ns for path, file in self._files.items()}
        self.tells_reads = _keeps_access_times(work.parent)
        for path, file in self._files.items():
            os.utime(file, ns=(0, self._written[path]))

    def read(self, until: float = math.inf) -> frozenset[str]:
        """Returns the files first read by that time. Where the file system does not tell, that is all."""
        times = ((path, facts.st_atime_ns) for path, facts in self._now() if self.tells_reads)
        return frozenset(self._files.keys() - {path for path, at in times if not 0 < at <= until})

    def written(self) -> list[str]:
        return [path for path, facts in self._now() if facts.st_mtime_ns != self._written[path]]

    def _now(self) -> Iterator[tuple[str, os.stat_result]]:
        return ((path, file.lstat()) for path, file in self._files.items() if os.path.lexists(file))


def _keeps_access_times(folder: Path) -> bool:
    probe = folder / ".rolecall-probe"
    probe.write_bytes(b".")
    os.utime(probe, (0, probe.stat().st_mtime))
    keeps = bool(probe.read_bytes() and probe.stat().st_atime_ns)
    probe.unlink()
    return keeps


def _text(file: Path) -> str:
    is_plain = os.path.realpath(file) == str(file) and file.is_file()
    return file.read_text("utf-8", errors="replace") if is_plain else ""
