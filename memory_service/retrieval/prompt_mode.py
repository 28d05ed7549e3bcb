"""Prompt mode: keeping only what helps to answer a message, which is often nothing."""

from collections.abc import Iterable, Iterator

from memory_service.domain.recall import Found, Silence
from memory_service.retrieval.evidence import Evidence
from memory_service.retrieval.intent import Intent
from memory_service.text.keywords import content_terms

_LIKELY = 0.5
_ON_THE_SUBJECT = 0.3  # in closeness; "I have 2 dogs" has every word of "What is 2+2?"
_NEAR_REPEAT = 0.85  # the share of their keywords that two quotes have in common


def is_small_talk(intent: Intent) -> bool:
    """Tell whether a message needs no search at all, as "Thanks!" does."""
    return intent.kind.needs_no_memory > _LIKELY and intent.kind.small_talk > intent.kind.general


def silence_for(evidence: Evidence) -> Silence | None:
    """Say why a message that was searched for gets no quotes, if it gets none.

    A question may look general and yet be about this space: "What is Kestrel?" is, if the user has
    spoken of a project of that name.
    """
    if evidence.kind.needs_no_memory > _LIKELY and not _is_spoken_of(evidence):
        return "general_question"
    return None


def without_near_repeats(found: Iterable[Found]) -> Iterator[Found]:
    """Pass over a quote that says what a better one by the same speaker does."""
    seen: list[tuple[str | None, set[str]]] = []
    for hit in found:
        terms = content_terms(hit.passage)
        rivals = (other for name, other in seen if name == hit.memory.name)
        if not any(_is_near_repeat(terms, other) for other in rivals):
            seen.append((hit.memory.name, terms))
            yield hit


def _is_near_repeat(terms: set[str], other: set[str]) -> bool:
    """Compare two quotes' keywords. Ones that differ in a figure say different things."""
    if not len(terms & other) >= _NEAR_REPEAT * len(terms | other) > 0:
        return False
    return not any(character.isdigit() for term in terms ^ other for character in term)


def _is_spoken_of(evidence: Evidence) -> bool:
    """Look for a statement on the subject. The surer the head, the more words it must share."""
    if not evidence.count:
        return False
    told = ~evidence.by_assistant & (evidence.trait("only_asks") == 0)
    sure = (evidence.kind.needs_no_memory - _LIKELY) / (1 - _LIKELY)
    matches = (evidence.coverage > 0.99 * sure) & (evidence.closeness > _ON_THE_SUBJECT)
    return bool(evidence.named) or bool((told & matches).any())
