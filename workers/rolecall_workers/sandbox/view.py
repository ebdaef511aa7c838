"""Describes the part of the file system that a command can read, with every link resolved."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

_MAX_LINKS = 40  # the kernel has the same limit


@dataclass(frozen=True)
class View:
    """`hidden` wins over `readable`. `links` lie outside what is readable, and lead into it."""

    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    links: Mapping[Path, Path]

    @classmethod
    def of(cls, wanted: Iterable[Path], hidden: Iterable[Path]) -> "View":
        hidden = _outermost(follow(path)[0] for path in hidden)
        found, links = [], {}
        for real, passed in map(follow, dict.fromkeys(wanted)):
            if os.access(real, os.F_OK) and not within(real, hidden):
                found.append(real)
                links.update(passed)
        readable = _outermost(found)
        return cls(readable, hidden, {link: to for link, to in links.items() if not within(link, readable)})

    def holes(self) -> list[Path]:
        """Returns the hidden paths that lie inside readable ones."""
        return [path for path in self.hidden if within(path, self.readable)]

    def around_holes(self) -> list[Path]:
        """Returns readable paths that leave out the holes, for a back end that can only allow."""
        holes = self.holes()
        return [part for path in self.readable for part in _around(path, holes)]


def within(path: Path, folders: Iterable[Path]) -> bool:
    parts = path.parts
    return any(parts[: len(folder.parts)] == folder.parts for folder in folders)


def follow(path: Path) -> tuple[Path, dict[Path, Path]]:
    """Returns the real path, and each link on the way there."""
    real, links = Path("/"), dict[Path, Path]()
    ahead, followed = list(path.absolute().parts), 0
    while ahead:
        name = ahead.pop(0)
        step = real.parent if name == ".." else real / name
        if os.access(real, os.X_OK) and step.is_symlink() and followed < _MAX_LINKS:
            links[step] = step.readlink()
            ahead[:0] = links[step].parts
            followed += 1
        else:
            real = step
    return real, links


def _outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not within(path, kept[-1:]):
            kept.append(path)
    return tuple(kept)


def _around(path: Path, holes: list[Path]) -> Iterator[Path]:
    if not any(within(hole, [path]) for hole in holes):
        yield path
    elif path not in holes and os.access(path, os.R_OK | os.X_OK) and path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.is_symlink():
                yield from _around(child, holes)
