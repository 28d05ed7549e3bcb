"""Working out which turns one of the reviewer's findings rests on, and so what its date is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from memory_service.domain.memory import Draft, Memory
from memory_service.domain.times import with_offset
from memory_service.text.keywords import passage_vector
from memory_service.worker.llm_calls import ShownTurns
from memory_service.worker.review_prompts import FIND


@dataclass(frozen=True, slots=True)
class Finding:
    """A dated draft, the `turns` that it rests on, and the notes whose keys it may have copied."""

    draft: Draft
    turns: Sequence[Memory]
    borrowed_from: Sequence[Memory]


def trace(
    draft: Draft, cited: Collection[int], said: ShownTurns, known: Sequence[Memory]
) -> Finding:
    """Find what a draft was written from. `cited` are the turns that the LLM named, from 1.

    The LLM's word is checked, since a copy must go when its source is erased: a turn counts too if
    it holds a word of the draft that no cited turn does. If it named none, every turn counts, and
    the date is that of the latest among those that share the most words with the draft.
    """
    words = _terms(f"{draft.key} {draft.text}")
    shared = [words & _terms(entry) for entry in said.entries]
    named = [number - 1 for number in cited if 0 < number <= len(said.shown)]
    if named:
        unexplained = words.difference(*(shared[place] for place in named))
        turns = [t for n, t in enumerate(said.shown) if n in named or shared[n] & unexplained]
    else:
        turns, most = list(said.shown), max(map(len, shared))
        named = [place for place, common in enumerate(shared) if len(common) == most]
    latest = max((said.shown[place] for place in named), key=lambda turn: turn.created_at)

    foreign = words.difference(_terms(FIND), *shared)
    borrowed_from = [note for note in known if foreign & _terms(str(note.key))]
    return Finding(dated_as(draft, latest), turns, borrowed_from)


def dated_as(draft: Draft, memory: Memory) -> Draft:
    """Give a draft the time of a memory, with its writer's offset."""
    return replace(draft, created_at=with_offset(memory.created_at, memory.utc_offset))


def _terms(text: str) -> set[int]:
    return set(passage_vector(text.replace("-", " ")))
