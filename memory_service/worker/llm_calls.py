"""What the summary and the reviewer share: showing turns to the LLM, and taking text from it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from memory_service.domain.memory import Draft, Memory, Part, Span
from memory_service.fence.block import enclose, shown_entry
from memory_service.inference.llm import Llm, LlmError, PromptTooLongError
from memory_service.store import jobs, memories
from memory_service.store.database import Transaction
from memory_service.text.fence_tags import without_blocks
from memory_service.text.tokens import count_tokens, longest_fit
from memory_service.worker.job_steps import BatchState

T = TypeVar("T")

# Tokens of turns in one call. Each is tried if the one before was too much for the model.
_ROOMS = (6000, 3000, 1500, 750, 375)
_MOST_A_TURN, _LEAST_A_PART = 1000, 125
_LEAST_ANSWER = 500


@dataclass(frozen=True, slots=True)
class ShownTurns:
    """Turns as they are shown to the LLM.

    `entries` go inside the fence. They cover the turns `read`, of which those `shown` had words.
    """

    entries: tuple[str, ...]
    read: tuple[Memory, ...]
    shown: tuple[Memory, ...]


@dataclass(frozen=True, slots=True)
class LlmCaller:
    """Asks the LLM about stored text, and makes its answers fit to store.

    `admit` applies the limits and the redaction that all stored text passes.
    """

    llm: Llm | None
    admit: Callable[[Draft], tuple[Draft, int]]

    def ask(self, use: str, task: str, entries: Sequence[str], cue: str, room: int) -> str:
        """Call the LLM, and return its answer.

        `task` instructs, `entries` go inside the fence, and `cue` follows it.
        """
        if self.llm is None:
            raise LlmError("This job needs an LLM. Set MEMORY_LLM_MODEL where the worker runs.")
        messages = [
            {"role": "system", "content": task},
            {"role": "user", "content": f"{enclose(entries)}\n\n{cue}"},
        ]
        # Far more than is kept, since a reasoning model's thinking counts against it.
        return self.llm.complete(messages, use=use, max_tokens=max(room // 2, _LEAST_ANSWER))

    def redact_and_cut(self, text: str, max_tokens: int) -> str:
        """Redact the LLM's text, and then cut it to `max_tokens`.

        Cutting first could leave half of a secret.
        """
        draft, _ = self.admit(Draft(kind="summary", text=without_blocks(text).strip()))
        if not (text := draft.text):
            raise LlmError("The LLM only repeated what it was shown.")

        def cut(length: int) -> str:
            return text[:length] + "…" * (length < len(text))

        return cut(longest_fit(cut, len(text), max_tokens))


def retry_with_less_room(attempt: Callable[[int], T]) -> T:
    """Call `attempt` with less and less room, until its prompt fits the model."""
    for room in _ROOMS[:-1]:
        with suppress(PromptTooLongError):
            return attempt(room)
    return attempt(_ROOMS[-1])


def show_turns(turns: Sequence[Memory], room: int, *, with_tools: bool) -> ShownTurns:
    """Render as many of the first turns as fit in `room` tokens, and at least one.

    A long turn shows only its start.
    """
    most = min(room, _MOST_A_TURN)
    entries, read, shown = list[str](), list[Memory](), list[Memory]()
    for turn in turns:
        pieces = list(_pieces(turn, with_tools))[: most // _LEAST_A_PART]
        said = "".join(render_entry(piece, most // len(pieces)) for piece in pieces)
        if (room := room - count_tokens(said)) < 0 and read:
            break
        read.append(turn)
        if said:
            entries.append(said)
            shown.append(turn)
    return ShownTurns(tuple(entries), tuple(read), tuple(shown))


def render_entry(memory: Memory, room: int) -> str:
    """Render a memory as one entry of the fence, within `room` tokens."""
    return shown_entry(memory, Span(0, len(memory.text)), room)[0]


def all_still_exist(tx: Transaction, basis: Collection[Memory]) -> bool:
    """Say whether none of these memories has been erased or edited since it was read."""
    pks = {memory.pk for memory in basis}
    return memories.existing(tx, pks) == pks


def keep_queued(tx: Transaction, state: BatchState) -> None:
    """Forget the job's failures, and leave it queued to look for more turns."""
    jobs.advance(tx, [(job, job.task, job.cursor) for job in state.current])


def _pieces(turn: Memory, with_tools: bool) -> Iterator[Memory]:
    """Yield each part of a turn as a memory, without the recalled blocks posted back in it."""
    for part in turn.parts or [Part("text", Span(0, len(turn.text)))]:
        is_prose = part.type == "text" and turn.role != "tool"
        if (is_prose or with_tools) and (text := without_blocks(part.span.of(turn.text)).strip()):
            yield replace(turn, text=text, parts=(replace(part, span=Span(0, len(text))),))
