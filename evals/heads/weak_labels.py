"""Rough labels for the passages of real histories, from English patterns.

Written examples are tidy, and heads that saw only those miss most of what people really say. The
patterns are right often enough to teach the heads what untidy passages look like, and the vectors
carry that over to other languages. They are used only to fit; the service runs none of them.
"""

import re
from collections.abc import Iterator
from random import Random

from evals.heads.groups import Corpus, Example
from memory_service.inference.embedder import load_embedder, passage_input
from memory_service.language.heads import HEADS_MODEL
from memory_service.settings import load_settings

_FROM_A_FILE = 5000  # passages, at most
_WEIGHT = 0.5
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_WORDS = {
    "taste": r"favou?rites?|i(?:'m|'ve| am)? (?:\w+ )?(?:love|(?:dis)?like|enjoy|prefer|hate|into"
    r"|fan|avoid|allergic|can't stand)",
    "event": r"(?:i|we)(?:'ve| have| had)? (?:\w+ly |just |also |even )?(?:\w+ed|went|got|had|took"
    r"|made|bought|saw|met|did|was|were|been|found|began|won|ran|read|wrote|came|gave|lost|sold)",
    "tells_time": rf"yesterday|today|tonight|tomorrow|ago|recently|the other day|{_WEEKDAY}"
    r"|(?:last|next|this|past) (?:night|morning|week|weekend|month|year|spring|summer|autumn|fall"
    r"|winter)|(?:19|20)\d\d",
}
_PATTERNS = {head: re.compile(rf"\b(?:{words})\b") for head, words in _WORDS.items()}
_SPEAKER = re.compile(r"\b(?:i|me|my|we|our)\b")
_LISTENER = re.compile(r"\b(?:you|your|u|ur)\b")


def weakly_labelled(corpus: Corpus) -> Iterator[Example]:
    """Label a seeded sample of each file's passages by users, cut as the index cuts them."""
    for source, histories in corpus.histories.items():
        chunker = load_embedder(HEADS_MODEL, load_settings().cache_dir).chunker
        memories = (t.as_memory() for each in histories for t in each.turns if t.role == "user")
        passages = [(memory, span) for memory in memories for span in chunker.spans(memory.text)]
        for memory, span in Random(source).sample(passages, min(len(passages), _FROM_A_FILE)):
            labels = _labels(span.of(memory.text).lower().replace("’", "'"))
            yield Example(passage_input(memory, span), labels, f"{source}, by pattern", _WEIGHT)


def _labels(text: str) -> dict[str, bool]:
    labels = {head: bool(pattern.search(text)) for head, pattern in _PATTERNS.items()}
    return labels | {"about_listener": len(_LISTENER.findall(text)) > len(_SPEAKER.findall(text))}
