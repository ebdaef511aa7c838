"""Tells one state of Rolecall's own code from another, so that `up` can notice an upgrade."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("rolecall", "rolecall_manager", "rolecall_workers")


@cache
def code_digest() -> str:
    digest = hashlib.sha256()
    for spec in filter(None, map(find_spec, _PACKAGES)):
        files = Path(spec.origin or "").parent.rglob("*")
        for file in sorted(str(file) for file in files if file.suffix in (".py", ".lua", ".jinja")):
            digest.update(Path(file).read_bytes())
    return digest.hexdigest()[:16]
