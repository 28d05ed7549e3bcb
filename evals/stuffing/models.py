"""The models that answer: one run here through transformers, or any that LiteLLM reaches."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from memory_service.inference.llm import Llm
from memory_service.settings import Settings

ChatMessages = list[dict[str, str]]
Answerer = Callable[[Sequence[ChatMessages]], list[str]]

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_LOCAL_TOKENS = 40
_REMOTE_TOKENS = 2000  # a reasoning model thinks within the same limit
_CALLS_AT_ONCE = 4
_BATCH = 24


class LocalModel:
    """A model that decodes greedily on the CPU. It is loaded only if an answer is needed."""

    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        return (
            AutoTokenizer.from_pretrained(self._name, padding_side="left"),
            AutoModelForCausalLM.from_pretrained(self._name, dtype="float32"),
        )

    def __call__(self, prompts: Sequence[ChatMessages]) -> list[str]:
        tokenizer, model = self._loaded
        batch = tokenizer.apply_chat_template(
            list(prompts),
            add_generation_prompt=True,
            padding=True,
            return_tensors="pt",
            return_dict=True,
        )
        output = model.generate(**batch, max_new_tokens=_LOCAL_TOKENS, do_sample=False)
        answers = output[:, batch["input_ids"].shape[1] :]
        return list(tokenizer.batch_decode(answers, skip_special_tokens=True))


class RemoteModel:
    """A model that is called through LiteLLM.

    The settings' address and key are used unless they belong to another model.
    """

    def __init__(self, name: str, settings: Settings) -> None:
        is_theirs = settings.llm_model in (None, name)
        configured = Llm.of(settings.model_copy(update={"llm_model": name})) if is_theirs else None
        self._llm = configured or Llm(name)

    def __call__(self, prompts: Sequence[ChatMessages]) -> list[str]:
        ask = partial(self._llm.complete, use="evals", max_tokens=_REMOTE_TOKENS)
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
            return list(pool.map(ask, prompts))


def answer_all(
    prompts: Sequence[ChatMessages], model: Answerer, folder: Path
) -> Iterator[tuple[int, str]]:
    """Yield each prompt's position and answer. They are kept in `folder`, so a run can resume."""
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / sha256(json.dumps(prompt).encode()).hexdigest() for prompt in prompts]
    waiting = []
    for position, file in enumerate(files):
        if file.exists():
            yield position, file.read_text(encoding="utf-8")
        else:
            waiting.append(position)
    # Prompts of like length need little padding.
    waiting.sort(key=lambda position: len(str(prompts[position])))
    for start in range(0, len(waiting), _BATCH):
        batch = waiting[start : start + _BATCH]
        for position, answer in zip(batch, model([prompts[p] for p in batch]), strict=True):
            files[position].write_text(answer, encoding="utf-8")
            yield position, answer
