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
Vector = list[float] | edge.SparseVector

_FLUSH_EVERY = 4096  # points; keeps a flush, and the log to replay after a crash, short
_STEP = 96  # points copied or removed at once
_FEW_EXCLUDED = 600  # points
# Each index slows every flush, and `seq` is read only for the points of one session.
_PAYLOAD_INDEXES: Json = {
    "tenant": edge.KeywordIndexParams(),
    "statement_of": edge.KeywordIndexParams(),
    "tags": edge.IntegerIndexParams(lookup=True, range=False),
    "memory": edge.IntegerIndexParams(lookup=True, range=False),
    "created": edge.IntegerIndexParams(lookup=False, range=True),
}
_CANARY_ID = 2**63  # past every real point
_CANARY_PAYLOAD = {"tenant": "canary", "tags": [0], "memory": -1, "created": 0}
_CANARY_CONDITIONS = [
    {"key": "tenant", "match": {"value": "canary"}},
    {"key": "tags", "match": {"value": 0}},
    {"key": "memory", "match": {"value": -1}},
    {"key": "created", "range": {"gte": 0, "lte": 0}},
]


class Shard:
    """An Edge shard that is checked for damage when it is loaded.

    Edge loads many a damaged shard without complaint, so two things expose the damage: a record of
    the fewest points that it should hold, and a canary point that must be found.
    """

    def __init__(self, path: Path) -> None:
        self._edge = edge.EdgeShard.load(str(path))
        self._path = path
        self._record = (path / "points").open("r+b", buffering=0)
        self._unflushed = 0
        if self._edge.info().points_count < int.from_bytes(self._record.read()):
            raise RuntimeError("The shard has lost points.")
        self.check()

    def check(self) -> None:
        """Raise an error if the shard's files are missing or garbled."""
        for name in ("edge_config.json", "points", "segments", "wal"):
            (self._path / name).stat()  # open files keep working after they are deleted
        canaries = self._edge.retrieve([_CANARY_ID], with_payload=True, with_vector=True)
        if not any(self._is_sound(canary) for canary in canaries):
            raise RuntimeError("The shard's files are garbled.")

    def upsert(self, points: list[Json]) -> None:
        self._store([_point(**point) for point in points])

    def remove(self, selection: Json) -> bool:
        """Remove a few of the selected points, and say whether any are left."""
        request = edge.ScrollRequest(limit=_STEP, filter=_filter(selection), with_payload=False)
        records, following = self._edge.scroll(request)
        self._expect(0)
        self._apply(edge.UpdateOperation.delete_points([each.id for each in records]), len(records))
        return following is not None

    def search(
        self, selections: dict[Any, Json], corpus: Json, lists: list[Json]
    ) -> list[tuple[Any, Any]]:
        """Return the ids and scores of each ranked list. IDF is counted within `corpus`."""
        params = edge.SearchParams(idf=edge.IdfParams(_filter(corpus)))
        whole = {name: (_filter(each), set[object]()) for name, each in selections.items()}
        dense = {name: self._split(each) or whole[name] for name, each in selections.items()}
        requests, unwanted = [], []
        for each in lists:
            vector = _vector(each["query"])
            only, ids = (dense if isinstance(vector, list) else whole)[each["selection"]]
            requests.append(_request(each["using"], vector, each["limit"] + len(ids), only, params))
            unwanted.append(ids)
        found = self._edge.query_batch(edge.QueryBatchRequest(requests))
        return [
            _columns([hit for hit in hits if hit.id not in ids] if ids else hits, each["limit"])
            for hits, ids, each in zip(found, unwanted, lists, strict=True)
        ]

    def copy_to(self, target: "Shard", offset: int) -> object:
        """Copy a few points from `offset` on, and return where to go on from."""
        request = edge.ScrollRequest(offset, _STEP, with_payload=True, with_vector=True)
        records, following = self._edge.scroll(request)
        target._store([edge.Point(each.id, each.vector or {}, each.payload) for each in records])
        return following

    def close(self) -> None:
        self._record.close()
        self._edge.close()

    def _split(self, selection: Json) -> tuple[edge.Filter, set[object]] | None:
        """Split a selection into what it requires and the ids that it excludes, if those are few.

        Testing every point for an exclusion, such as a prompt's window, would double a dense
        search's time. It is quicker to fetch a longer list, and drop those ids from it.
        """
        ids: set[object] = set()
        for exclusion in selection["must_not"]:
            excluded = _filter({"must": [*selection["must"], *exclusion.get("must", [exclusion])]})
            request = edge.ScrollRequest(limit=_FEW_EXCLUDED, filter=excluded, with_payload=False)
            records, following = self._edge.scroll(request)
            if following is not None:
                return None
            ids.update(record.id for record in records)
        return _filter({"must": selection["must"]}), ids

    def _is_sound(self, canary: Any) -> bool:
        """Say whether each of the canary's vectors finds it with the right score.

        That is 1 for the dense vector, and its IDF, ln(4/3), for the sparse one.
        """
        only = _filter({"must": _CANARY_CONDITIONS})
        params = edge.SearchParams(idf=edge.IdfParams(only))
        scores = [
            hit.score
            for name, vector in canary.vector.items()
            for hit in self._edge.query(_request(name, vector, 1, only, params))
        ]
        expected = sorted(round(score, 1) for score in scores) == [0.3, 1.0]
        return expected and canary.payload == _CANARY_PAYLOAD

    def _store(self, points: list[edge.Point]) -> None:
        self._apply(edge.UpdateOperation.upsert_points(points), len(points))

    def _apply(self, operation: edge.UpdateOperation, points: int) -> None:
        self._edge.update(operation)
        self._expect(self._edge.info().points_count)
        self._unflushed += points
        if self._unflushed >= _FLUSH_EVERY:
            self._edge.flush()
            self._unflushed = 0

    def _expect(self, points: int) -> None:
        """Record the fewest points that the shard should hold when it is next loaded."""
        os.pwrite(self._record.fileno(), points.to_bytes(8), 0)


class Engine:
    """The shards in one folder. Each is loaded on first use, so a new process needs no set-up."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded: dict[str, Shard] = {}

    def run(self, operation: str, name: str, *arguments: Any) -> Any:
        """Carry out one operation on the shard `name`."""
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
    """Create an empty shard, with its payload indexes and its canary.

    Search is exact, over 8-bit vectors that are quantised as they arrive. That is as fast as scalar
    quantisation but needs no `optimize`, which blocks for seconds.
    """
    shutil.rmtree(path, ignore_errors=True)  # what an interrupted attempt left
    path.mkdir()
    params = edge.EdgeVectorParams(
        dimensions,
        edge.Distance.Dot,
        datatype=edge.VectorStorageDatatype.Turbo8,
        memory=edge.Memory.Cold,  # else loading also reads in the unused part of each 32 MB file
    )
    config = edge.EdgeConfig(
        vectors={dense: params},
        sparse_vectors={sparse: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
        max_search_threads=1,
    )
    shard = edge.EdgeShard.create(str(path), config)
    for field, schema in _PAYLOAD_INDEXES.items():
        shard.update(edge.UpdateOperation.create_field_index(field, schema))
    vectors = {dense: [dimensions**-0.5] * dimensions, sparse: {"indices": [0], "values": [1]}}
    canary = _point(_CANARY_ID, vectors, _CANARY_PAYLOAD)
    shard.update(edge.UpdateOperation.upsert_points([canary]))
    shard.close()  # which flushes
    (path / "points").touch()


def _request(
    using: str, vector: Vector, limit: int, only: edge.Filter, sparse_params: edge.SearchParams
) -> edge.QueryRequest:
    params = sparse_params if isinstance(vector, edge.SparseVector) else None
    query = edge.Query.Nearest(vector, using)
    return edge.QueryRequest(limit, query=query, filter=only, params=params, with_payload=False)


def _columns(hits: list[edge.ScoredPoint], limit: int) -> tuple[Any, Any]:
    best = hits[:limit]
    return array("q", [hit.id for hit in best]), array("f", [hit.score for hit in best])


def _point(id: int, vector: Json, payload: Json) -> edge.Point:
    return edge.Point(id, {name: _vector(each) for name, each in vector.items()}, payload)


def _vector(vector: list[float] | Json) -> Vector:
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
    os._exit(0)  # at once: all that was acknowledged is in the write-ahead log
