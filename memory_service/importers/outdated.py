"""Finds the stored paragraphs that their document no longer has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from memory_client import Client, Memory
from memory_service.importers.notes import note_ids
from memory_service.importers.records import WholeDocument


def outdated_ids(client: Client, documents: Sequence[WholeDocument]) -> Iterator[tuple[str, str]]:
    """Yield the path of a document and the id of a note, for each note that it has dropped.

    A paragraph is stored once, however many documents have it, so one that any of these
    documents has is not outdated.
    """
    current = frozenset[str]().union(*(document.ids for document in documents))
    by_name = defaultdict(list)
    for document in documents:
        by_name[PurePosixPath(document.path).name].append(document)
    for name, namesakes in by_name.items():
        stored = defaultdict(set)
        for note in client.memories(filter={"kinds": ["semantic"], "metadata": {"source": name}}):
            if _is_a_paragraph(note):
                stored[str(note.metadata.get("path", name))].add(note.id)
        for path, ids in stored.items():
            if found := next((d for d in namesakes if _is_same_document(d, path, ids)), None):
                yield from ((found.path, note_id) for note_id in sorted(ids - current))


def _is_same_document(document: WholeDocument, stored_path: str, stored_ids: set[str]) -> bool:
    """Say whether the notes that were stored from a file with the same name are this document's.

    They are if the paths agree. If the file was imported once alone and once in its folder, one
    path is the end of the other, and then at least half of the notes must still be in it.
    """
    if document.path == stored_path:
        return True
    shorter, longer = sorted((document.path, stored_path), key=len)
    return longer.endswith(f"/{shorter}") and 2 * len(stored_ids & document.ids) >= len(stored_ids)


def _is_a_paragraph(note: Memory) -> bool:
    """Tell an imported note from one that a program stored with the same `source`.

    Release 0.1.0 kept no origin, but its id is made from its text unless that was redacted.
    """
    if note.origin == "import" or note.id in note_ids(note.text):
        return True
    return "[REDACTED:" in note.text and note.metadata.keys() == {"source"}
