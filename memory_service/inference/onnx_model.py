"""Running an exported model on ONNX Runtime."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from memory_service.inference.cpu import cores, release_freed_memory
from memory_service.inference.model import Input, ModelInfo
from memory_service.inference.priority import is_only_work, spare_core

GRAPH, TOKENIZER, CARD = "model.onnx", "tokenizer.json", "card.json"
STATES_GRAPH, WEIGHTS = "states.onnx", f"{GRAPH}.data"

_BATCH_TOKENS = 128  # a larger batch is no quicker, and keeps a core from a query for longer
_SHORT_QUERY_TOKENS = 64  # for fewer, keeping threads in step costs as much as they save
_LONG_QUERY_TOKENS = 200  # for more, a run takes tens of megabytes, which a session would keep
_MAX_QUERY_THREADS = 4
_MAX_PASSAGE_THREADS = 16
SLOW_FUSIONS = ["SkipLayerNormFusion"]  # on a CPU it takes thrice the time of its two parts

Feed = dict[str, NDArray[np.int64]]
Outputs = list[NDArray[np.float32]]

_long_queries = threading.Semaphore(cores())


class OnnxModel:
    """A `Model` on ONNX Runtime.

    A long query spreads over idle cores. Passages run a batch to each core that queries leave.
    """

    def __init__(self, folder: Path, *, passages: bool) -> None:
        self.info = ModelInfo(**json.loads((folder / CARD).read_text()))
        self._folder = folder
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.enable_truncation(self.info.max_tokens)
        self._narrow = _session(folder / GRAPH, 1) if passages else self._wide
        self._cores = min(cores(), _MAX_PASSAGE_THREADS)
        self._pool = ThreadPoolExecutor(self._cores, thread_name_prefix="embed")
        self._input_names = [node.name for node in self._narrow.get_inputs()]
        release_freed_memory()  # parsing a large vocabulary leaves three times its size behind

    def token_starts(self, text: str) -> Sequence[int]:
        offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
        return [start for start, _ in offsets]

    def run(self, inputs: Sequence[Input]) -> NDArray[np.float32]:
        prefix = self.info.query_prefix
        prefixed = [prefix + item if isinstance(item, str) else item for item in inputs]
        return self._run(prefixed, partial(map, self._run_query))

    def run_passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        prefixed = [self.info.passage_prefix + text for text in texts]
        return self._run(prefixed, partial(self._in_background, self._narrow))

    def token_states(self, texts: Sequence[str], *, urgent: bool) -> list[NDArray[np.float32]]:
        encodings = self._tokenizer.encode_batch_fast(list(texts))
        batches = list(_batches([len(encoding) for encoding in encodings]))
        feeds = [self._feed([encodings[i] for i in batch]) for batch in batches]
        session = self._states_session
        if urgent:
            results: Iterable[Outputs] = (session.run(None, feed) for feed in feeds)
        else:
            results = self._in_background(session, feeds)
        states = {
            i: padded[: len(encodings[i])]
            for batch, outputs in zip(batches, results, strict=True)
            for i, padded in zip(batch, outputs[0], strict=True)
        }
        return [states[i] for i in range(len(texts))]

    @cached_property
    def _wide(self) -> onnxruntime.InferenceSession:
        return _session(self._folder / GRAPH, min(cores(), _MAX_QUERY_THREADS))

    @cached_property
    def _states_session(self) -> onnxruntime.InferenceSession:
        return _session(self._folder / STATES_GRAPH, 1)

    def _run_query(self, feed: Feed) -> Outputs:
        tokens = feed["input_ids"]
        if tokens.size <= _SHORT_QUERY_TOKENS:
            return list(self._narrow.run(None, feed))
        session = self._wide if is_only_work() else self._narrow
        if tokens.shape[1] <= _LONG_QUERY_TOKENS:
            return list(session.run(None, feed))
        with _long_queries:
            return list(session.run(None, feed, _giving_memory_back()))

    def _in_background(
        self, session: onnxruntime.InferenceSession, feeds: list[Feed]
    ) -> Iterable[Outputs]:
        def run(feed: Feed) -> Outputs:
            with spare_core(self._cores):
                return list(session.run(None, feed))

        return self._pool.map(run, feeds)

    def _run(
        self,
        inputs: Sequence[Input],
        run_all: Callable[[list[Feed]], Iterable[Outputs]],
    ) -> NDArray[np.float32]:
        encodings = self._tokenizer.encode_batch_fast(list(inputs))
        batches = list(_batches([len(encoding) for encoding in encodings]))
        feeds = [self._feed([encodings[i] for i in batch]) for batch in batches]
        rows = np.empty((len(inputs), self.info.width), np.float32)
        for batch, outputs in zip(batches, run_all(feeds), strict=True):
            rows[batch] = outputs[0]
        return rows

    def _feed(self, encodings: Sequence[Encoding]) -> Feed:
        columns = np.zeros((3, len(encodings), max(map(len, encodings))), np.int64)
        for row, encoding in enumerate(encodings):
            values = (encoding.ids, encoding.attention_mask, encoding.type_ids)
            columns[:, row, : len(encoding)] = values
        feed = dict(zip(("input_ids", "attention_mask", "token_type_ids"), columns, strict=True))
        return {name: feed[name] for name in self._input_names}


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Group positions by length, the longest first, so that a batch has little padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    first = 0
    while first < len(order):
        size = max(1, _BATCH_TOKENS // max(1, lengths[order[first]]))
        yield order[first : first + size]
        first += size


def _giving_memory_back() -> onnxruntime.RunOptions:
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options


def _session(graph: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
    # Waking a thread takes as long as a query's operator, so threads spin between operators. Any
    # longer, and they would take the cores from everything else on a busy machine.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "200")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        str(graph),
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=SLOW_FUSIONS,
    )
