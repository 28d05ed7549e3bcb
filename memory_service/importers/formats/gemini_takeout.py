"""Gemini's part of Google Takeout's My Activity: one prompt and its answer a record, newest first.

A record may link to its conversation. Those that do not are put in one session for each day.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from memory_service.domain.times import from_iso, to_iso
from memory_service.importers.conversations import content_of, draft_of, file_mention
from memory_service.importers.html_text import markdown_of
from memory_service.importers.readers import JsonReader, Options, Spool
from memory_service.importers.records import (
    BadRecordError,
    FileRecord,
    Json,
    NewMemory,
    digest,
    expect_list,
    in_form,
    objects_in,
)
from memory_service.importers.sources import Source
from memory_service.importers.times import read_time

_PRODUCT = re.compile(r"gemini|\bbard\b", re.IGNORECASE)
# A title is the prompt after a verb in the account's language. An unknown verb is left in.
_PROMPTED = re.compile(
    r"(?:Prompted|Asked|Said|Answered|Branched)\s"
    r"|(?:Eingegebener Prompt|送信したメッセー(?:ジ|シ\u3099)):\s?"
)
_OTHER_ACTIVITY = re.compile(r"(?:Created|Used|Gave|Added|Cleared|Deleted|Shared|Visited)\s")
_LINK = re.compile(r"gemini\.google\.com/app/([\w-]{1,100})", re.ASCII)


class GeminiTakeout(JsonReader):
    name = "Gemini activity from Google Takeout"

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self._spool = Spool()

    @classmethod
    def recognises(cls, record: Json) -> bool:
        return {"header", "title", "time"} <= record.keys()

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        if not _PRODUCT.search(f"{record['header']} {record.get('products')}"):
            raise BadRecordError("activity in another Google product", routine=True)
        if (time := read_time(record["time"], self.options.order)) is None:
            raise BadRecordError("it has no time")
        prompt, answer = _prompt(record), _answer(record, self.source.name)
        link = _LINK.search(f"{record.get('titleUrl')} {record.get('details')}")
        session = f"gemini-{link[1] if link else to_iso(time)[:10]}"
        said = {"session": session, "time": to_iso(time), "user": prompt, "assistant": answer}
        self._spool.add(where, said, rank=f"{time.timestamp():020.6f}")
        return iter(())

    def finish(self) -> Iterator[FileRecord]:
        for where, said in self._spool.drain():
            for role in filter(said.get, ("user", "assistant")):
                turn_id = digest("gemini", said["time"], in_form("NFC", said["user"]), role)
                try:
                    draft = draft_of({"role": role, "content": said[role]})
                except BadRecordError as error:
                    yield error.at(where)
                    continue
                time = from_iso(said["time"])
                draft = replace(draft, id=turn_id, session=said["session"], created_at=time)
                yield NewMemory(where, draft, (turn_id,))


def _prompt(record: Json) -> object:
    title = str(record["title"] or "").lstrip()
    if verb := _PROMPTED.match(title):
        title = title[verb.end() :]
    elif _OTHER_ACTIVITY.match(title) or not record.get("safeHtmlItem"):
        raise BadRecordError("activity that is not a prompt", routine=True)
    files = expect_list(record.get("attachedFiles") or [], "attachedFiles")
    return content_of([title.strip(), *map(file_mention, files)])


def _answer(record: Json, name: str) -> object:
    pages = (str(item.get("html") or "") for item in objects_in(record, "safeHtmlItem"))
    return content_of("".join(markdown_of([page], name)) for page in pages)
