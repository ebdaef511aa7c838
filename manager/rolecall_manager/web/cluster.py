"""The cluster: its queues, its workers and its figures."""

from fastapi import APIRouter, HTTPException, Response

from rolecall import ClusterMeasures, InputError, Queues, Unreachable
from rolecall_manager.web.bodies import ScaleRequest
from rolecall_manager.web.metrics import CONTENT_TYPE, exposition
from rolecall_manager.web.state import SLOW, App

routes = APIRouter(tags=["cluster"])


@routes.get("/v1/queues")
def queues(app: App) -> Queues:
    return app.client.queues()


@routes.put("/v1/workers/{role}", dependencies=SLOW)
def scale(role: str, body: ScaleRequest, app: App) -> Queues:
    """Sets how many worker processes a role of the embedded cluster has."""
    if not app.client.cluster.is_embedded:
        raise HTTPException(409, "This cluster is not the embedded one. Scale it where its workers run.")
    if role not in (roles := app.client.settings.cards()):
        raise InputError(f"There is no role {role!r}. There are {', '.join(roles)}.")
    app.client.cluster.supervisor.start_team(counts={role: body.count}, intent="scale")
    return queues(app)


@routes.get("/v1/measures")
def measures(app: App) -> ClusterMeasures:
    """Says how the roles have worked and how jobs have ended, since the cluster began."""
    return app.client.measures()


@routes.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(app: App) -> Response:
    """Gives the cluster's figures in Prometheus's format."""
    return Response(exposition(app.client), media_type=CONTENT_TYPE)


def health(app: App) -> dict[str, str]:
    """Says whether Redis answers. It needs no token, so it says no more than that."""
    try:
        app.client.cluster.now()
    except (Unreachable, InputError):
        raise Unreachable("Redis cannot be used just now.") from None
    return {"status": "ok"}
