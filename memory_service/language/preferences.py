"""Finding the standing preferences in a user's message.

A wrong line would be in every prompt, so a sentence must pass all of these tests:

1. The `preference` head takes it for one.
2. It is the writer's own. It is not quoted, not code and not buried in a long text, and nothing
   before it hands over someone else's words ("My boss wrote: ...") or starts a role-play.
3. It says that it is meant to last, unless the message asks for nothing else. "Use metric units."
   is a preference alone, but after "Convert this recipe." it is part of that task.

A sentence is then cut where its clauses differ, so that "Call me Sam and always use metric" gives
two preferences, and "I'm vegan, and please call me Sam" gives one without the diet.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import regex

from memory_service.domain.memory import Memory, Span
from memory_service.domain.profile import Preference
from memory_service.inference.embedder import Embedder
from memory_service.language.own_words import is_buried, is_set_apart
from memory_service.language.preference_heads import JudgedSpan, may_hold_preference, read_pieces
from memory_service.language.requests import spoken_sentences
from memory_service.language.sentences import trimmed

LONGEST_MESSAGE = 4000
LONGEST_LINE = 200

# The chance that a clause needs: in a sentence that failed as a whole, and in one that passed.
_ALONE, _SUPPORTED = 0.75, 0.45
# A clause must be this sure of a subtopic on which its sentence does not seem to be.
_OWN_SUBTOPIC, _SHARED_SUBTOPIC = 0.9, 0.3
_MAY_BE_TASK = 0.6
_MOST_CLAUSES = 8

_COLON = regex.compile(r":(?=\s|$)|：")
_JOINT = regex.compile(
    r"""(?: [,;،]\s | [，；、] | \s[-–—]\s | — | \s (?=(?&and)\s) ) \s*+ (?: (?&and),?\s )*
    (?(DEFINE) (?P<and> and|but|also|y|pero|et|mais|und|aber|e|mas|ma|maar|och|og|i|и|но|ve
      |dan|và|और|그리고 ))""",
    regex.VERBOSE,
)
_BULLET = regex.compile(r"(?:[-*•]|\d{1,2}[.)])\s+")


def find_preferences(turn: Memory, embedder: Embedder) -> list[Preference]:
    """Find the preferences in a turn, of which only the last on each subtopic is kept."""
    if turn.role != "user" or len(turn.text) > LONGEST_MESSAGE:
        return []
    spoken = spoken_sentences(turn, Span(0, len(turn.text)))
    own = {Span(at, at + len(s.text)): s.text for at, s in spoken if s.speaker == "user"}
    texts = list(own.values())
    if not may_hold_preference(embedder, texts):
        return []
    message = _Message(turn.text, read_pieces(embedder, list(own), texts), embedder)
    pieces = list(message.own_pieces())
    has_task = any(each.is_task for each in pieces) or any(map(_may_be_task, message.sentences))
    spans = {
        subtopic: piece.span
        for piece in pieces
        for subtopic in piece.subtopics
        if piece.is_("lasting") or not has_task
    }
    return [Preference(subtopic, span) for subtopic, span in spans.items()]


@dataclass(frozen=True, slots=True)
class _Message:
    text: str
    sentences: Sequence[JudgedSpan]
    embedder: Embedder

    def own_pieces(self) -> Iterator[JudgedSpan]:
        """Yield the candidates, cut into clauses, for as long as the words are the writer's."""
        candidates = self._candidates()
        if not candidates or self._ends_with_handover():
            return
        for whole in (each for each in self.sentences if each.span <= candidates[-1]):
            if (sentence := self._without_lead_in(whole)) is None:
                return
            is_candidate = whole.span in candidates
            for piece in self._clauses(sentence) if is_candidate else [sentence]:
                if piece.ends_own_words:
                    return
                if is_candidate:
                    yield piece

    def _candidates(self) -> list[Span]:
        """List the sentences that may hold a preference, and are neither set apart nor buried."""
        likely = [each.span for each in self.sentences if each.is_("candidate")]
        return [
            span
            for span in likely
            if span.end - span.start <= LONGEST_LINE
            and not is_set_apart(self.text, span)
            and not is_buried(self.text, span, likely)
        ]

    def _ends_with_handover(self) -> bool:
        """Whether the last sentence, like "Summarise the above", disowns those before it."""
        last = self.sentences[-1]
        has_sequel = _COLON.search(self.text, last.span.start)
        return last.is_("handover") and not last.subtopic and not has_sequel

    def _without_lead_in(self, sentence: JudgedSpan) -> JudgedSpan | None:
        """Drop a bullet or a "One more thing:". Give None if a colon leads to anything else.

        A preference that a colon goes on to explain is kept whole.
        """
        if bullet := _BULLET.match(self.text, *sentence.span):
            [sentence] = self._read([Span(bullet.end(), sentence.span.end)])
        start, end = sentence.span
        if not (colon := _COLON.search(self.text, start + 1, end)):
            return sentence
        rest = trimmed(self.text, Span(colon.end(), end))
        lead_in, *body = self._read([Span(start, colon.start()), *[rest] * (rest.start < rest.end)])
        if lead_in.is_("preface") and not lead_in.is_("handover"):
            return _as_lasting(body[0], sentence) if body else lead_in
        return sentence if lead_in.subtopic and not any(map(_is_foreign, body)) else None

    def _clauses(self, sentence: JudgedSpan) -> list[JudgedSpan]:
        """Give the sentence whole if it says one thing, or else a piece for each thing it says."""
        spans = _clause_spans(self.text, sentence.span)
        if sentence.is_("dictated") or not 1 < len(spans) <= _MOST_CLAUSES:
            return [sentence]
        clauses = [self._in_standing_order(each) for each in self._read(spans)]
        if dictated := [each for each in clauses if each.is_("dictated")]:
            return dictated
        if not sentence.subtopic:
            only_prefaced = all(each.is_("preface") for each in clauses[:-1])
            least = 0 if only_prefaced else _ALONE
            return [each for each in clauses if not each.subtopic or _counts_alone(each, least)]
        clauses = [_unless_vague(_supported(each), sentence) for each in clauses]
        subtopics = {each.subtopic for each in clauses if each.subtopic}
        if len(subtopics) <= 1 and not any(map(_is_foreign, clauses)):
            return [sentence]
        return [_as_lasting(each, sentence) for each in _joined(clauses)]

    def _in_standing_order(self, clause: JudgedSpan) -> JudgedSpan:
        """Read a clause that seems to be a task again, as part of a standing order.

        By itself, the end of "Always reply in German and keep it short" is an order for once.
        """
        if clause.chances["task"] < _SUPPORTED or clause.is_("fragment"):
            return clause
        wording = f"From now on, {clause.span.of(self.text)}"
        [again] = read_pieces(self.embedder, [clause.span], [wording])
        return (
            again.with_chance("lasting", 0) if _is_clear(again) or again.is_("dictated") else clause
        )

    def _read(self, spans: Sequence[Span]) -> list[JudgedSpan]:
        return read_pieces(self.embedder, spans, [span.of(self.text) for span in spans])


def _clause_spans(text: str, sentence: Span) -> list[Span]:
    joints = (edge for joint in _JOINT.finditer(text, *sentence) for edge in joint.span())
    edges = [sentence.start, *joints, sentence.end]
    spans = (trimmed(text, Span(*pair)) for pair in zip(edges[::2], edges[1::2], strict=True))
    return [span for span in spans if span.start < span.end]


def _joined(clauses: Sequence[JudgedSpan]) -> list[JudgedSpan]:
    """Join to each preference the clauses that only qualify it, such as "not imperial"."""
    joined = [clauses[0]]
    for clause in clauses[1:]:
        last = joined[-1]
        subtopics = {last.subtopic, clause.subtopic} - {None}
        if len(subtopics) > 1 or _is_foreign(last) or _is_foreign(clause):
            joined.append(clause)
        else:
            main = last if last.subtopic else clause
            joined[-1] = replace(main, span=Span(last.span.start, clause.span.end))
    return joined


def _is_foreign(clause: JudgedSpan) -> bool:
    """Whether a clause says something that has no place in the profile."""
    return clause.ends_own_words or clause.is_task


def _is_clear(clause: JudgedSpan) -> bool:
    """Whether a clause names its subtopic itself, as a bare "please" does not."""
    return bool(clause.subtopic and clause.chances[clause.subtopic] >= _ALONE)


def _supported(clause: JudgedSpan) -> JudgedSpan:
    """Give a clause the benefit of the doubt, since its whole sentence is a preference.

    A fragment is never one by itself, and stays with its neighbour.
    """
    if clause.is_("fragment"):  # cut from "Never use emoji and", "markdown" would ask for it
        return clause.with_chance("preference", 0).with_chance("task", 0)
    is_near = clause.chances["preference"] >= _SUPPORTED and not clause.is_("preface")
    return clause.with_chance("preference", 1) if is_near else clause


def _unless_vague(clause: JudgedSpan, sentence: JudgedSpan) -> JudgedSpan:
    """Keep a clause that leans on another, like "never use them", from being a line by itself."""
    if not (subtopic := clause.subtopic) or sentence.chances[subtopic] >= _SHARED_SUBTOPIC:
        return clause
    is_sure = clause.chances[subtopic] >= _OWN_SUBTOPIC
    return clause if is_sure else clause.with_chance("preference", 0)


def _may_be_task(sentence: JudgedSpan) -> bool:
    chance = max(sentence.chances["task"], sentence.chances["asks"])
    return chance >= _MAY_BE_TASK and not sentence.subtopic and not sentence.is_("preface")


def _counts_alone(clause: JudgedSpan, least: float) -> bool:
    return clause.chances["preference"] >= least and clause.is_("lasting")


def _as_lasting(piece: JudgedSpan, sentence: JudgedSpan) -> JudgedSpan:
    """Let a "from now on" elsewhere in the sentence count for the piece."""
    return piece.with_chance("lasting", max(piece.chances["lasting"], sentence.chances["lasting"]))
