"""How a collection is laid out on a Qdrant server: its vectors, payload indexes and shards.

Qdrant counts how rare a word is in each shard by itself, so the keyword scores of a space agree
only if its points share a shard. A collection of N shards therefore has the shard keys 0 to N - 1,
and a space's number modulo N chooses one. Only a cluster has shard keys; a lone server gets one
shard.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from hashlib import sha256

from qdrant_client import QdrantClient, models

from memory_service.index.encoding import DENSE, KEYWORDS, STATEMENT_OF
from memory_service.index.protocol import Stamp
from memory_service.index.remote_calls import WRITE_SECONDS, call


def _integers(*, ranges: bool) -> models.IntegerIndexParams:
    return models.IntegerIndexParams(
        type=models.IntegerIndexType.INTEGER, lookup=not ranges, range=ranges, enable_hnsw=False
    )


# Strict mode, the default on Qdrant Cloud, refuses a filter on a field that has no index.
_PAYLOAD_INDEXES: dict[str, models.PayloadSchemaParams] = {
    "tenant": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    STATEMENT_OF: models.KeywordIndexParams(
        type=models.KeywordIndexType.KEYWORD, enable_hnsw=False
    ),
    "tags": _integers(ranges=False),
    "memory": _integers(ranges=False),
    "created": _integers(ranges=True),
    "seq": _integers(ranges=True),
}


@dataclass(frozen=True, slots=True)
class Layout:
    """What a process must know of a collection to use it. The collection's metadata holds it."""

    stamp: Stamp
    shard_keys: int = 0  # how many; with none, Qdrant places the points

    @property
    def name(self) -> str:
        """A suffix for an alias, which differs between layouts that cannot be mixed up."""
        model = sha256(self.stamp.model.encode()).hexdigest()[:12]
        return f"model_{model}_{self.shard_keys}" if self.shard_keys else f"model_{model}"

    def key_of(self, space: int) -> int | None:
        return space % self.shard_keys if self.shard_keys else None

    def keys_of(self, spaces: Iterable[int] | None) -> list[int | str] | None:
        """Give the shard keys of some spaces or, for None, of all."""
        if not self.shard_keys:
            return None
        chosen = range(self.shard_keys) if spaces is None else spaces
        return [*sorted({space % self.shard_keys for space in chosen})]


def read_layout(client: QdrantClient, collection: str) -> Layout | None:
    """Read a collection's layout. One whose metadata is missing or foreign has none."""
    metadata = call(client.get_collection, collection).config.metadata or {}
    try:
        return Layout(Stamp(**metadata["stamp"]), metadata.get("shard_keys", 0))
    except (KeyError, TypeError):
        return None


def create_collection(
    client: QdrantClient, collection: str, stamp: Stamp, shards: int, replicas: int
) -> Layout:
    """Create an empty collection, with its shards and payload indexes."""
    keyed = shards > 1 and call(client.cluster_status).status == "enabled"
    layout = Layout(stamp, shards if keyed else 0)
    dense = models.VectorParams(
        size=stamp.dimensions, distance=models.Distance.DOT, memory=models.Memory.COLD
    )
    eight_bits = models.ScalarQuantizationConfig(
        type=models.ScalarType.INT8, memory=models.Memory.PINNED
    )
    call(
        client.create_collection,
        collection,
        vectors_config={DENSE: dense},
        sparse_vectors_config={KEYWORDS: models.SparseVectorParams(modifier=models.Modifier.IDF)},
        quantization_config=models.ScalarQuantization(scalar=eight_bits),
        hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),  # a graph for each tenant
        shard_number=1,  # for each shard key, if there are any
        sharding_method=models.ShardingMethod.CUSTOM if keyed else None,
        replication_factor=replicas,
        write_consistency_factor=replicas // 2 + 1,
        metadata=asdict(layout),
        timeout=WRITE_SECONDS,
    )
    for key in range(layout.shard_keys):
        call(client.create_shard_key, collection, key, timeout=WRITE_SECONDS)
    for field, schema in _PAYLOAD_INDEXES.items():
        call(client.create_payload_index, collection, field, schema, timeout=WRITE_SECONDS)
    return layout
