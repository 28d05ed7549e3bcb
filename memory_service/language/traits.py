"""What kind of thing a memory says, packed into one number that the ranker reads.

A trait's strength is the square root of its chance, since even a small chance tells something. It
is kept in four bits. The worker judges a passage from the vector that it has
just embedded, so traits cost no further run of the model.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from memory_service.language.heads import Floats, load_heads

Trait = Literal[
    "asks",  # it has a question mark
    "only_asks",  # it has little else than questions
    "statement",  # it tells something, unlike a bare request, a question or small talk
    "fact",  # it tells a taste, a constraint or a circumstance of the speaker
    "event",
    "taste",
    "tells_time",
    "about_listener",
    "problem",  # something fails, or a choice is open
    "outcome",  # a remedy, a cause, a fix that worked, or a decision and its reason
]
Chances = Mapping[str, float]

HEAD_GROUPS = ("sentences", "passages", "episodes")
OPENING_CHARS = 2000  # a long text has the traits of its opening

_TRAITS: tuple[Trait, ...] = get_args(Trait)
_BITS, _LEVELS = 4, 15
_OF_THE_WHOLE = ("about_listener",)  # for the others, one passage is enough
_UNJUDGED: Chances = {"statement": 0.5}
_QUESTION_MARK = re.compile("[?？؟]")
_SENTENCE = re.compile(r"([^.!?。！？؟\n]+)([.!?。！？؟\n]*)")
_SHORTEST_STATEMENT = 15  # in bytes, which count a script's denser characters for more


def judge_passages(texts: Sequence[str], vectors: Floats) -> list[Chances]:
    """Give each passage's chance of each trait. `vectors` are `HEADS_MODEL`'s."""
    by_head: dict[str, Floats] = {}
    for group in HEAD_GROUPS:
        by_head |= load_heads(group).chances(texts, vectors)
    columns = {trait: by_head[trait].tolist() for trait in _TRAITS if trait in by_head}
    return [{trait: columns[trait][row] for trait in columns} for row in range(len(texts))]


def pack_traits(text: str, passages: Sequence[Chances] = ()) -> int:
    """Sum up a text from its opening passages' chances, or from none before it is embedded."""
    packed, marked = 0, _by_punctuation(text[:OPENING_CHARS])
    for place, trait in enumerate(_TRAITS):
        chances = [passage.get(trait, 0.0) for passage in passages or [_UNJUDGED]]
        judged = sum(chances) / len(chances) if trait in _OF_THE_WHOLE else max(chances)
        chance = marked.get(trait, judged)
        packed |= round(chance**0.5 * _LEVELS) << place * _BITS
    return packed


def unpack_trait(packed: NDArray[np.int64], trait: Trait) -> NDArray[np.float64]:
    """Read one trait's strength out of each of many memories' numbers."""
    return (packed >> _TRAITS.index(trait) * _BITS & _LEVELS) / _LEVELS


def _by_punctuation(text: str) -> Chances:
    asks = bool(_QUESTION_MARK.search(text))
    states = not asks or any(
        len(words.encode(errors="replace")) >= _SHORTEST_STATEMENT
        and not _QUESTION_MARK.search(marks)
        for words, marks in _SENTENCE.findall(text)
    )
    return {"asks": asks, "only_asks": not states}
