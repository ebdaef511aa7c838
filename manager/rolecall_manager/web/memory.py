"""Searching long-term memory, and forgetting."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from rolecall import Entry
from rolecall.client.notebook import Notebook
from rolecall_manager.web.site import SLOW, Here

routes = APIRouter(prefix="/v1/memory", tags=["memory"], dependencies=SLOW)


class ScoredEntry(Entry):
    score: float | None = None


@routes.get("", response_model=list[ScoredEntry])
def search(
    site: Here,
    q: Annotated[str | None, Query(description="Without it, the newest entries.")] = None,
    k: Annotated[int, Query(ge=1, le=1000)] = 5,
) -> list[dict[str, Any]]:
    """The best matches, however poor."""
    notebook = Notebook(site.desk.services)
    if q and q.strip():
        return [dict(hit.entry, score=hit.score) for hit in notebook.search(q, k)]
    return [dict(entry) for entry in notebook.entries(limit=k)]


@routes.delete("/{entry_id}")
def forget(entry_id: str, site: Here) -> list[Entry]:
    """Gives what was deleted, which includes any summary of the entry."""
    if gone := site.desk.services.memory().forget([entry_id]):
        return gone
    raise HTTPException(404, f"Memory has no entry {entry_id}.")
