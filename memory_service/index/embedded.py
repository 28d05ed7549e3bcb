"""The embedded index: Qdrant Edge in a folder, with no server."""

import shutil
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any
from uuid import uuid4

import structlog

from memory_service.domain.errors import UnavailableError
from memory_service.domain.filter import Filter
from memory_service.index import conditions
from memory_service.index.encoding import (
    DENSE,
    KEYWORDS,
    ReplacementWriter,
    batches,
    decode_hits,
    encode_point,
    encode_search,
)
from memory_service.index.manifest import Manifest, sync
from memory_service.index.process import DamagedError, EngineProcess
from memory_service.index.protocol import Hits, IndexWriter, Point, Search, Stamp

log = structlog.get_logger()

_STEP = 64  # points or memories written in one turn: a few milliseconds


class EmbeddedIndex:
    """An `Index` in a folder, served by a child process.

    The engine does one thing at a time, so all long work is cut into short turns.

    A shard is never rebuilt in place. Its successor is filled beside it, and the manifest is then
    pointed at that; whatever the manifest does not name is swept away.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._engine = EngineProcess(self._folder)
        self._live = Manifest.read(self._folder)
        self._copy: Manifest | None = None  # a compaction's shard, which gets every write too
        self._closed = False
        self._queue = threading.Lock()
        self._engine_lock = threading.Lock()
        self._writing = threading.Lock()
        self._replacing = threading.Lock()
        self._delete_unused_shards()

    def stamp(self) -> Stamp | None:
        with self._turn(), suppress(DamagedError):
            if self._live is not None and self._live == Manifest.read(self._folder):
                self._call("check", self._live)
                return self._live.stamp
        return None

    def search(self, spaces: Sequence[int], only: Filter, lists: Sequence[Search]) -> list[Hits]:
        kinds = {each.only_statements for each in lists}
        selections = {k: conditions.matching(spaces, only, only_statements=k) for k in kinds}
        with self._turn():
            live = self._usable()
            queries = [
                encode_search(each, live.stamp.dimensions) | {"selection": each.only_statements}
                for each in lists
            ]
            found = self._call("search", live, selections, conditions.within(spaces), queries)
        return [decode_hits(ids, scores) for ids, scores in found]

    def upsert(self, points: Sequence[Point]) -> None:
        with self._writing:
            self._upsert(self._targets(), points)

    def remove(self, memories: Collection[int]) -> None:
        selections = [conditions.of_memories(some) for some in batches(list(memories), _STEP)]
        with self._writing:
            self._write(self._targets(), "remove", selections)

    def remove_space(self, space: int) -> None:
        with self._writing:
            self._write(self._targets(), "remove", [conditions.of_space(space)])

    @contextmanager
    def replacement(self, stamp: Stamp) -> Iterator[IndexWriter]:
        with self._replacing, self._successor(stamp) as successor:
            yield ReplacementWriter(lambda points: self._upsert([successor], points))

    def compact(self) -> None:
        with self._replacing:
            source = self._usable()
            with self._successor(source.stamp) as successor:
                with self._writing:
                    self._copy = successor
                offset = 0
                while offset is not None:
                    with self._turn():
                        offset = self._call("copy", source, successor.shard, offset)

    def close(self) -> None:
        with self._engine_lock:
            self._closed = True
            self._engine.stop()

    @contextmanager
    def _successor(self, stamp: Stamp) -> Iterator[Manifest]:
        """Yield an empty shard, which becomes the index if the block ends without error."""
        successor = Manifest(f"shard-{uuid4().hex}", stamp)
        retired: Manifest | None = successor
        try:
            with self._turn():
                if self._live != Manifest.read(self._folder):  # the folder changed under the engine
                    self._live = None
                    self._engine.stop()
                self._call("create", successor, DENSE, stamp.dimensions, KEYWORDS)
            yield successor
            with self._writing:
                self._make_durable(successor)
                with self._turn(), _saving():
                    successor.write(self._folder)
                    retired, self._live, self._copy = self._live, successor, None
        finally:
            self._retire(retired)

    def _make_durable(self, shard: Manifest) -> None:
        """Sync the write-ahead log, which Edge replays on loading, without taking a turn.

        Edge's own flush syncs dozens of files, and searches would wait for them all.
        """
        wal = self._folder / shard.shard / "wal"
        with _saving():
            synced: set[Path] = set()
            while rest := set(wal.iterdir()) - synced:
                for path in rest:
                    with suppress(FileNotFoundError):  # renamed; the next round finds it
                        sync(path)
                synced |= rest

    def _retire(self, shard: Manifest | None) -> None:
        with self._writing:
            self._copy = None
        if shard is not None:
            with suppress(UnavailableError), self._turn():
                self._call("close", shard)
        self._delete_unused_shards()

    def _delete_unused_shards(self) -> None:
        """Delete the shards that the manifest does not name."""
        kept = Manifest.read(self._folder)
        for path in self._folder.glob("shard-*"):
            if kept is None or path.name != kept.shard:
                shutil.rmtree(path)

    def _upsert(self, shards: Sequence[Manifest], points: Sequence[Point]) -> None:
        encoded = [encode_point(point, shards[0].stamp.dimensions) for point in points]
        self._write(shards, "upsert", list(batches(encoded, _STEP)))

    def _write(self, shards: Sequence[Manifest], operation: str, steps: Sequence[Any]) -> None:
        for step, shard in product(steps, shards):
            unfinished = True
            while unfinished:
                with self._turn():
                    unfinished = self._call(operation, shard, step)
        if steps:
            self._make_durable(shards[0])

    def _targets(self) -> list[Manifest]:
        return [self._usable()] if self._copy is None else [self._usable(), self._copy]

    def _usable(self) -> Manifest:
        if (live := self._live) is None:
            raise UnavailableError("The index is missing or damaged, and has yet to be rebuilt.")
        return live

    def _call(self, operation: str, shard: Manifest, *arguments: Any) -> Any:
        try:
            return self._engine.call(operation, shard.shard, *arguments)
        except DamagedError as error:
            if shard == self._live:
                log.error("index_damaged", reason=error.detail)
                self._live = None
            raise

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Take sole use of the engine.

        The queue stops a thread from taking two turns past one that waits.
        """
        with self._queue:
            self._engine_lock.acquire()
        try:
            if self._closed:
                raise UnavailableError("The index is closed.")
            yield
        finally:
            self._engine_lock.release()


@contextmanager
def _saving() -> Iterator[None]:
    """Turn a file error into `UnavailableError`."""
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"The index cannot be saved: {error.strerror}.") from error
