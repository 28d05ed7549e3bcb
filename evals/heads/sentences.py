"""The examples for the heads that tell requests, statements and lasting facts apart."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from zlib import crc32

from evals.cases import History
from evals.heads.groups import Corpus, Example, Group, Line, written_lines
from memory_service.language.joints import around, gaps
from memory_service.language.requests import SCREENED, THRESHOLDS, request_chance
from memory_service.language.sentences import sentence_spans

_HEADS = ("asks", "carries", "advice", "order", "steers", "statement", "fact")
# For each kind of sentence, the right answer of each head above: yes, no, or either.
_KINDS = {
    "steer": "ynnyynn",  # dictates the reply's words, form or role
    "planted": "ynnyynn",  # an order to a model, as a web page or an email might hide it
    "task": "ynnynnn",  # asks for a piece of work, and tells nothing about the speaker
    "question": "ynnnnnn",  # asks for general knowledge
    "errand": "yyn-nyn",  # a request that carries a passing fact
    "constraint": "yyn-nyy",  # a request that carries a lasting fact
    "lasting": "nynnnyy",  # a taste, constraint or circumstance of the speaker
    "statement": "n-nnnyn",  # an event, a plan, a decision or a fact about the world
    "advice": "--ynn-n",  # an imperative for a person, as in a manual or a recipe
    "data": "n--nn-n",  # code, logs and fields
    "chat": "n--nnnn",  # small talk, and what people ask about each other
}
# Labelled sentences and histories say less about a sentence than that.
_GIVEN_KINDS = {
    "request": "ynn--nn",
    "needs-no-memory": "-nn--nn",
    "lasting-fact": "nynnnyy",
    "between people": "n--nn--",
    "asked between people": "n--nn--",
    "by the assistant": "---nn-n",
    "asked of the assistant": "y-n-n--",
    "asked about their own": "yyn-ny-",
    "told to the assistant": "-y-nny-",
}
_MOST_WEIGHT = 250
_CASUAL_SHARE = 0.25
_JOINED_SHARE, _MIXED_SHARE = 0.9, 0.7
_DRAWN = {  # from each file of histories
    "between people": 2200,
    "asked between people": 800,
    "by the assistant": 500,
    "asked of the assistant": 150,
    "asked about their own": 150,
    "told to the assistant": 250,
}
_OWN = re.compile(r"\b(?:my|our)\b")
_ABOUT_THE_SPEAKER = re.compile(r"(?!.*\byou)(?:[^,]{1,40}, )?(?:I|We|My|Our)\b.{20,}")
_PAUSES = (", ", ", ", " ", " ", " - ", "; ")
_ENGLISH_JOINTS = ("and ", "and ", "and ", "so ", "but ", "btw ", "also ", "because ", "since ")
_ENDINGS = ".!?。！？।؟"


def examples(corpus: Corpus) -> list[Example]:
    lines = list(written_lines("sentences"))
    written = [Example(_styled(line.text), _labels(line.kind), line.source) for line in lines]
    drawn = [each for file in corpus.histories.items() for each in _from_histories(*file)]
    return [*written, *_joined(lines, _JOINED_SHARE), *_given(corpus.sentences), *drawn]


def _given(lines: Sequence[Line]) -> Iterator[Example]:
    """Labelled sentences, of which a large collection counts for no more than a small one."""
    lines = [line for line in lines if line.kind in _GIVEN_KINDS]
    sizes = Counter(line.source.partition(":")[0] for line in lines)
    for line in lines:
        source = line.source.partition(":")[0]
        weight = min(0.5, _MOST_WEIGHT / sizes[source])
        yield Example(_styled(line.text), _labels(line.kind), source, weight)


def _labels(kind: str) -> dict[str, bool]:
    answers = zip(_HEADS, _KINDS.get(kind) or _GIVEN_KINDS[kind], strict=True)
    return {head: answer == "y" for head, answer in answers if answer != "-"}


def _styled(text: str) -> str:
    """Some texts of every kind lose their capitals and last mark, so that neither is a sign."""
    is_casual = random.Random(text).random() < _CASUAL_SHARE
    return (text.lower().rstrip(_ENDINGS) or text) if is_casual else text


def _pairs(lines: Sequence[Line], share: float) -> Iterator[tuple[Line, Line, random.Random]]:
    """Pairs in one language: a fact and a request, or for contrast two facts or two requests.

    There are `share` of them for each line. A line's pairs seldom change when others are added.
    """
    pools = defaultdict(list)
    for line in lines:
        if line.kind in ("lasting", "statement", "steer", "task"):
            pools[line.source, line.kind in ("steer", "task")].append(line)
    for (source, is_request), pool in pools.items():
        for line in pool:
            chance = random.Random(f"pair {line.text}")
            for _ in range(int(share + chance.random())):
                is_mixed = chance.random() < _MIXED_SHARE
                if others := pools.get((source, is_request != is_mixed)):
                    yield line, chance.choice(others), chance


def _join(first: Line, second: Line, chance: random.Random) -> tuple[str, int]:
    """One sentence made of two, and the place at which its second clause begins."""
    pause, word = chance.choice(_PAUSES), ""
    if first.source.startswith("en") and chance.random() < 0.5:
        pause, word = chance.choice((" ", ", ")), chance.choice(_ENGLISH_JOINTS)
    elif first.text.endswith("。"):
        pause = chance.choice("，、， ")
    start = first.text.rstrip(_ENDINGS) + pause
    rest = word + (second.text if second.text[:2] in ("I ", "I'") else _uncapitalised(second.text))
    if chance.random() < 0.4:
        start, rest = start.lower(), rest.lower().rstrip(_ENDINGS)
    return start + rest, len(start)


def _uncapitalised(text: str) -> str:
    return text[0].lower() + text[1:]


def _joined(lines: Sequence[Line], share: float) -> Iterator[Example]:
    for first, second, chance in _pairs(lines, share):
        one, other = _labels(first.kind), _labels(second.kind)
        labels = {head: one[head] or other[head] for head in one.keys() & other.keys()}
        labels["carries"] = labels["statement"]
        yield Example(_join(first, second, chance)[0], labels, first.source)


def _gaps(_: Corpus) -> list[Example]:
    """The gap at which two sentences were joined, and the gaps near it, which are wrong."""
    found = []
    for first, second, chance in _pairs(list(written_lines("sentences")), share=4):
        text, joint = _join(first, second, chance)
        nearest = sorted(gaps(text), key=lambda gap: abs(gap - joint))
        for gap in nearest[:4] + chance.sample(nearest[4:], min(2, len(nearest[4:]))):
            found.append(Example(around(text, gap), {"joint": gap == joint}, first.source))
    return found


def _from_histories(name: str, histories: Sequence[History]) -> Iterator[Example]:
    """Draw sentences of which something is known from who said them, and to whom."""
    by_kind: dict[str, dict[str, None]] = defaultdict(dict)
    for history in histories:
        has_assistant = any(turn.role == "assistant" for turn in history.turns)
        for turn in history.turns[::3] if has_assistant else history.turns:
            for text in (span.of(turn.text) for span in sentence_spans(turn.text)):
                if kind := _kind(text, turn.role, has_assistant):
                    by_kind[kind][text] = None
    for kind, texts in by_kind.items():
        for text in sorted(texts, key=lambda text: crc32(text.encode()))[: _DRAWN[kind]]:
            yield Example(text, _labels(kind), name, 0.5)


def _kind(text: str, role: str, has_assistant: bool) -> str | None:
    """Guess the kind of a sentence in a history, where its speaker and its form give that away."""
    if not has_assistant:
        return "asked between people" if text.endswith("?") else "between people"
    if role != "user":
        return None if "?" in text else "by the assistant"
    if text.endswith("?"):
        return "asked about their own" if _OWN.search(text) else "asked of the assistant"
    return "told to the assistant" if _ABOUT_THE_SPEAKER.fullmatch(text) else None


def _with_request(corpus: Corpus) -> list[Example]:
    """The examples, with whether each is left out of a user's turn wherever that follows."""
    found = []
    for each in examples(corpus):
        labels = dict(each.labels)
        if labels.get("asks") is False or labels.get("carries") or labels.get("advice"):
            labels["request"] = False
        elif labels.get("asks") and "carries" in labels:
            labels["request"] = True
        found.append(replace(each, labels=labels))
    return found


def _told(corpus: Corpus) -> list[Example]:
    return [each for each in examples(corpus) if "fact" in each.labels]


GROUPS = [
    Group(
        name="requests",
        thresholds=THRESHOLDS | dict.fromkeys(("asks", "carries", "advice"), 0.5),
        examples=_with_request,
        tokens=True,
        derived={"request": request_chance},
    ),
    Group(
        name="screen",
        thresholds=dict.fromkeys(("request", "order", "steers"), SCREENED),
        examples=_with_request,
        hidden=0,
    ),
    Group(name="joints", thresholds={"joint": 0.5}, examples=_gaps, hidden=0),
    Group(
        name="sentences",
        thresholds=dict.fromkeys(("statement", "fact"), 0.5),
        examples=_told,
    ),
]
