"""What a finished setup has left, and which other commits it is right for."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from rolecall.files.cache import Hold
from rolecall.files.repository import Blob
from rolecall.protocol.data import Data
from rolecall_workers.workspace.builds import Build
from rolecall_workers.workspace.folders import Folder
from rolecall_workers.workspace.manifests import is_manifest
from rolecall_workers.workspace.relocation import copy_relocated, copy_tree
from rolecall_workers.workspace.scanning import folders_of


class Inputs(Data):
    """What a setup depends on, besides its command and the manifests."""

    files: frozenset[str] = frozenset()
    """It read these, or its command names them."""
    all_names: bool = False
    """True if any file that is added or removed may matter, as to a script that cannot be run again."""

    def digest(self, listing: Mapping[str, Blob]) -> str:
        """Two commits with the same digest get the same from the setup.

        No file time shows that a tool has looked for a file in vain. So the names count too, in the
        folders where tools look: beside a manifest, above a file that was read, and where a package begins.
        """
        sought = {path.rpartition("/")[0] for path in listing if is_manifest(path)}
        sought |= folders_of(self.files)
        sought |= {"", *(f"{folder}/src".removeprefix("/") for folder in sought)}
        names = {path for path in listing if self.all_names or path.endswith("/__init__.py")}
        names |= {path for path in (*listing, *folders_of(listing)) if path.rpartition("/")[0] in sought}
        contents = [(path, str(listing.get(path))) for path in sorted(self.files)]
        return hashlib.sha256(json.dumps([contents, sorted(names)]).encode()).hexdigest()


def named_in(command: str, paths: Collection[str]) -> set[str]:
    return {word.removeprefix("./") for word in re.findall(r"[\w./@+-]+", command)}.intersection(paths)


class Installed(Data):
    in_work: frozenset[str] = frozenset()
    """What setup added to the project's folder."""
    naming_root: tuple[str, ...] = ()
    """Files and symlinks that hold the path that setup ran in."""
    build: Build = Build()
    lock_files: dict[str, str] = {}
    """The text of each lock file that setup updated, where it ran on changed manifests."""
    snapshot: str = ""
    """It ran on this snapshot."""
    inputs: Inputs = Inputs()
    digest: str = ""
    made: float = 0
    size: int = 0
    shared_size: int = 0


@dataclass(frozen=True)
class Setup:
    """A finished setup, which stays in the cache while this object exists.

    Its folder holds what was installed, without the project's own files. The large folders of dependencies
    lie apart, under `shared`, so that a sandbox can lay them under a task's folder in place of a copy.
    """

    hold: Hold
    installed: Installed

    @property
    def root(self) -> Path:
        return self.hold.entry / "r"

    @property
    def shared(self) -> Path:
        return self.hold.entry / "shared"

    @property
    def name(self) -> str:
        return f"{self.hold.entry.name}-{self.installed.made}"

    def copy_to(self, target: Folder) -> None:
        for part in (self.root, *[self.shared] * bool(self.installed.shared_size and not target.lower)):
            copy_tree(part, target.root)
        for name in self.installed.naming_root:
            self.copy_one(name, target)

    def copy_one(self, name: str, target: Folder) -> None:
        source = self.root / name if os.path.lexists(self.root / name) else self.shared / name
        copy_relocated(source, target.root / name, self.root, target.root)
