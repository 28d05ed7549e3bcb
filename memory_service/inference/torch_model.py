"""A model on sentence-transformers: the source of an export, and the way to run without one."""

import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Tokenizer

from memory_service.domain.errors import SetupError
from memory_service.inference.cpu import cores
from memory_service.inference.model import STATES_MODULE, Input, ModelInfo, Task

_MAX_TOKENS = 512
_PASSAGES_A_TURN = 8
_INSTRUCTION = "Represent this sentence for searching relevant passages: "

# Families that were trained with prefixes but do not declare them.
_PREFIXES = {
    r"e5-(small|base|large)(?!-instruct)": ("query: ", "passage: "),
    r"bge-(small|base|large)-en|mxbai-embed-large": (_INSTRUCTION, ""),
    r"nomic-embed-text": ("search_query: ", "search_document: "),
}


class TorchModel:
    def __init__(self, name: str, task: Task, **options: Any) -> None:
        torch.set_num_threads(cores())
        self.task = task
        self.module = _load(name, task, options)
        limit = min(self.module.max_seq_length or _MAX_TOKENS, _MAX_TOKENS)
        if task == "embed":
            width = self.module.get_embedding_dimension()
            self.info = ModelInfo(width, limit, *_prefixes(name, self.module))
        else:
            self.info = ModelInfo(self.module.num_labels, limit)
        tokenizer = getattr(self.module.tokenizer, "backend_tokenizer", self.module.tokenizer)
        if not isinstance(tokenizer, Tokenizer):
            raise SetupError(f"The model {name} has no fast tokenizer; choose one that has.")
        self.tokenizer = Tokenizer.from_str(tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self._lock = threading.Lock()  # every call reconfigures the module's own tokenizer

    def token_starts(self, text: str) -> Sequence[int]:
        return [start for start, _ in self.tokenizer.encode(text, add_special_tokens=False).offsets]

    def run(self, inputs: Sequence[Input]) -> NDArray[np.float32]:
        with self._lock:
            if self.task == "embed":
                rows = self.module.encode_query(
                    list(inputs), prompt=self.info.query_prefix, show_progress_bar=False
                )
            else:
                rows = self.module.predict(
                    list(inputs), activation_fn=torch.nn.Identity(), show_progress_bar=False
                )
        return np.asarray(rows, np.float32).reshape(len(inputs), -1)

    def run_passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        step = _PASSAGES_A_TURN if self.module.device.type == "cpu" else len(texts)
        rows = []
        for first in range(0, len(texts), step):
            with self._lock:
                rows += list(
                    self.module.encode_document(
                        list(texts[first : first + step]),
                        prompt=self.info.passage_prefix,
                        show_progress_bar=False,
                    )
                )
        return np.asarray(rows, np.float32)

    def token_states(self, texts: Sequence[str], *, urgent: bool) -> list[NDArray[np.float32]]:
        module = self.module[0].auto_model.get_submodule(STATES_MODULE)
        outputs: list[Any] = []
        for text in texts:  # one at a time, so that none is padded and a query can come between
            with self._lock, module.register_forward_hook(lambda *call: outputs.append(call[2])):
                self.module.encode([text], show_progress_bar=False)
        return [output.reshape(-1, output.shape[-1]).float().cpu().numpy() for output in outputs]


def _load(name: str, task: Task, options: dict[str, Any]) -> Any:
    kind = SentenceTransformer if task == "embed" else CrossEncoder
    try:
        return kind(name, local_files_only=True, **options)
    except Exception:  # not downloaded yet, or only in part
        try:
            return kind(name, **options)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise SetupError(
                f"The model {name} could not be loaded: {cause} Check its name or folder, and that "
                "the model hub can be reached."
            ) from error


def _prefixes(name: str, module: Any) -> tuple[str, str]:
    prompts = module.prompts
    default = prompts.get(module.default_prompt_name) or ""
    query = prompts.get("query") or default
    passage = prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or default
    if query or passage:
        return query, passage
    origin = f"{name} {Path(name).resolve() if Path(name).is_dir() else ''}".lower()
    return next((pair for known, pair in _PREFIXES.items() if re.search(known, origin)), ("", ""))
