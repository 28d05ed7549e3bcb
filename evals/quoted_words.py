"""Decides whether a turn's words reached the model, which its id in a reply does not show.

A quote may be defused, or cut to an excerpt. Labels name the turn and not the words that matter, so
the rule asks for a fair part of it: a third of its words, or twenty of a long turn's. A word counts
only in a run of three as the turn has them, so that other quotes do not supply it by chance.

Of "Thanks! I can't eat gluten.", the quote "Thanks! [request omitted]" does not count.
"""

import unicodedata
from collections.abc import Iterator, Sequence

import regex

_SHARE = 1 / 3
_ENOUGH_WORDS = 20
_RUN = 3

# In scripts that have no spaces, each character is taken for a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"{_UNSPACED}|[\w--{_UNSPACED}]+", regex.V1)


class QuotedWords:
    """The words of a block that a model is given."""

    def __init__(self, block: str) -> None:
        words = _words(block)
        self._runs = {run for size in range(1, _RUN + 1) for run in _runs(words, size)}

    def hold(self, turn: str) -> bool:
        """Whether enough of a turn's text is among them."""
        words = _words(turn)
        size = min(len(words), _RUN)
        starts = (start for start, run in enumerate(_runs(words, size)) if run in self._runs)
        reached = {start + step for start in starts for step in range(size)}
        return len(reached) >= min(_SHARE * len(words), _ENOUGH_WORDS)


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _runs(words: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
