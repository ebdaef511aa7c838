"""Doing at a process's start what its first tasks would otherwise wait for, each of them at once."""

from collections.abc import Iterator
from importlib import import_module

from rolecall.prompts import compile_templates
from rolecall.protocol.data import Data

_NEEDED_SOON = ("rolecall.memory", "rolecall.models.providers")


def warm_up(*modules: str) -> None:
    """Imports those modules too, and compiles their packages' prompts."""
    for module in (*_NEEDED_SOON, *modules):
        import_module(module)
    for package in {"rolecall", *(module.partition(".")[0] for module in modules)}:
        compile_templates(package)
    for record in _kinds_of(Data):
        record.model_rebuild()


def _kinds_of(base: type[Data]) -> Iterator[type[Data]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _kinds_of(kind)
