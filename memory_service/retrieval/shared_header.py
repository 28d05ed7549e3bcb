"""Taking off a query the header that a gateway puts before every message.

Left on, the headers would match each other better than any content does. There is no list of
their forms: a header is a start of the query whose words most recent turns have too.

    [telegram | Ann | 09:14] Where do I live?    ->    Where do I live?
"""

import re
from collections import Counter
from collections.abc import Sequence

HEADER_CHARS = 400
RECENT_TURNS = 16

_FEWEST_TURNS = 4
_MOST_TURNS_SHARE = 0.7
_FEWEST_SHARED_WORDS = 2
_WORD = re.compile(r"[^\W\d_]+|\d+")
# A header ends at a mark that prose would not put there, so a habit of speech is not taken for one.
_FIELD_END = re.compile(r"[\])}>】|\n]+|:\s|：|\s[-–—·]\s|```")


def may_have_header(query: str) -> bool:
    """Whether a query has any mark at which a header could end. Most have none."""
    return bool(_FIELD_END.search(query, 0, HEADER_CHARS))


def without_shared_header(query: str, recent_turns: Sequence[str]) -> str:
    """Cut the query at the field's end up to which shared words most outnumber the others."""
    ends = [mark.end() for mark in _FIELD_END.finditer(query, 0, HEADER_CHARS)]
    if not ends or len(recent_turns) < _FEWEST_TURNS:
        return query
    counts = Counter(word for turn in recent_turns for word in set(_words(turn)))
    least = _MOST_TURNS_SHARE * len(recent_turns)
    cut, best, balance, read = 0, _FEWEST_SHARED_WORDS - 1, 0, 0
    for end in ends:
        words = _words(query[read:end])
        balance += sum(1 if counts[word] >= least else -1 for word in words)
        if balance > best or (0 < cut == read and not words):
            cut, best = end, balance
        read = end
    return query[cut:].strip() or query


def _words(text: str) -> list[str]:
    """List the words, with every number as the same one: a header's time differs in each turn."""
    return ["0" if word.isdigit() else word for word in _WORD.findall(text)]
