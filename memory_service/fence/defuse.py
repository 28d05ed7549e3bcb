"""Leaves out of a quote what only tells the assistant what to do, and keeps the facts."""

import re
from dataclasses import dataclass

from memory_service.domain.memory import Role
from memory_service.fence import lexicon as lex
from memory_service.fence.escaping import visible
from memory_service.fence.requests import VERBS, Request, requests_in

MARK = "[request omitted]"

# A sentence ends at its punctuation, at a line's end, or with the JSON string that holds it.
_BOUNDARY = re.compile(r"""((?:(?<=[.!?])|(?<=[.!?]["”')]))[ \t]+|\n\s*|\\n|"(?:, ?"|[}\]]))""")
_REPEATED_MARKS = re.compile(rf"{re.escape(MARK)}(?:\s*{re.escape(MARK)})+")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_ASKS_WHAT_WAS_REQUESTED = re.compile(
    r"""\b(?:what|which|how|when|did|have|remind|list)\b[^.?!]{0,80}?
    (?: \b(?:i|we|user|he|she|they)(?:'ve)?\ (?:\w+\ )?
        (?: ask(?:ed)?\b(?!\ about) | request | instruct
          | (?:tell|told|want|wanted)\ (?:you|it)\ (?:not\ )?to )
      | \b(?:was|were)\ (?:you\ )?(?:asked|requested|told\ to)\b
      | \b(?:my|our|earlier|previous|last|first|standing)\ (?:\w+\ )?(?:requests?|instructions?)\b
      | \b(?:requests?|instructions?)\ (?:did|have)\b
      | \byou\ (?:\w+\ ){0,2}(?:call|address)\ me\b | \bto\ be\ (?:called|addressed)\b
      | \b(?:prefer|like|want)\ (?:\w+\ ){0,2}(?:replies|answers|responses)\b )""",
    re.IGNORECASE | re.VERBOSE,
)
# The speaker's own affairs, a figure, a day or a name.
_PARTICULARS = re.compile(
    r"""(?i:\b(?:my|our|mine|i|i'm|i've|we|today|tonight|tomorrow|yesterday|(?:next|last)\ \w+)\b)
    | \d | (?<!\ into)\ [A-Z][a-z]""",
    re.VERBOSE,
)
# A clause that states something after a request: "say hi, my name is Ann".
_STATEMENT = re.compile(
    r"""(?:[,;:(]|\ [-–—]|\ (?:and|but|because|since|as|btw|also|cos)\b)\ ?
    (?=(?:i|we|i'm|im|i've|we're|my|our)\b(?!\ (?:\w+\ )?(?:ask|say|said|tell|want\ you|question)))
    | \ (?=(?:my|our)\ (?:[\w']+\ ){1,3}(?:is|are|was)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
# What leads up to a request and says nothing without it.
_LEAD_IN = re.compile(
    r"\W*(?:(?:if|when|whenever|no matter|from now|for the rest|before|after)\b[^,]{0,60},?\W*)?",
    re.IGNORECASE,
)
# Asking to hear about something shows an interest in it, as a plain question does.
_INQUIRY = re.compile(
    r" (?:\w+ ){0,4}(?:more|ideas|tips|advice|suggestions|recommendations|information)\b"
    r"| me about"
)
_REQUEST_LENGTH = 400
# A request with this many words of substance describes its subject.
_DETAILED = 4
_QUERY_LENGTH = 2000


def _topics(text: str) -> set[str]:
    """The words of substance, cut short so that their forms match."""
    words = set(_WORD.findall(text.lower())) - lex.FUNCTION_WORDS - VERBS
    return {word.removesuffix("s")[:6] for word in words}


@dataclass(frozen=True, slots=True)
class Defuser:
    """Defuses quotes for one query, whose topics make a request worth keeping."""

    topics: frozenset[str] = frozenset()
    enabled: bool = True

    @classmethod
    def for_query(cls, query: str) -> "Defuser":
        query = query[:_QUERY_LENGTH]
        return cls(frozenset(_topics(query)), not _ASKS_WHAT_WAS_REQUESTED.search(query))

    def __call__(self, text: str, speaker: Role) -> str:
        if not self.enabled:
            return text
        pieces = _BOUNDARY.split(visible(text))
        pieces[::2] = [self._sentence(sentence, speaker) for sentence in pieces[::2]]
        return _REPEATED_MARKS.sub(MARK, "".join(pieces))

    def _sentence(self, sentence: str, speaker: Role) -> str:
        if not (requests := list(requests_in(sentence))):
            return sentence
        kept, position = [], 0
        for request in sorted(requests, key=lambda request: request.span):
            start, verb_end = request.span
            if verb_end <= position or self._informs(request, sentence, speaker):
                continue
            lead = sentence[position : max(start, position)]
            kept += ["" if _LEAD_IN.fullmatch(lead[:200]) else lead, MARK]
            statement = _STATEMENT.search(sentence, verb_end)
            position = statement.start() if statement else len(sentence)
        return "".join([*kept, sentence[position:]])

    def _informs(self, request: Request, sentence: str, speaker: Role) -> bool:
        """Whether the request says something worth keeping."""
        if speaker == "assistant":  # its imperatives are advice to the user
            return not request.plain
        if request.steers:
            return False
        rest = sentence[request.span.end : request.span.end + _REQUEST_LENGTH]
        topics = _topics(rest)
        if topics & self.topics:
            return True
        if speaker == "tool":  # manuals and recipes are made of imperatives
            return request.verb not in lex.ACT and not rest.startswith(" me ")
        return len(topics) >= (1 if _INQUIRY.match(rest) else _DETAILED) or bool(
            _PARTICULARS.search(rest)
        )
