"""The cluster: its queues, its workers and its figures."""

from fastapi import APIRouter, HTTPException, Response

from rolecall import ClusterMeasures, InputError, Queues, Unreachable
from rolecall.client.measures import of_cluster
from rolecall_manager.web.metrics import CONTENT_TYPE, exposition
from rolecall_manager.web.orders import Workers
from rolecall_manager.web.site import SLOW, Here

routes = APIRouter(tags=["cluster"])


@routes.get("/v1/queues")
def queues(site: Here) -> Queues:
    return site.store.queues.overview(site.desk.settings.cards())


@routes.put("/v1/workers/{role}", dependencies=SLOW)
def scale(role: str, order: Workers, site: Here) -> Queues:
    """Sets how many worker processes a role of the embedded cluster has."""
    if not site.is_embedded:
        raise HTTPException(409, "This cluster is not the embedded one. Scale it where its workers run.")
    if role not in (roles := site.desk.settings.cards()):
        raise InputError(f"There is no role {role!r}. There are {', '.join(roles)}.")
    site.desk.services.supervisor.start_team(counts={role: order.count}, intent="scale")
    return queues(site)


@routes.get("/v1/measures")
def measures(site: Here) -> ClusterMeasures:
    """How the roles have worked and how jobs have ended, since the cluster began."""
    return of_cluster(site.store, site.desk.settings.cards())


@routes.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(site: Here) -> Response:
    """For Prometheus."""
    return Response(exposition(site.desk.services), media_type=CONTENT_TYPE)


def health(site: Here) -> dict[str, str]:
    """Whether Redis answers. It needs no token, so it says no more than that."""
    try:
        site.store.connection.now()
    except (Unreachable, InputError):
        raise Unreachable("Redis cannot be used just now.") from None
    return {"status": "ok"}
