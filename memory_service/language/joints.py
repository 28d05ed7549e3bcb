"""Finding where two clauses were joined, as in "i live in porto just say hi"."""

import regex

from memory_service.language.heads import load_heads

_CONTEXT_CHARS = 16
_MOST = 4
_GAP = regex.compile(r"(?<=\S)\s++(?=[^\s\-–—])|[，、；](?=\S)")


def gaps(sentence: str) -> list[int]:
    """The places at which a clause could begin: after a space, or a comma that takes none."""
    return [gap.end() for gap in _GAP.finditer(sentence)]


def around(sentence: str, gap: int) -> str:
    """What the head reads of a gap. The sides are swapped, since it attends to a text's ends."""
    before = sentence[max(0, gap - _CONTEXT_CHARS) : gap]
    return f"{sentence[gap : gap + _CONTEXT_CHARS]} ¦ {before}"


def likeliest_joints(sentence: str, least: float) -> list[int]:
    """The few gaps where a second clause most likely begins, with at least that chance."""
    places = gaps(sentence)
    chances = load_heads("joints").chances([around(sentence, gap) for gap in places])["joint"]
    best = (-chances).argsort(kind="stable")[:_MOST]
    return [places[row] for row in best if chances[row] >= least]
