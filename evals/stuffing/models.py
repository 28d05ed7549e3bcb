"""The models that answer: one run here through transformers, or any that LiteLLM reaches."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

Prompt = list[dict[str, str]]
Answerer = Callable[[Sequence[Prompt]], list[str]]

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
ANSWER_TOKENS = 40
_BATCH = 24


class LocalModel:
    """Greedy decoding on the CPU. The weights are loaded only if an answer is needed."""

    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        return (
            AutoTokenizer.from_pretrained(self._name, padding_side="left"),
            AutoModelForCausalLM.from_pretrained(self._name, dtype="float32"),
        )

    def __call__(self, prompts: Sequence[Prompt]) -> list[str]:
        tokenizer, model = self._loaded
        batch = tokenizer.apply_chat_template(
            list(prompts),
            add_generation_prompt=True,
            padding=True,
            return_tensors="pt",
            return_dict=True,
        )
        output = model.generate(**batch, max_new_tokens=ANSWER_TOKENS, do_sample=False)
        answers = output[:, batch["input_ids"].shape[1] :]
        return list(tokenizer.batch_decode(answers, skip_special_tokens=True))


def answer_all(
    prompts: Sequence[Prompt], model: Answerer, folder: Path
) -> Iterator[tuple[int, str]]:
    """Each prompt's position and answer. Answers are kept in `folder`, so a run can resume."""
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
