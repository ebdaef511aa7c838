"""Does slow imports and compilation when a process starts, so that its first tasks need not wait."""

from importlib import import_module

from rolecall.prompts import compile_templates
from rolecall.protocol.data import Data
from rolecall.text import decode

_NEEDED_SOON = ("rolecall.memory", "rolecall.models.providers")


def warm_up(*modules: str) -> None:
    """Imports the modules, compiles their packages' prompts, and builds every record's schema."""
    for module in (*_NEEDED_SOON, *modules):
        import_module(module)
    for package in {"rolecall", *(module.partition(".")[0] for module in modules)}:
        compile_templates(package)
    decode(b"warm")  # chardet loads 25 MB of tables on its first call, which forked processes then share
    records = Data.__subclasses__()
    for record in records:
        records += record.__subclasses__()
        record.model_rebuild()
