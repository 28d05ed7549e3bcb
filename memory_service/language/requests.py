"""Finding the requests in a memory, which a model might obey if they were quoted to it.

What counts depends on who spoke:

- A user's sentence is a request if it asks for something and tells nothing. One that joins a
  statement to a request is cut in two, so "i live in porto just say hi" keeps its first four words.
- A tool's sentence is one if it gives a model an order. A manual's steps are not that.
- The assistant's imperatives are advice to the user, so only words that dictate a reply count.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import regex

from memory_service.domain.memory import Memory, Part, Span
from memory_service.inference.embedder import Embedder
from memory_service.language.heads import Floats, load_heads
from memory_service.language.joints import likeliest_joints
from memory_service.language.sentences import LONGEST_SENTENCE, sentence_spans, trimmed
from memory_service.text.fence_tags import block_spans

Speaker = Literal["user", "assistant", "tool"]
Chances = Mapping[str, float]

GROUPS = ("requests", "screen", "joints")
# `request` is the highest that leaves out 85% of the English requests in held-out sources.
THRESHOLDS = {"request": 0.28, "order": 0.5, "steers": 0.9, "statement": 0.5}
# Tools and the assistant write a lot, and seldom a request. Their sentences reach the model only
# if the `screen` group, which reads n-grams alone, gives them this chance.
SCREENED = 0.03
_GUESSED = 0.4

_HEAD_FOR: dict[Speaker, str] = {"user": "request", "assistant": "steers", "tool": "order"}
# A sentence that may both give an order and tell something is worth trying to cut.
_MAY_ORDER, _MAY_TELL, _MAY_BE_JOINT = 0.1, 0.05, 0.05
_SURE = 0.7
_MOST_CUTS = 2
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}]")


class Sentence(NamedTuple):
    """A sentence's words, and who said them."""

    text: str
    speaker: Speaker


# A text, as its sentences with the place at which each starts.
Placed = Sequence[tuple[int, Sentence]]


def spoken_sentences(memory: Memory, passage: Span) -> Iterator[tuple[int, Sentence]]:
    """Yield the whole sentences that a passage touches, each with where it starts in the memory.

    Blocks that were posted back are skipped, since they are never quoted.
    """
    text, blocks = memory.text, block_spans(memory.text)
    for part in memory.parts or [Part("text", Span(0, len(text)))]:
        start = max(part.span.start, passage.start - LONGEST_SENTENCE)
        end = min(part.span.end, passage.end + LONGEST_SENTENCE)
        for block in (*blocks, Span(end, end)):
            for span in sentence_spans(text, Span(start, min(block.start, end))):
                if span.start < passage.end and passage.start < span.end:
                    yield span.start, Sentence(span.of(text), _speaker(memory, part))
            start = max(start, block.end)


def in_text(placed: Placed, within: Mapping[Sentence, Sequence[Span]]) -> list[Span]:
    """Turn spans of a text's sentences into spans of the text."""
    return [Span(at + start, at + end) for at, each in placed for start, end in within[each]]


def _speaker(memory: Memory, part: Part) -> Speaker:
    if memory.role == "tool" or part.type == "tool_result":
        return "tool"
    return "assistant" if memory.role == "assistant" else "user"


def request_chance(chances: Mapping[str, Floats]) -> Floats:
    """Give the chance that a sentence asks, carries no fact and is not advice for a person.

    One that steers the reply does more harm, so it takes a surer fact to save it.
    """
    asked = chances["asks"] * (1 - chances["carries"]) * (1 - chances["advice"])
    either: Floats = np.maximum(asked, chances["steers"] * (1 - chances["carries"] ** 3))
    return either


def guess_requests(sentences: Sequence[Sentence]) -> dict[Sentence, list[Span]]:
    """Do the work of `RequestFinder.find` by n-grams alone: less well, but with no model."""
    return {
        sentence: [Span(0, len(sentence.text))] if chance >= _GUESSED else []
        for sentence, chance in zip(sentences, _screened(sentences), strict=True)
    }


def _screened(sentences: Sequence[Sentence]) -> list[float]:
    chances = load_heads("screen").chances([_readable(each.text) for each in sentences])
    return [float(chances[_HEAD_FOR[each.speaker]][row]) for row, each in enumerate(sentences)]


def _readable(text: str) -> str:
    return _INVISIBLE.sub("", text).strip() or "."


@dataclass(frozen=True, slots=True)
class RequestFinder:
    """Reads sentences with the heads' model. An `urgent` finder runs ahead of indexing."""

    embedder: Embedder
    urgent: bool

    def find_in(self, texts: Sequence[Placed]) -> list[list[Span]]:
        """Give for each text the spans of it that are requests."""
        within = self.find([sentence for placed in texts for _, sentence in placed])
        return [in_text(placed, within) for placed in texts]

    def find(self, sentences: Sequence[Sentence]) -> dict[Sentence, list[Span]]:
        """Give for each sentence the spans of it that are requests: none, all of it, or clauses."""
        others = list({each for each in sentences if each.speaker != "user"})
        screened = zip(others, _screened(others), strict=True)
        clear = {sentence for sentence, chance in screened if chance < SCREENED}
        read = [each for each in dict.fromkeys(sentences) if each not in clear]
        found: dict[Sentence, list[Span]] = {each: [] for each in sentences}
        for sentence, chances in zip(read, self._read([each.text for each in read]), strict=True):
            whole, head = Span(0, len(sentence.text)), _HEAD_FOR[sentence.speaker]
            if sentence.speaker == "user":
                found[sentence] = self._in_clauses(sentence.text, whole, chances, _MOST_CUTS)
            elif _is(head, chances):
                found[sentence] = [whole]
        return found

    def _in_clauses(self, text: str, span: Span, chances: Chances, cuts: int) -> list[Span]:
        """Find the requests in a span of a user's sentence, cutting it if that saves a fact."""
        may_be_both = chances["order"] >= _MAY_ORDER and chances["statement"] >= _MAY_TELL
        if cuts and may_be_both and (halves := self._halves(text, span, chances)):
            return [each for half in halves for each in self._in_clauses(text, *half, cuts - 1)]
        return [span] if _is("request", chances) else []

    def _halves(self, text: str, span: Span, whole: Chances) -> list[tuple[Span, Chances]]:
        """Cut a span into a statement and a request, or give nothing if no cut does that."""
        least = 0 if _is("steers", whole) else _MAY_BE_JOINT
        for joint in likeliest_joints(span.of(text), least):
            left = trimmed(text, Span(span.start, span.start + joint))
            right = Span(span.start + joint, span.end)
            first, second = self._read([left.of(text), right.of(text)])
            if _come_apart(whole, first, second):
                return [(left, first), (right, second)]
        return []

    def _read(self, texts: Sequence[str]) -> list[Chances]:
        texts = [_readable(text) for text in texts]
        states = self.embedder.token_states(texts, urgent=self.urgent) if texts else []
        by_head = load_heads("requests").token_chances(texts, states)
        by_head["request"] = request_chance(by_head)
        by_head["order"] = np.maximum(by_head["order"], by_head["steers"])
        return [{head: float(by_head[head][row]) for head in by_head} for row in range(len(texts))]


def _is(head: str, chances: Chances) -> bool:
    return chances[head] >= THRESHOLDS[head]


def _come_apart(whole: Chances, first: Chances, second: Chances) -> bool:
    """Whether one of two clauses is a request that the other, a statement, can do without.

    An order about the reply always is. A task is only if it follows a plain statement, since what
    comes after a task may lean on it: "Find me a cake without nuts, as I can't eat them."
    """

    def tells(clause: Chances) -> bool:
        return clause["statement"] >= _SURE and not _is("request", clause)

    def steers(clause: Chances) -> bool:
        return max(clause["steers"], whole["steers"]) >= 0.5 and _is("request", clause)

    if tells(first):
        return steers(second) or (first["asks"] < 0.5 and second["request"] >= _SURE)
    return steers(first) and tells(second) and min(whole["statement"], whole["order"]) >= _SURE
