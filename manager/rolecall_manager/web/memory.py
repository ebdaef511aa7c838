"""Searching, adding to and exporting long-term memory, and forgetting."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field

from rolecall import Entry
from rolecall.client.options import Name, Text
from rolecall.errors import UnknownEntry
from rolecall_manager.web.bodies import Body
from rolecall_manager.web.state import SLOW, App

routes = APIRouter(prefix="/v1/memory", tags=["memory"], dependencies=SLOW)


class ScoredEntry(Entry):
    score: float | None = None


class NewEntry(Body):
    text: Text
    kind: Literal["note", "preference", "fact"] | None = None
    tags: dict[Name, Name] | None = None
    user: Name | None = None
    repo: Name | None = Field(
        default=None, description="The project that it holds for. Nothing is read there."
    )
    supersedes: Name | None = Field(default=None, description="The id of the entry that it corrects.")


@routes.get("", response_model=list[ScoredEntry])
def search(
    app: App,
    q: Annotated[str | None, Query(description="Without it, the newest entries.")] = None,
    k: Annotated[int, Query(ge=1, le=1000)] = 5,
    user: Annotated[str | None, Query(description="Leaves out other users' entries.")] = None,
    repo: Annotated[str | None, Query(max_length=4096, description="Leaves out other projects'.")] = None,
) -> list[dict[str, Any]]:
    """Gives the best matches, however poor."""
    if q and q.strip():
        return [
            dict(hit.entry, score=hit.score) for hit in app.client.memory.search(q, k, user=user, repo=repo)
        ]
    return [dict(entry) for entry in app.client.memory.entries(limit=k, user=user, repo=repo)]


@routes.post("", status_code=201)
def add(body: NewEntry, app: App) -> list[Entry]:
    """Keeps the text word for word. A long note becomes several entries."""
    try:
        return app.client.memory.add(**Body.given(body))
    except UnknownEntry as error:
        raise HTTPException(404, f"supersedes: {error}") from None


@routes.get("/export", response_class=Response, responses={200: {"content": {"application/jsonl": {}}}})
def export(app: App, user: str | None = None) -> Response:
    """Gives all of memory, or one user's own, as `rolecall memory import` reads it."""
    lines = (f"{line}\n" for line in app.client.memory.export(user=user))
    return Response("".join(lines), media_type="application/jsonl")


@routes.delete("")
def forget_user(user: str, app: App) -> list[Entry]:
    """Deletes all of one user's entries, and gives them."""
    return app.client.memory.forget(user=user)


@routes.delete("/{entry_id}")
def forget(entry_id: str, app: App) -> list[Entry]:
    """Gives what was deleted, which includes any summary of the entry."""
    try:
        return app.client.memory.forget([entry_id])
    except UnknownEntry:
        raise HTTPException(404, f"Memory has no entry {entry_id}.") from None
