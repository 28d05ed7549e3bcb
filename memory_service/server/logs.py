"""Structured logs on standard error, for this service and for the libraries under it."""

import logging
import sys
import traceback
from contextlib import suppress
from typing import Literal

import structlog
from structlog.typing import EventDict, Processor

from memory_service.domain.errors import MemoryServiceError


class _BestEffortLogger(structlog.WriteLogger):
    """A logger that drops a line that it cannot write, as on a full disk or a closed pipe."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    info = warning = error = exception = critical = msg


def configure_logs(style: Literal["text", "json"]) -> None:
    """Send our logs and the libraries' warnings to standard error, in one style."""
    render: Processor = structlog.processors.JSONRenderer()
    if style == "text":
        render = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), sort_keys=False)
    annotate: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _trace_without_message,
    ]
    writer = _BestEffortLogger(sys.stderr)
    structlog.configure(
        processors=[*annotate, render],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: writer,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=annotate))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def _trace_without_message(_logger: object, _method: str, event: EventDict) -> EventDict:
    """Log a foreign exception's type and traceback, but not its message.

    The message may quote stored text.
    """
    info = event.pop("exc_info", None)
    error = info[1] if isinstance(info, tuple) else sys.exception() if info is True else info
    if isinstance(error, MemoryServiceError):
        event["cause"] = error.detail
    elif isinstance(error, BaseException):
        frames = "".join(traceback.format_tb(error.__traceback__))
        event["exception"] = frames + type(error).__qualname__
    return event
