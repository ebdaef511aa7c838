"""Searching long-term memory, and forgetting."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from rolecall import Entry
from rolecall.errors import UnknownEntry
from rolecall_manager.web.state import SLOW, App

routes = APIRouter(prefix="/v1/memory", tags=["memory"], dependencies=SLOW)


class ScoredEntry(Entry):
    score: float | None = None


@routes.get("", response_model=list[ScoredEntry])
def search(
    app: App,
    q: Annotated[str | None, Query(description="Without it, the newest entries.")] = None,
    k: Annotated[int, Query(ge=1, le=1000)] = 5,
) -> list[dict[str, Any]]:
    """Gives the best matches, however poor."""
    if q and q.strip():
        return [dict(hit.entry, score=hit.score) for hit in app.client.memory.search(q, k)]
    return [dict(entry) for entry in app.client.memory.entries(limit=k)]


@routes.delete("/{entry_id}")
def forget(entry_id: str, app: App) -> list[Entry]:
    """Gives what was deleted, which includes any summary of the entry."""
    try:
        return app.client.memory.forget([entry_id])
    except UnknownEntry:
        raise HTTPException(404, f"Memory has no entry {entry_id}.") from None
