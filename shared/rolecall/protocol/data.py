"""The base class of every record, and readable messages for pydantic's errors."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

MAX_PROBLEMS_SHOWN = 5


class Data(BaseModel):
    """An immutable record that refuses unknown fields."""

    # Validators are built on first use, so that a command pays only for the records it touches.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """Returns a copy with these fields changed."""
        return self.model_copy(update=changes)

    def encode(self) -> str:
        return self.model_dump_json(exclude_none=True)


def reason_in(detail: Mapping[str, Any]) -> str:
    """Returns what one of pydantic's errors says is wrong."""
    reasons = {"extra_forbidden": "unknown field", "missing": "is missing"}
    return reasons.get(detail["type"]) or str(detail["msg"]).removeprefix("Value error, ")


def problems(error: ValidationError) -> str:
    """Returns one line that names each wrong field. Values are left out, since one may be a secret."""
    found = []
    for detail in error.errors()[:MAX_PROBLEMS_SHOWN]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in detail["loc"])
        reason = reason_in(detail)
        found.append(f"{place.lstrip('.')}: {reason}" if place else reason)
    unshown = error.error_count() - len(found)
    return "; ".join(found) + (f"; and {unshown} more" if unshown else "")
