"""Liveness, readiness and metrics."""

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from memory_service.api.fields import View, routes
from memory_service.web.dependencies import UseCases

router = routes("Operations", "")


class Alive(View):
    status: str = "ok"


class Ready(Alive):
    degraded: list[str]
    """`index` while it is down. Writes are still taken."""


@router.get("/healthz")
async def liveness() -> Alive:
    return Alive()


@router.get("/readyz")
def readiness(services: UseCases) -> Ready:
    """503 while the database is down."""
    return Ready(degraded=services.health.check())


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(services: UseCases) -> PlainTextResponse:
    """In Prometheus's format. Any key may read it."""
    body = generate_latest() + generate_latest(services.health)
    return PlainTextResponse(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)
