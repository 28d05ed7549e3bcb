"""The program that runs Qdrant Edge for `EmbeddedIndex`.

Edge holds the GIL in every call and can take its process down, so it has a process to itself.
This file is run as a script and imports nothing from the project, which keeps that process small.
Every operation is brief and safe to repeat.
"""

import fcntl
import os
import pickle
import shutil
import socket
import sys
from array import array
from contextlib import suppress
from pathlib import Path
from typing import Any

import qdrant_edge as edge

Json = dict[str, Any]

_FLUSH_EVERY = 1024  # points; bounds how long one flush keeps a search waiting
_COPY_STEP = 96
_PAYLOAD_INDEXES: Json = {
    "tenant": edge.KeywordIndexParams(),
    "tags": edge.KeywordIndexParams(),
    "memory": edge.IntegerIndexParams(lookup=True, range=False),
    "created": edge.IntegerIndexParams(lookup=False, range=True),
    "seq": edge.IntegerIndexParams(lookup=False, range=True),
}


class Shard:
    """A shard, with a record of the fewest points that it should hold.

    Edge loads some damaged shards as smaller ones, without complaint. The record exposes that.
    """

    def __init__(self, path: Path) -> None:
        self._edge = edge.EdgeShard.load(str(path))
        self._path = path
        self._record = (path / "points").open("r+b", buffering=0)
        self._unflushed = 0
        if self._edge.info().points_count < int.from_bytes(self._record.read()):
            raise RuntimeError("The shard has lost points.")

    def check(self) -> None:
        """Open files keep working after they are deleted, so look for them."""
        for name in ("edge_config.json", "points", "segments", "wal"):
            (self._path / name).stat()

    def upsert(self, points: list[Json]) -> None:
        self._store([_point(**point) for point in points])

    def remove(self, selection: Json) -> None:
        self._expect(0)
        self._edge.update(edge.UpdateOperation.delete_points_by_filter(_filter(selection)))

    def flush(self) -> None:
        self._edge.flush()
        self._unflushed = 0
        self._expect(self._edge.info().points_count)

    def search(self, only: Json, corpus: Json, lists: list[Json]) -> list[tuple[Any, Any]]:
        selection = _filter(only)
        params = edge.SearchParams(idf=edge.IdfParams(_filter(corpus)))
        requests = [
            edge.QueryRequest(
                each["limit"],
                query=edge.Query.Nearest(_vector(each["query"]), each["using"]),
                filter=selection,
                params=params if isinstance(each["query"], dict) else None,
                with_payload=False,
            )
            for each in lists
        ]
        return [
            (array("q", [hit.id for hit in hits]), array("f", [hit.score for hit in hits]))  # type: ignore[type-var]
            for hits in self._edge.query_batch(edge.QueryBatchRequest(requests))
        ]

    def copy_to(self, target: "Shard", offset: int) -> object:
        """Copy a few points from `offset` on, and return where to go on from."""
        request = edge.ScrollRequest(offset, _COPY_STEP, with_payload=True, with_vector=True)
        records, following = self._edge.scroll(request)
        target._store([edge.Point(each.id, each.vector or {}, each.payload) for each in records])
        return following

    def close(self) -> None:
        self._record.close()
        self._edge.close()

    def _store(self, points: list[edge.Point]) -> None:
        self._edge.update(edge.UpdateOperation.upsert_points(points))
        self._unflushed += len(points)
        if self._unflushed >= _FLUSH_EVERY:
            self.flush()

    def _expect(self, points: int) -> None:
        os.pwrite(self._record.fileno(), points.to_bytes(8), 0)


class Engine:
    """The shards in one folder. Each is loaded on first use, so a new process needs no set-up."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded: dict[str, Shard] = {}

    def run(self, operation: str, name: str, *arguments: Any) -> Any:
        match operation:
            case "create":
                return _create(self._folder / name, *arguments)
            case "close":
                return self._loaded.pop(name).close() if name in self._loaded else None
            case "copy":
                target, offset = arguments
                return self._shard(name).copy_to(self._shard(target), offset)
            case _:
                return getattr(self._shard(name), operation)(*arguments)

    def _shard(self, name: str) -> Shard:
        if name not in self._loaded:
            self._loaded[name] = Shard(self._folder / name)
        return self._loaded[name]


def _create(path: Path, dense: str, dimensions: int, sparse: str) -> None:
    """Search is exact, over 8-bit vectors that are quantised as they arrive.

    That is as fast as scalar quantisation but needs no `optimize`, which blocks for seconds.
    """
    shutil.rmtree(path, ignore_errors=True)  # what an interrupted attempt left
    path.mkdir()
    eight_bits = edge.VectorStorageDatatype.Turbo8
    config = edge.EdgeConfig(
        vectors={dense: edge.EdgeVectorParams(dimensions, edge.Distance.Dot, datatype=eight_bits)},
        sparse_vectors={sparse: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
        max_search_threads=1,
    )
    shard = edge.EdgeShard.create(str(path), config)
    for field, schema in _PAYLOAD_INDEXES.items():
        shard.update(edge.UpdateOperation.create_field_index(field, schema))
    shard.flush()
    shard.close()
    (path / "points").touch()


def _point(id: int, vector: Json, payload: Json) -> edge.Point:
    return edge.Point(id, {name: _vector(each) for name, each in vector.items()}, payload)


def _vector(vector: list[float] | Json) -> list[float] | edge.SparseVector:
    return edge.SparseVector(**vector) if isinstance(vector, dict) else vector


def _filter(clauses: Json) -> edge.Filter:
    given: Json = {name: [_condition(each) for each in items] for name, items in clauses.items()}
    return edge.Filter(**{name: items for name, items in given.items() if items})


def _condition(condition: Json) -> edge.FieldCondition | edge.Filter:
    match condition:
        case {"key": key, "match": {"value": value}}:
            return edge.FieldCondition(key, match=edge.MatchValue(value))
        case {"key": key, "match": {"any": values}}:
            return edge.FieldCondition(key, match=edge.MatchAny(values))
        case {"key": key, "range": bounds}:
            return edge.FieldCondition(key, range=edge.RangeFloat(**bounds))
        case _:
            return _filter(condition)


def serve(folder: Path, parent: socket.socket) -> None:
    """Answer requests until the parent's end of the socket closes, however that comes about."""
    # The engine of a parent that was just killed may still be finishing its last operation.
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    engine = Engine(folder)
    requests = parent.makefile("rb")
    while True:
        request = pickle.load(requests)
        try:
            reply = ("done", engine.run(*request))
        except (TypeError, ValueError, OverflowError) as error:
            reply = ("refused", str(error))
        except BaseException as error:  # a panic in Rust is not an Exception
            reply = ("failed", str(error))
        parent.sendall(pickle.dumps(reply))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        serve(Path(sys.argv[1]), socket.socket(fileno=sys.stdin.fileno()))
    os._exit(0)  # at once: all that was acknowledged has been flushed
