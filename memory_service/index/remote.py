"""The index on a Qdrant server or cluster.

Importing Qdrant's client takes a second, so import this module only when it is needed.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from hashlib import sha256
from typing import cast
from uuid import uuid4

from qdrant_client import QdrantClient, models

from memory_service.domain.errors import SetupError, UnavailableError
from memory_service.domain.filter import Filter
from memory_service.index import conditions
from memory_service.index.encoding import (
    DENSE,
    KEYWORDS,
    Json,
    ReplacementWriter,
    batches,
    decode_hits,
    encode_point,
    encode_search,
    tenant,
)
from memory_service.index.protocol import Hits, IndexWriter, Point, Search, Stamp
from memory_service.index.remote_calls import KeyRefusedError, call

_OLDEST_VERSION = (1, 19)  # the first that can scope IDF to a filter
_READ_SECONDS = 5
_WRITE_SECONDS = 60
_POINTS_A_REQUEST = 256
_NUMBERS_A_REQUEST = 500_000  # at up to 25 bytes each, well within the server's 32 MB
_ORDERING = models.WriteOrdering.MEDIUM  # replicas apply writes to a point in the same order


def _integers(*, ranges: bool) -> models.IntegerIndexParams:
    return models.IntegerIndexParams(
        type=models.IntegerIndexType.INTEGER, lookup=not ranges, range=ranges, enable_hnsw=False
    )


# Strict mode, the default on Qdrant Cloud, refuses a filter on a field that has no index.
_PAYLOAD_INDEXES: dict[str, models.PayloadSchemaParams] = {
    "tenant": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    "tags": _integers(ranges=False),
    "memory": _integers(ranges=False),
    "created": _integers(ranges=True),
    "seq": _integers(ranges=True),
}


class RemoteIndex:
    """An `Index` on a Qdrant server.

    One collection for all spaces, behind an alias. Its metadata holds the stamp.

    Points are written and searched through a second alias, named after the model. A replacement
    moves both at once, so the server itself turns away a process that still runs the old `model`.

    Until the server has answered once, `stamp` raises `SetupError` for one that is too old or that
    refuses the key.
    """

    def __init__(
        self, url: str, api_key: str | None, alias: str, shards: int, replicas: int, model: str
    ) -> None:
        try:
            self._client = QdrantClient(
                url, port=None, api_key=api_key, timeout=_READ_SECONDS, check_compatibility=False
            )
        except ValueError:
            raise SetupError("MEMORY_QDRANT_URL must look like http://host:6333.") from None
        self._alias = alias
        self._shards = shards
        self._replicas = replicas
        self._model = model
        self._vetted = False
        self._last_stamp: Stamp | None = None

    def stamp(self) -> Stamp | None:
        self._vet_server()
        stamp = None
        if (collection := self._aliased()) is not None:
            metadata = call(self._client.get_collection, collection).config.metadata or {}
            with suppress(KeyError, TypeError):
                stamp = Stamp(**metadata["stamp"])
        self._last_stamp = stamp
        return stamp

    def search(self, spaces: Sequence[int], only: Filter, lists: Sequence[Search]) -> list[Hits]:
        with self._of_own_model() as (alias, stamp):
            requests = [_request(each, stamp.dimensions, spaces, only) for each in lists]
            found = call(self._client.query_batch_points, alias, requests)
        return [
            decode_hits([cast(int, p.id) for p in each.points], [p.score for p in each.points])
            for each in found
        ]

    def upsert(self, points: Sequence[Point]) -> None:
        with self._of_own_model() as (alias, stamp):
            self._upsert(alias, stamp, points)

    def remove(self, memories: Collection[int]) -> None:
        self._delete([conditions.of_memories(some) for some in batches(list(memories), 1000)])

    def remove_space(self, space: int) -> None:
        self._delete([conditions.of_space(space)])

    @contextmanager
    def replacement(self, stamp: Stamp) -> Iterator[IndexWriter]:
        self._vet_server()
        collection = f"{self._alias}-{uuid4().hex}"
        try:
            self._create(collection, stamp)
            yield ReplacementWriter(lambda points: self._upsert(collection, stamp, points))
            self._point_aliases_at(collection, stamp)
        except BaseException:
            with suppress(UnavailableError):  # the next replacement will drop it
                self._drop_unless_aliased([collection])
            raise
        self._last_stamp = stamp
        ours = re.compile(re.escape(self._alias) + "-[0-9a-f]{32}")
        existing = call(self._client.get_collections).collections
        self._drop_unless_aliased([each.name for each in existing if ours.fullmatch(each.name)])

    def compact(self) -> None:
        """Do nothing: a server vacuums its segments by itself, and cannot be made to."""

    def close(self) -> None:
        self._client.close()

    def _vet_server(self) -> None:
        """Refuse a server that is too old, of which the client only warns, or a wrong key."""
        if self._vetted:
            return
        try:
            version = call(self._client.info).version
            self._aliased()  # the version is served without a key
        except KeyRefusedError as error:
            raise SetupError(error.detail) from error
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_VERSION:
            needed = ".".join(map(str, _OLDEST_VERSION))
            raise SetupError(
                f"The Qdrant server is version {version}; {needed} or later is needed."
            )
        self._vetted = True

    def _usable(self) -> Stamp:
        if (stamp := self._last_stamp or self.stamp()) is None:
            raise UnavailableError("The Qdrant server has no index yet.")
        return stamp

    @contextmanager
    def _of_own_model(self) -> Iterator[tuple[str, Stamp]]:
        """Yield the alias and stamp to use, provided that this process's model built them."""
        try:
            if (stamp := self._usable()).model != self._model:
                raise UnavailableError(
                    f"The index is now built with {stamp.model}, and this process runs "
                    f"{self._model}. Restart it with the new MEMORY_EMBEDDING_MODEL."
                )
            yield self._alias_of(self._model), stamp
        except UnavailableError:
            self._last_stamp = None  # the next call looks again at what the index is
            raise

    def _alias_of(self, model: str) -> str:
        return f"{self._alias}-model_{sha256(model.encode()).hexdigest()[:12]}"

    def _aliased(self) -> str | None:
        aliases = call(self._client.get_aliases).aliases
        return next((a.collection_name for a in aliases if a.alias_name == self._alias), None)

    def _create(self, collection: str, stamp: Stamp) -> None:
        dense = models.VectorParams(
            size=stamp.dimensions, distance=models.Distance.DOT, memory=models.Memory.COLD
        )
        eight_bits = models.ScalarQuantizationConfig(
            type=models.ScalarType.INT8, memory=models.Memory.PINNED
        )
        call(
            self._client.create_collection,
            collection,
            vectors_config={DENSE: dense},
            sparse_vectors_config={
                KEYWORDS: models.SparseVectorParams(modifier=models.Modifier.IDF)
            },
            quantization_config=models.ScalarQuantization(scalar=eight_bits),
            hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),  # a graph for each tenant
            shard_number=self._shards,
            replication_factor=self._replicas,
            write_consistency_factor=self._replicas // 2 + 1,
            metadata={"stamp": asdict(stamp)},
            timeout=_WRITE_SECONDS,
        )
        for field, schema in _PAYLOAD_INDEXES.items():
            call(
                self._client.create_payload_index, collection, field, schema, timeout=_WRITE_SECONDS
            )

    def _point_aliases_at(self, collection: str, stamp: Stamp) -> None:
        """Move both aliases in one atomic request, so that no search finds one missing."""
        changes: list[models.AliasOperations] = []
        for each in call(self._client.get_aliases).aliases:
            if each.alias_name.partition("-model_")[0] == self._alias:
                old = models.DeleteAlias(alias_name=each.alias_name)
                changes.append(models.DeleteAliasOperation(delete_alias=old))
        for alias in (self._alias, self._alias_of(stamp.model)):
            new = models.CreateAlias(collection_name=collection, alias_name=alias)
            changes.append(models.CreateAliasOperation(create_alias=new))
        call(self._client.update_collection_aliases, changes, timeout=_WRITE_SECONDS)

    def _drop_unless_aliased(self, collections: Sequence[str]) -> None:
        for collection in collections:
            if collection != self._aliased():
                call(self._client.delete_collection, collection, timeout=_WRITE_SECONDS)

    def _upsert(self, collection: str, stamp: Stamp, points: Sequence[Point]) -> None:
        encoded = [encode_point(point, stamp.dimensions) for point in points]
        largest = max(map(_numbers, encoded), default=1)
        size = max(1, min(_POINTS_A_REQUEST, _NUMBERS_A_REQUEST // largest))
        for some in batches(encoded, size):
            body = [models.PointStruct(**point) for point in some]
            call(self._client.upsert, collection, body, ordering=_ORDERING, timeout=_WRITE_SECONDS)

    def _delete(self, selections: Sequence[Json]) -> None:
        self._usable()
        for selection in selections:
            body = models.FilterSelector(filter=models.Filter(**selection))
            call(self._client.delete, self._alias, body, ordering=_ORDERING, timeout=_WRITE_SECONDS)


def _request(
    search: Search, dimensions: int, spaces: Sequence[int], only: Filter
) -> models.QueryRequest:
    query = encode_search(search, dimensions)
    selection = conditions.matching(spaces, only, only_statements=search.only_statements)
    tenants = [tenant(space) for space in spaces]
    tenants += [tenant(space, scratchpad=True) for space in spaces if only.blocks]
    request = {**query, "filter": selection, "with_payload": False}
    if query["using"] == KEYWORDS:
        request["params"] = {"idf": {"corpus": conditions.within(spaces)}}
    elif len(tenants) > 1:  # no edge joins two tenants' graphs, so each is walked by itself
        request["prefetch"] = [
            {**query, "filter": {"must": [conditions.of_tenant(each), selection]}}
            for each in tenants
        ]
    return models.QueryRequest.model_validate(request)


def _numbers(point: Json) -> int:
    """Count the numbers in an encoded point, as a measure of its size."""
    vectors = point["vector"]
    keywords = len(vectors[KEYWORDS]["indices"])
    return len(vectors.get(DENSE, ())) + 2 * keywords + len(point["payload"]["tags"])
