"""The index on a Qdrant server or cluster.

Importing Qdrant's client takes a second, so import this module only when it is needed.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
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
from memory_service.index.remote_calls import WRITE_SECONDS, WrongSettingError, call
from memory_service.index.remote_layout import Layout, create_collection, read_layout

_OLDEST_VERSION = (1, 19)  # the first that can scope IDF to a filter
_READ_SECONDS = 5
_POINTS_A_REQUEST = 256
_NUMBERS_A_REQUEST = 500_000  # at up to 25 bytes each, well within the server's 32 MB
# With this ordering, replicas apply writes to a point in the same order.
_WRITING: Json = {"ordering": models.WriteOrdering.MEDIUM, "timeout": WRITE_SECONDS}


class RemoteIndex:
    """An `Index` on a Qdrant server.

    One collection for all spaces, behind an alias. Its metadata holds the `Layout`.

    Points are written and searched through a second alias, named after the model and the shard
    keys. A replacement moves both at once, so the server itself turns away a process that still
    runs the old `model`, or that would use the wrong shard.

    The first call raises `SetupError` for a server that is too old, refuses the key or is not
    Qdrant, and `replacement` does for a key that may not create a collection.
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
        self._starting = True
        self._layout: Layout | None = None

    def stamp(self) -> Stamp | None:
        layout = self._read_layout()
        return layout.stamp if layout else None

    def search(self, spaces: Sequence[int], only: Filter, lists: Sequence[Search]) -> list[Hits]:
        with self._current(same_model=True) as (alias, layout):
            requests = [_request(each, layout, spaces, only) for each in lists]
            found = call(self._client.query_batch_points, alias, requests)
        return [
            decode_hits([cast(int, p.id) for p in each.points], [p.score for p in each.points])
            for each in found
        ]

    def upsert(self, points: Sequence[Point]) -> None:
        with self._current(same_model=True) as (alias, layout):
            self._upsert(alias, layout, points)

    def remove(self, memories: Collection[int]) -> None:
        self._delete([conditions.of_memories(some) for some in batches(list(memories), 1000)])

    def remove_space(self, space: int) -> None:
        self._delete([conditions.of_space(space)])

    @contextmanager
    def replacement(self, stamp: Stamp) -> Iterator[IndexWriter]:
        self._vet_server()
        collection = f"{self._alias}-{uuid4().hex}"
        try:
            layout = self._create(collection, stamp)
            yield ReplacementWriter(lambda points: self._upsert(collection, layout, points))
            self._point_aliases_at(collection, layout)
        except BaseException:
            with suppress(UnavailableError):  # the next replacement will drop it
                self._drop_unless_aliased([collection])
            raise
        self._layout = layout
        ours = re.compile(re.escape(self._alias) + "-[0-9a-f]{32}")
        existing = call(self._client.get_collections).collections
        self._drop_unless_aliased([each.name for each in existing if ours.fullmatch(each.name)])

    def compact(self) -> None:
        """Do nothing: a server vacuums its segments by itself, and cannot be made to."""

    def close(self) -> None:
        self._client.close()

    def _vet_server(self) -> None:
        """Refuse a server that is too old, of which the client only warns, or a wrong setting."""
        if self._vetted:
            return
        starting, self._starting = self._starting, False
        try:
            version = call(self._client.info).version
            self._aliased()  # the version is served without a key
            if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_VERSION:
                needed = ".".join(map(str, _OLDEST_VERSION))
                raise WrongSettingError(
                    f"The Qdrant server is version {version}; {needed} or later is needed."
                )
        except WrongSettingError as error:
            if starting:
                raise SetupError(error.detail) from error
            raise
        self._vetted = True

    def _read_layout(self) -> Layout | None:
        self._vet_server()
        collection = self._aliased()
        self._layout = layout = read_layout(self._client, collection) if collection else None
        return layout

    @contextmanager
    def _current(self, *, same_model: bool) -> Iterator[tuple[str, Layout]]:
        """Yield the alias and layout to use, if need be only when this process's model built it."""
        try:
            if (layout := self._layout or self._read_layout()) is None:
                raise UnavailableError("The Qdrant server has no index yet.")
            if same_model and layout.stamp.model != self._model:
                raise UnavailableError(
                    f"The index is now built with {layout.stamp.model}, and this process runs "
                    f"{self._model}. Restart it with the new MEMORY_EMBEDDING_MODEL."
                )
            yield f"{self._alias}-{layout.name}", layout
        except UnavailableError:
            self._layout = None  # the next call looks again at what the index is
            raise

    def _create(self, collection: str, stamp: Stamp) -> Layout:
        try:
            return create_collection(self._client, collection, stamp, self._shards, self._replicas)
        except WrongSettingError as error:
            raise SetupError(error.detail) from error

    def _aliased(self) -> str | None:
        aliases = call(self._client.get_aliases).aliases
        return next((a.collection_name for a in aliases if a.alias_name == self._alias), None)

    def _point_aliases_at(self, collection: str, layout: Layout) -> None:
        """Move both aliases in one atomic request, so that no search finds one missing."""
        changes: list[models.AliasOperations] = []
        for each in call(self._client.get_aliases).aliases:
            if each.alias_name.partition("-model_")[0] == self._alias:
                old = models.DeleteAlias(alias_name=each.alias_name)
                changes.append(models.DeleteAliasOperation(delete_alias=old))
        for alias in (self._alias, f"{self._alias}-{layout.name}"):
            new = models.CreateAlias(collection_name=collection, alias_name=alias)
            changes.append(models.CreateAliasOperation(create_alias=new))
        call(self._client.update_collection_aliases, changes, timeout=WRITE_SECONDS)

    def _drop_unless_aliased(self, collections: Sequence[str]) -> None:
        for collection in collections:
            if collection != self._aliased():
                call(self._client.delete_collection, collection, timeout=WRITE_SECONDS)

    def _upsert(self, collection: str, layout: Layout, points: Sequence[Point]) -> None:
        by_shard = defaultdict(list)
        for point in points:
            encoded = encode_point(point, layout.stamp.dimensions)
            by_shard[layout.key_of(point.space)].append(encoded)
        for key, together in by_shard.items():
            fitting = _NUMBERS_A_REQUEST // max(map(_numbers, together))
            for some in batches(together, max(1, min(_POINTS_A_REQUEST, fitting))):
                body = [models.PointStruct(**point) for point in some]
                call(self._client.upsert, collection, body, shard_key_selector=key, **_WRITING)

    def _delete(self, selections: Sequence[Json]) -> None:
        with self._current(same_model=False) as (alias, layout):
            everywhere = layout.keys_of(None)
            for selection in selections:
                body = models.FilterSelector(filter=models.Filter(**selection))
                call(self._client.delete, alias, body, shard_key_selector=everywhere, **_WRITING)


def _request(
    search: Search, layout: Layout, spaces: Sequence[int], only: Filter
) -> models.QueryRequest:
    query = encode_search(search, layout.stamp.dimensions)
    selection = conditions.matching(spaces, only, only_statements=search.only_statements)
    tenants = [tenant(space) for space in spaces]
    tenants += [tenant(space, scratchpad=True) for space in spaces if only.blocks]
    if search.only_statements:  # the server finds the graph to walk by this key alone
        selection["must"].append(conditions.of_tenant(*tenants))
    request = {**query, "filter": selection, "with_payload": False}
    if keys := layout.keys_of(spaces):
        request["shard_key"] = keys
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
