"""The application: its routes, and what stands before them."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from rolecall.errors import Unreachable
from rolecall_manager.web import cluster, control, dashboard, failures, forges, jobs, landing, memory, streams
from rolecall_manager.web.access import Access, Guard, bearer_of
from rolecall_manager.web.body_limits import JsonBodies
from rolecall_manager.web.state import AppState

STATIC = Path(__file__).with_name("static")


def app_for(state: AppState, access: Access) -> ASGIApp:
    app = FastAPI(
        title="Rolecall",
        version=version("rolecall"),
        docs_url=None,  # both viewers load their scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        default_response_class=failures.PrintableJson,
        responses=failures.DOCUMENTED,
        exception_handlers=failures.HANDLERS,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.shared = state
    # This only describes the token in the schema. The guard is what asks for it.
    guarded = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))])
    for part in (jobs, streams, control, landing, forges, cluster, memory, dashboard):
        guarded.include_router(part.routes)
    app.include_router(guarded)
    app.get("/healthz", tags=["cluster"])(cluster.health)
    app.head("/healthz", include_in_schema=False)(cluster.health)
    app.mount("/static", StaticFiles(directory=STATIC))
    page = (STATIC / "index.html").read_text("utf-8")

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def front_page(request: Request, token: str = "") -> HTMLResponse:
        """Without a token it is the same empty page, which uses the one it has kept or asks for one."""
        with suppress(Unreachable):
            if await access.identify(token or bearer_of(request), state.client):
                return HTMLResponse(page)
        return HTMLResponse(page, 401, {"www-authenticate": "Bearer"})

    return Guard(JsonBodies(app), access, state.client)
