"""Labels, notices and formatting filters for the templates."""

import json
import shlex
from collections.abc import Callable, Mapping
from datetime import datetime, tzinfo
from urllib.parse import quote

from memory_service.console.signal_labels import describe
from memory_service.domain.times import to_iso

KINDS = {
    "message": "Message",
    "semantic": "Fact",
    "episodic": "Event",
    "procedural": "Standing rule",
}

ORIGINS = {
    "api": "The API or the console",
    "chat": "A chat route",
    "import": "An import",
    "tool": "A model's tool call",
    "reviewer": "The reviewer",
}

TASKS = {
    "keywords": "Index words",
    "embed": "Index meaning",
    "remove": "Remove from the index",
    "scrub": "Scrub erased text",
    "summarize": "Summarise a session",
    "review": "Review new turns",
}

DEGRADED = {
    "embedder": "The embedding model was unavailable, so only keywords were matched.",
    "reranker": "The reranker did not answer in time, so this is the fast ranking.",
    "recall": "Nothing could be recalled: there was no room, or the index is unavailable.",
    "rules": "Not all of the standing rules fit.",
    "profile": "Not all of the profile fits.",
    "scratchpad": "Not all of the scratchpad fits.",
    "goal": "The latest request was shortened.",
    "tool_results": "Tool results were shortened.",
    "summary": "Some dropped turns are not covered by a summary.",
    "summary_no_llm": "None will be written until MEMORY_LLM_MODEL names an LLM.",
    "summary_pending": "A summary has been queued.",
    "summary_failing": "Summarising is failing; see the queue.",
    "reviewer_failing": "The reviewer is failing, so its notes may be stale; see the queue.",
}

SILENCES = {
    "small_talk": "This reads as small talk, which needs no memory.",
    "general_question": "This reads as a general question, which a model can answer by itself.",
    "nothing_relevant": "No memory is likely enough to help with this message.",
}

PARTS = {"text": "Text", "tool_call": "Call", "tool_result": "Result"}

_DONE = {
    "added": "Added. It can be recalled as soon as it is indexed.",
    "saved": "Saved.",
    "deleted": "Deleted.",
    "erased": "Erased.",
    "gone": "It is already gone.",
    "withdrawn": "Withdrawn. Its turn is kept.",
    "retried": "The failed jobs are back in the queue.",
}


def notice(query: Mapping[str, str]) -> str | None:
    """Return the confirmation that a redirect's `done` parameter names.

    The parameter only picks one of our messages, so a link cannot put its own words on a page.
    """
    said = _DONE.get(query.get("done", ""))
    if said and "redacted" in query:
        return f"{said} Secrets or personal details in it were redacted."
    return said


def _number(value: float) -> str:
    return f"{value:,.10g}"


def _counted(value: float, one: str, many: str = "") -> str:
    return f"{_number(value)} {one if value == 1 else many or one + 's'}"


def _date_and_time(moment: datetime, zone: tzinfo) -> str:
    at = moment.astimezone(zone)
    return f"{at.day} {at:%b %Y, %H:%M}"


FILTERS: dict[str, Callable[..., object]] = {
    "number": _number,
    "counted": _counted,
    "moment": _date_and_time,
    "iso": to_iso,
    "signal": describe,
    "shell": shlex.quote,
    "segment": lambda name: quote(name, safe=""),
    "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
}
