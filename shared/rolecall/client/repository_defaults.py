"""Fills in the options that the user's settings give to a repository."""

from typing import Any

from rolecall.config import Settings
from rolecall.files.snapshots import origin_of
from rolecall.files.usual_setup import AUTO
from rolecall.forges import split_issue_url


def with_defaults(options: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """An option that the job names outranks the settings."""
    if "repo" not in options and "issue" not in options:
        return options
    wanted = _name(str(options.get("repo") or split_issue_url(options["issue"])[0]))
    defaults: dict[str, Any] = {"setup": AUTO} if settings.auto_setup else {}
    for place, table in settings.repositories.items():
        if _name(place) == wanted:
            defaults |= table.model_dump(exclude_none=True)
    if "setup" in options:  # the variables were meant for another command
        defaults.pop("setup_env", None)
    return defaults | options


def _name(place: str) -> str:
    return origin_of(place).rstrip("/").removesuffix(".git")
