"""Routes for liveness, readiness and metrics."""

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from memory_service.api.fields import View, make_router
from memory_service.web.dependencies import UseCases

router = make_router("Operations", "")


class Alive(View):
    status: str = "ok"


class Ready(Alive):
    degraded: list[str]
    """`index` while it is down. Writes are still taken."""


@router.get("/healthz")
async def liveness() -> Alive:
    """Answer as long as the process runs."""
    return Alive()


@router.get("/readyz")
def readiness(services: UseCases) -> Ready:
    """Say whether the service can take requests. It answers 503 while the database is down."""
    return Ready(degraded=services.health.check())


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(services: UseCases) -> PlainTextResponse:
    """Give the metrics in Prometheus's format. Any key may read them."""
    body = generate_latest() + generate_latest(services.health)
    return PlainTextResponse(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)
