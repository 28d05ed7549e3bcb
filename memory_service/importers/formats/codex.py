"""A transcript of Codex: items of OpenAI's Responses API, among events that repeat them."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from memory_service.importers.records import (
    BadRecordError,
    FileRecord,
    Json,
    object_in,
    objects_in,
)
from memory_service.importers.transcripts import BY_A_SUBAGENT, BY_THE_HOST, TranscriptReader

_EVENTS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# Codex speaks in the user's role inside a tag, such as <environment_context> or <turn_aborted>.
_HOST_TEXT = re.compile(
    r"<([a-z]++(?:_[a-z]++)++|skill|INSTRUCTIONS)\b[^<>]*+>.*</\1>|</?image\b[^<>]*+>"
    r"|# AGENTS\.md instructions\b.*",
    re.DOTALL,
)
# An editor puts its open files and selection before this line.
_REQUEST = re.compile(r"^## My request(?: for Codex)?:\s*", re.MULTILINE)


class Codex(TranscriptReader):
    name = "a Codex transcript"
    agent = "codex"

    _about: Json | None = None

    @classmethod
    def recognises(cls, record: Json) -> bool:
        return record.get("type") in _EVENTS and isinstance(record.get("payload"), dict)

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        kind = record.get("type")
        payload = object_in(record, "payload") if kind in _EVENTS else {}
        # A fork starts with a copy of its parent's transcript, including the parent's first line.
        if kind == "session_meta" and not (self._about or {}).get("forked_from_id"):
            self._about = payload
        about = self._about or {}
        session = self.session_named(about.get("id") or PurePosixPath(self.source.name).stem)
        if kind == "event_msg" and payload.get("type") == "thread_name_updated":
            self.titles[session] = payload.get("thread_name")
        elif kind == "response_item" and _is_said(payload):
            time = record.get("timestamp")
            turn_id = self.id_by_time(session, time, payload["type"], payload.get("role"))
            if isinstance(about.get("source"), dict) and "subagent" in about["source"]:
                raise BadRecordError(BY_A_SUBAGENT, routine=True)
            yield self.turn(where, session, turn_id, _body(payload), time)


def _is_said(item: Json) -> bool:
    kind = str(item.get("type"))
    return kind == "message" or kind.endswith(("_call", "_output"))


def _body(item: Json) -> Json:
    if item["type"] != "message":
        return item | {"metadata": None}
    if item.get("role") == "assistant":
        return {"role": "assistant", "content": item.get("content")}
    content = item.get("content")
    blocks = [{"text": content}] if isinstance(content, str) else objects_in(item, "content")
    typed = list(filter(None, map(_typed, blocks)))
    if item.get("role") != "user" or not typed:
        raise BadRecordError(BY_THE_HOST, routine=True)
    return {"role": "user", "content": typed}


def _typed(block: Json) -> Json | str:
    """Keep of a block what the user typed."""
    if not isinstance(text := block.get("text"), str):
        return block
    if _HOST_TEXT.fullmatch(text.strip()):
        return ""
    return _REQUEST.split(text, maxsplit=1)[-1] if text.lstrip().startswith("# ") else text
