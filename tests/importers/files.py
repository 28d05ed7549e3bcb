"""Builds files to import, and picks out what was read from them."""

import io
import json
import zipfile

from memory_service.importers.readers import Options
from memory_service.importers.reading import read_file
from memory_service.importers.records import NewMemory, Skipped, SkippedFile, Title

CHAT = [
    {"role": "user", "content": "Olá from São João", "created_at": "2024-03-21T09:00:00Z"},
    {"role": "assistant", "content": "Hello"},
]
OTHER = [{"role": "user", "content": "Something else"}]


def as_bytes(content):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    return content.encode() if isinstance(content, str) else content


def read(content, name="chats.json", **options):
    return list(read_file(name, io.BytesIO(as_bytes(content)), Options(**options)))


def drafts(records):
    return [record.draft for record in records if isinstance(record, NewMemory)]


def said(records):
    return [(draft.role, draft.text) for draft in drafts(records)]


def texts(records):
    return [draft.text for draft in drafts(records)]


def tool_parts(records):
    parts = (part for draft in drafts(records) for part in draft.parts)
    return [(part.type, part.call_id) for part in parts if part.type != "text"]


def titles(records):
    return {record.session: record.text for record in records if isinstance(record, Title)}


def skipped(records):
    return [(r.where, r.reason) for r in records if isinstance(r, Skipped)]


def bad(records):
    return [r for r in records if isinstance(r, Skipped | SkippedFile) and not is_routine(r)]


def is_routine(record):
    return isinstance(record, Skipped) and record.routine


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()
