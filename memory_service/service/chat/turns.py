"""A turn of a client's history, and what makes two of them the same."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memory_service.domain.memory import Draft
from memory_service.prompt.cost import as_object
from memory_service.store import chat_turns, identity

# Chat UIs take a model's reasoning out of an answer before they send it back.
_REASONING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Turn:
    """`key` stands for its words however they are serialised, and `digest` for its text."""

    draft: Draft
    key: str
    digest: int

    @classmethod
    def of(cls, redacted: Draft) -> "Turn":
        """Only redacted text is hashed, so that an id cannot confirm a guess at a secret."""
        speaker = redacted.name or "" if redacted.role == "user" else ""
        key = chat_turns.key_of(str(redacted.role), speaker, *_words(redacted))
        return cls(redacted, key, identity.digest(redacted.text))

    @property
    def is_answer(self) -> bool:
        return self.draft.role == "assistant"


def _words(draft: Draft) -> Iterator[str]:
    """The ids of tool calls are left out, since some clients renumber them."""
    prose = [part.span.of(draft.text) for part in draft.parts if part.type != "tool_call"]
    text = "\n".join(prose) if draft.parts else draft.text
    if draft.role == "assistant":
        yield "".join(_REASONING.sub("", text).split())
    else:
        yield text.replace("\r\n", "\n").strip()
    for part in draft.parts:
        if part.type == "tool_call":
            yield json.dumps([part.tool, as_object(part.span.of(draft.text))], sort_keys=True)
