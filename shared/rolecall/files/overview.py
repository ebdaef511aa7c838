"""Lists files briefly enough to show them to a model."""

from collections import Counter
from collections.abc import Collection

from rolecall.text import counted

FILES_SHOWN = 60


def overview(names: Collection[str], limit: int = FILES_SHOWN, prefix: str = "") -> str:
    """Lists every file if there is room, and otherwise only the level below `prefix`."""
    if len(names) <= limit:
        return "\n".join(names)
    children = Counter("".join(name.removeprefix(prefix).partition("/")[:2]) for name in names)
    rows = [
        f"{prefix}{child} ({counted(count, 'file')})" if child.endswith("/") else prefix + child
        for child, count in children.items()
    ]
    more = [f"[{len(rows) - limit:,} more. Use search_files.]"] if len(rows) > limit else []
    return "\n".join(rows[:limit] + more)
