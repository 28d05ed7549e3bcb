"""The Prometheus metrics. Labels are fixed words: never a space, a query or stored text."""

from prometheus_client import Counter, Histogram, start_http_server

from memory_service.domain.errors import SetupError

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

REQUEST_SECONDS = Histogram(
    "memory_request_seconds", "Time to answer a request.", ["route", "status"], buckets=_SECONDS
)
STAGE_SECONDS = Histogram(
    "memory_stage_seconds", "Time in one stage of a recall or a job.", ["stage"], buckets=_SECONDS
)
JOB_FAILURES = Counter("memory_job_failures", "Attempts at a job that failed.", ["task"])
DEGRADED = Counter("memory_degraded", "Answers given without some part.", ["part"])
LLM_TOKENS = Counter("memory_llm_tokens", "Tokens exchanged with the LLM.", ["use", "direction"])


def expose(host: str, port: int) -> None:
    """Serve the metrics from a thread, for a process that has no API to serve them."""
    try:
        start_http_server(port, host)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host} port {port} ({error.strerror}). "
            "Choose another with --metrics-port."
        ) from None
