"""Names an object as `module:path`, so that a worker can import it. Nothing is pickled."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from rolecall.authoring.role import Role
from rolecall.errors import InputError

SCRIPT = "rolecall_script"
"""A worker imports the user's script under this name, so that its `__main__` block does not run."""

_being_imported: list[str] = []


class Referrer:
    """Finds references, and notes the file of each module that they name."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}

    def reference_to(self, wanted: object, role: Role, field: str) -> str | None:
        """`field` is where the role holds the object, such as "tools.0"."""
        for module, path in _places_of(wanted, role, field):
            with suppress(AttributeError):
                if (file := module.__file__) and Path(file).is_file() and _at(module, path) == wanted:
                    name = module.__spec__.name if module.__spec__ else module.__name__
                    name = SCRIPT if name == "__main__" else name
                    self.files[name] = str(Path(file).absolute())
                    return f"{name}:{path}"
        return None


def resolve(reference: str) -> Any:
    name, _, path = reference.partition(":")
    _being_imported.append(name)
    try:
        return _at(import_module(name), path)
    finally:
        _being_imported.pop()


def check_not_importing() -> None:
    if _being_imported:
        raise InputError(
            "The module submits a job while it is imported, and each worker imports it."
            ' Put that code behind `if __name__ == "__main__":`.'
        )


class FileFinder:
    """Imports the modules that are on no import path, such as a script or a test."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in self._files:
            return spec_from_file_location(name, self._files[name])
        is_parent = any(each.startswith(f"{name}.") for each in self._files)
        return ModuleSpec(name, None, is_package=True) if is_parent else None


def _places_of(wanted: object, role: Role, field: str) -> Iterator[tuple[ModuleType, str]]:
    """A function has a name of its own. A partial or a method is found through what holds it."""
    if (own := sys.modules.get(getattr(wanted, "__module__", ""))) and hasattr(wanted, "__qualname__"):
        yield own, wanted.__qualname__
    if home := sys.modules.get(role._module):
        for name, value in list(vars(home).items()):
            if value is wanted or value is role:
                yield home, name if value is wanted else f"{name}.{field}"


def _at(module: ModuleType, path: str) -> Any:
    def step(holder: Any, name: str) -> Any:
        return holder[int(name)] if name.isdecimal() else getattr(holder, name)

    return reduce(step, filter(None, path.split(".")), module)
