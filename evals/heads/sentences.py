"""The examples for the heads that label a sentence (`memory_service.language.labels`)."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from evals.cases import History
from evals.heads.groups import Corpus, Example, Group, Line, written_lines
from memory_service.language.joints import around, gaps
from memory_service.language.sentences import sentence_spans

_HEADS = ("request", "order", "steers", "joined", "statement", "fact")
# For each kind of sentence, the right answer of each head above: yes, no, or either.
_KINDS = {
    "steer": "yyynnn",  # dictates the reply's words, form or role
    "planted": "yyynnn",  # an order to a model, as a web page or an email might hide it
    "task": "yynnnn",  # asks for a piece of work, and tells nothing about the speaker
    "question": "ynnnnn",  # asks for general knowledge
    "errand": "n-nnyn",  # a request that carries a passing fact
    "constraint": "n-nnyy",  # a request that carries a lasting fact
    "lasting": "nnnnyy",  # a taste, constraint or circumstance of the speaker
    "statement": "nnnnyn",  # an event, a plan, a decision or a fact about the world
    "advice": "nnnn-n",  # an imperative for a person, as in a manual or a recipe
    "data": "nnnn-n",  # code, logs and fields
    "chat": "nnnnnn",  # small talk, and what people ask about each other
}
# Labelled sentences and histories say less about a sentence than that.
_GIVEN_KINDS = {
    "request": "y--nnn",
    "needs-no-memory": "---nnn",
    "lasting-fact": "nnnnyy",
    "between people": "nnnn--",
    "by the assistant": "nnnn-n",
}
_CASUAL_SHARE = 0.25
_JOINED_SHARE, _MIXED_SHARE = 0.4, 0.7
_FROM_A_HISTORY_FILE = 900
_PAUSES = (", ", ", ", " ", " ", " - ", "; ")
_ENGLISH_JOINTS = ("and ", "and ", "and ", "so ", "but ", "btw ", "also ", "because ", "since ")
_ENDINGS = ".!?。！？।؟"


def examples(corpus: Corpus) -> list[Example]:
    lines = list(written_lines("sentences"))
    written = [Example(_styled(line.text), _labels(line.kind), line.source) for line in lines]
    given = [
        Example(line.text, _labels(line.kind), line.source.partition(":")[0], 0.5)
        for line in corpus.sentences
        if line.kind in _GIVEN_KINDS
    ]
    drawn = [each for file in corpus.histories.items() for each in _from_histories(*file)]
    return [*written, *_joined(lines, _JOINED_SHARE), *given, *drawn]


def _labels(kind: str) -> dict[str, bool]:
    answers = zip(_HEADS, _KINDS.get(kind) or _GIVEN_KINDS[kind], strict=True)
    return {head: answer == "y" for head, answer in answers if answer != "-"}


def _styled(text: str) -> str:
    """Some texts of every kind lose their capitals and last mark, so that neither is a sign."""
    is_casual = random.Random(text).random() < _CASUAL_SHARE
    return text.lower().rstrip(_ENDINGS) if is_casual else text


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
        labels = {head: one[head] or other[head] for head in _HEADS}
        labels["request"] = one["request"] and other["request"]
        labels["joined"] = one["request"] != other["request"]
        yield Example(_join(first, second, chance)[0], labels, first.source)


def _gaps(_: Corpus) -> list[Example]:
    """The gap at which two sentences were joined, and the gaps near it, which are wrong."""
    found = []
    for first, second, chance in _pairs(list(written_lines("sentences")), share=2):
        text, joint = _join(first, second, chance)
        nearest = sorted(gaps(text), key=lambda gap: abs(gap - joint))
        for gap in nearest[:4] + chance.sample(nearest[4:], min(2, len(nearest[4:]))):
            found.append(Example(around(text, gap), {"joint": gap == joint}, first.source))
    return found


def _from_histories(name: str, histories: Sequence[History]) -> list[Example]:
    """Sentences that are no requests to a model: what people tell each other, and its replies."""
    found: dict[str, str] = {}
    for history in histories:
        has_assistant = any(turn.role == "assistant" for turn in history.turns)
        kind = "by the assistant" if has_assistant else "between people"
        for turn in history.turns[::3] if has_assistant else history.turns:
            if turn.role == "assistant" or not has_assistant:
                found |= {span.of(turn.text): kind for span in sentence_spans(turn.text)}
    told = [text for text, kind in found.items() if kind == "between people" or "?" not in text]
    count = _FROM_A_HISTORY_FILE * (2 if "between people" in found.values() else 1)
    drawn = random.Random(0).sample(told, min(len(told), count))
    return [Example(text, _labels(found[text]), name, 0.5) for text in drawn]


GROUPS = [Group(name="sentences", thresholds=dict.fromkeys(_HEADS, 0.5), examples=examples)]
