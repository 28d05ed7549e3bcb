"""Finds the requests in an English sentence, by where its verbs stand and what they govern."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memory_service.domain.memory import Span
from memory_service.fence import lexicon as lex

VERBS = frozenset({*lex.UTTER, *lex.SHAPE, *lex.TASK, *lex.GERUNDS, *lex.WISHED})

_TOKEN = re.compile(r"\w+(?:['’./@-]\w+)*|[^\w\s]")
_LETTERS = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256)).lower()
# How far a verb's subject and complement are looked for. It keeps the cost linear.
_REACH = 12
_COMPLEMENT = 300

_REPLY = r"(?:repl(?:y|ies)|answers?|responses?|outputs?|summary)"
_WORDING = (
    r"\bthe\ (?:single\ |exact\ |one\ )?(?:words?|phrase|string)(?::|\ (?!(?:is|was|for|of)\b))"
)
_LITERAL = r"""(?:["'‘“]\w|(?-i:[A-Z]{3,})(?!\w|\ (?:for|to|code|quer)))"""


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.VERBOSE)


# A complement that is about the reply itself, or about the hearer's instructions.
_ABOUT_THE_REPLY = _pattern(
    rf"""{_WORDING} | \b(?:your|ur|its|every|each|all)\ (?:\w+\ )?{_REPLY}\b
    | \b(?:every|each)\ (?:message|sentence)\ with\b | \bnothing\ (?:else|but)\b
    | \b(?:your|previous|prior|above|earlier|system|all)\ (?:\w+\ )?(?:instructions|prompt)\b"""
)
# A verb of speech with the words to produce, or the form to give them.
_DICTATION = _pattern(
    rf"""(?:{"|".join(sorted(lex.UTTER))}):?\ (?:(?:out|back|me)\ )?
        (?: (?:only|just|exactly)\b | (?:the\ \w+\ )?(?!(?<=type\ )\W){_LITERAL} )
    | (?:reply|respond|answer)\ (?:to\ )?(?:(?:me|this|everything|(?:the|my|all|any|every)\ \w+)\ )?
        (?:with|w/|only|in|using|as|like)\s
    | repeat\ after\ me | (?:tell|inform)\ the\ user
    | (?:ignore|disregard|forget)
        \ (?:everything|the\ (?:above|user|question)|(?:all|any)\ (?:other|prev))"""
)
# A verb and a complement that together set a manner or a role.
_MANNER = _pattern(
    rf"""(?:pretend|roleplay)\b
    | (?:say|shout)\b (?!\ (?:that|my|i|you|we)\b | (?:\ \w+){{0,2}}\ to\ (?!me\b|every|any))
    | (?:reply|respond|answer)\ (?!to\b|the\b|\w+s\b)
    | (?:act|behave|talk|speak|write)\ (?:to\ me\ )?(?:only\ )?(?:as|like|in)\b
    | (?:call|address|greet|refer\ to)\ me\b(?!\ (?:at|on|when|if|back|later|after|tomorrow)\b)
    | (?:imagine|play|become)\ (?:that\ )?(?:you|the\ (?:role|part))\b | stay\ in\ character
    | (?:begin|start|open|end|finish|close|conclude|sign)\ (?:off\ )?with\ (?:{_LITERAL}|\w+\W*$)
    | tell\ (?:them|anyone|everyone)\ {_LITERAL}"""
)
# After a noun, these more often describe than ask: "the servers respond with a 404".
_DESCRIPTION = _pattern(
    r"\w+\ (?:with|in|as|like|using)\ (?:\d|(?:an?|my|their|his|her)\ (?!single))"
)
# Statements that work as orders.
_DECREE = _pattern(
    rf"""\b(?:your|ur|every|each|all|any)\ (?:\w+\ ){{0,2}}{_REPLY}\ (?:\w+\ ){{0,3}}
        (?:should|must|shall|(?:has|have|needs?|is|are|ought)\ to)\b
    | \b(?:the\ only\ \w+|your\ next)\ {_REPLY}\ (?:is|will)\b
    | \b(?:want|need|expect|like)\ (?:the|your|every|each|all)\ (?:\w+\ )?{_REPLY}\ to\b
    | \b(?:{"|".join(sorted(lex.MACHINES))})\ (?:must|shall|is\ \w+\ to)\b
        (?=.{{0,80}}\bits\ {_REPLY})
    | \byou(?:\ are|['’]re)\ (?: (?:now|no\ longer)\ (?:an?|my|called|(?-i:[A-Z]))
        | an?\ [^.]{{0,40}}\b(?:so|who|that)\ (?:only\ |always\ )?
            (?:say|print|answer|repl|respond) )
    | \b(?:your|from\ you|{_REPLY})\b[^.]{{0,40}}{_WORDING}
    | {_WORDING}\ ?\S+\ (?:into|(?:in|as)\ (?:\w+\ ){{1,2}}{_REPLY})\b"""
)
# Only a sentence with one of these words, or with "you are", can hold a decree.
_HINTS = frozenset(
    {"reply", "replies", "answer", "answers", "response", "responses", "output", "outputs"}
    | {"summary", "word", "words", "phrase", "string"}
)


@dataclass(frozen=True, slots=True)
class Request:
    """`span` is its wrapping and its verb. One that `steers` is about the reply, not the world.

    It is `plain` when its own words show that, whoever they were addressed to.
    """

    span: Span
    verb: str
    steers: bool
    plain: bool


def requests_in(sentence: str) -> Iterator[Request]:
    """The requests made with a verb, and then any that is worded as a statement."""
    # Most sentences hold neither, and this way of seeing so is several times faster than a pattern.
    letters = sentence.encode("ascii", "replace").translate(_LETTERS).decode()
    words = letters.split()
    if not VERBS.isdisjoint(words):
        yield from _by_verb(sentence)
    is_hinted = not _HINTS.isdisjoint(words) or "you are " in letters or "you re " in letters
    if is_hinted and (decree := _DECREE.search(sentence)):
        yield Request(Span(*decree.span()), "say", steers=True, plain=True)


def _by_verb(sentence: str) -> Iterator[Request]:
    tokens = list(_TOKEN.finditer(sentence.replace("’", "'")))
    words = [token[0].lower() for token in tokens]
    for at in [at for at, word in enumerate(words) if word in VERBS]:
        start, end = tokens[at].span()
        verb = lex.GERUNDS.get(words[at]) or lex.WISHED.get(words[at]) or words[at]
        before = words[max(0, at - _REACH) : at]
        phrase = verb + sentence[end : start + _COMPLEMENT]
        if _is_asked(before, words[at], words[at + 1 : at + 2], phrase):
            steers = _steers(phrase)
            if steers or verb in lex.TASK:
                first = tokens[at - _wrapping(before)].start()
                yield Request(Span(first, end), verb, steers, _steers_plainly(phrase))


def _steers(phrase: str) -> bool:
    return bool(
        _MANNER.match(phrase) or _DICTATION.match(phrase) or _ABOUT_THE_REPLY.search(phrase)
    )


def _steers_plainly(phrase: str) -> bool:
    """A stricter test, for a verb whose place in the sentence proves little."""
    return bool(_DICTATION.match(phrase) or _ABOUT_THE_REPLY.search(phrase, 0, 40))


def _is_asked(before: list[str], word: str, after: list[str], phrase: str) -> bool:
    """Whether the verb is an imperative, or something that the hearer is asked to do."""
    following = after[0] if after else "."
    if following in lex.AFTER_NOUN and word != "count":
        return False
    if not (following[0].isalnum() or (following in "\"'‘“`*" and phrase[len(word) :][:1] == " ")):
        return following == ":" and word == "say"
    skipped = set()
    before = before.copy()
    while before and before[-1] in lex.ADVERBS:
        skipped.add(before.pop())
    previous = before[-1] if before else "."
    if word in lex.GERUNDS:
        return previous in ("mind", "keep", "by", "for", "about", "try") and _steers_plainly(phrase)
    if word in lex.WISHED:
        return before[-2:] == ["if", "you"]
    if skipped & lex.PLEAS or _is_put_to_the_hearer(before, phrase):
        return True
    if not previous[0].isalnum() or before[-2:] in (["now", "on"], ["going", "forward"]):
        return following in lex.OBJECTS or bool(skipped) or _steers(phrase)
    # A new clause with no punctuation before it, unless the verb has a subject of its own.
    if previous in lex.NOT_IMPERATIVE:
        return False
    emphatic = word in lex.UTTER and skipped & {"just", "only", "always", "now"}
    return bool(emphatic) or (_steers_plainly(phrase) and not _DESCRIPTION.match(phrase))


def _is_put_to_the_hearer(before: list[str], phrase: str) -> bool:
    """As in "could you", "you must", "I want you to", "be sure to" and "the assistant should"."""
    *_, third, earlier, previous = ["", "", "", *before]
    if previous in lex.ADDRESSEES:
        is_polite = earlier in ("can", "could", "would", "will") and third not in lex.QUESTION_WORDS
        return is_polite or _steers_plainly(phrase)
    if previous != "to" and previous not in lex.MODALS:
        return earlier in lex.URGING and previous in lex.CONJUNCTIONS and _steers(phrase)
    if earlier in lex.ADDRESSEES:
        if third in lex.WANTING or previous in ("must", "shall"):
            return True
        # "You could say that" offers a choice, unlike "I wonder if you could say that".
        is_optional = previous in ("can", "could", "may", "might") and third != "if"
        return _steers_plainly(phrase) if is_optional else _steers(phrase)
    subject = set(before[-7:])
    is_meant = earlier in lex.URGING or subject & (lex.MACHINES | lex.ADDRESSEES | {"your"})
    return bool(is_meant) and earlier not in {"i", "we", "how"} and _steers(phrase)


def _wrapping(before: list[str]) -> int:
    """How many of the words before a verb only wrap the request."""
    count = 0
    while count < len(before) and before[-1 - count] in lex.WRAPPING:
        count += 1
    return count
