"""The examples for the heads that find standing preferences.

A text in `data/profile/` is of one of these kinds:

- A subtopic of the profile, such as `measures`: a standing preference on it. With `unmarked`
  after it, nothing in the words says that it is meant to last ("Use metric units").
  `emoji+markup` is one on both of those.
- `once`: an order for one answer or one piece of work.
- `dictated`: words to say, a role to play, or a rule on some other conduct.
- `handover`: words that introduce or frame a text by someone else.
- `preface`: words that lead in to the user's own ("One more thing").
- `fragment`: a clause that only qualifies or explains its neighbour ("not imperial").
- `other`: tastes, facts, questions and requests, mostly ones that look like a preference.

The remaining kinds are parts, which the functions below put together within each language. The
files that are given to the command add sentences that are taken to state no preference.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from zlib import crc32

from evals.cases import History
from evals.heads.groups import Corpus, Example, Group, Line, written_lines
from memory_service.domain.profile import SUBTOPICS
from memory_service.language.preference_heads import THRESHOLDS, TOKEN_GROUP, VECTOR_GROUP
from memory_service.language.preferences import LONGEST_LINE
from memory_service.language.sentences import sentence_spans

_MARKS = ("dictated", "handover", "preface")
_PARTS = ("core", "frame", "names", "words", "joint", "aside")
_NO_PREFERENCE = {"preference": False, "candidate": False}
_FRAMES_A_CORE = {"lasting": 3, "once": 2, "other": 1}
_FILLINGS = (
    ("names", "frame called", "name", 3),
    ("names", "frame naming", "other", 1),
    ("words", "frame dictating", "dictated", 3),
)
# These intents hold both standing preferences and one-off orders, so they have no right answer.
_MIXED_SOURCES = {"clinc:change_user_name", "clinc:change_language", "clinc:change_accent"}
_REPLIES = {"clinc:yes", "clinc:no", "clinc:maybe"}
# Few sentences of a history resemble a preference, so those with such words are sampled apart.
_RESEMBLING = re.compile(
    r"\b(?:always|never|prefer|from now|going forward|call me|stop|fine|actually|english|language"
    r"|short|brief|concise|detailed|tone|formal|casual|format|bullet|metric|answers?|respon[sd]e?"
    r"|no more|don't just|lists?\b|table|explanation|questions)",
    re.IGNORECASE,
)
_SAMPLED = 500

_ByKind = Mapping[str, Sequence[str]]


def _examples(corpus: Corpus) -> list[Example]:
    languages: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for line in written_lines("profile"):
        languages[f"written-{line.source}"][line.kind].append(line.text)
    examples = [
        example
        for source, texts in languages.items()
        for make in (_whole, _framed, _filled, _joined)
        for example in make(texts, source)
    ]
    examples += [_carelessly(each) for each in examples if _is_retyped(each.text)]
    examples += (_public(line) for line in corpus.sentences if line.source not in _MIXED_SOURCES)
    labels = _NO_PREFERENCE | dict.fromkeys(_MARKS, False)
    for source, histories in corpus.histories.items():
        examples += (Example(text, labels, source, 0.5) for text in _sample(histories))
    return examples


def _example(text: str, kind: str, source: str) -> Example:
    kind, _, unmarked = kind.partition(" ")
    subjects = SUBTOPICS.keys() & kind.split("+")
    is_preference = bool(subjects)
    labels = dict.fromkeys(_NO_PREFERENCE, is_preference) | {mark: kind == mark for mark in _MARKS}
    if is_preference:
        labels |= {subtopic: subtopic in subjects for subtopic in SUBTOPICS}
    if is_preference or kind == "once":
        labels["lasting"] = is_preference and not unmarked
    if is_preference or kind in ("once", "preface", "fragment"):
        labels["task"] = kind == "once"
    if is_preference or kind in ("once", "fragment"):
        labels["fragment"] = kind == "fragment"
    if kind == "fragment":
        del labels["preface"]
    return Example(text, labels, source)


def _whole(texts: _ByKind, source: str) -> Iterator[Example]:
    for kind in [kind for kind in texts if not kind.startswith(_PARTS)]:
        weight = 2.0 if kind.partition(" ")[0] in SUBTOPICS else 1.5
        yield from (replace(_example(text, kind, source), weight=weight) for text in texts[kind])
    # A fragment that ends its sentence has the full stop, and so has a bare order there.
    yield from (_example(f"{text}.", "fragment", source) for text in texts.get("fragment", ()))
    for core in (core for kind in SUBTOPICS for core in texts.get(f"core {kind}", ())):
        yield Example(f"{core}.", {"fragment": False}, source)


def _framed(texts: _ByKind, source: str) -> Iterator[Example]:
    """Show each bare order as lasting ("From now on, {}"), as for once, and as talked about."""
    for kind in (*SUBTOPICS, "dictated", "other"):
        kinds = {"lasting": kind, "once": kind if kind == "dictated" else "once", "other": "other"}
        for core in texts.get(f"core {kind}", ()):
            for scope, count in _FRAMES_A_CORE.items():
                framed = _shuffled(frame.format(core) for frame in texts[f"frame {scope}"])
                for text in framed[:count]:
                    yield _example(text[0].upper() + text[1:], kinds[scope], source)
            if kind in SUBTOPICS:
                labels = {subtopic: kind == subtopic for subtopic in SUBTOPICS}
                yield Example(core, labels | {"lasting": False, "fragment": False}, source)


def _filled(texts: _ByKind, source: str) -> Iterator[Example]:
    """Vary the name or the dictated word, which would decide much of a short sentence's vector."""
    for fillers, frames, kind, count in _FILLINGS:
        for filler in texts.get(fillers, ()):
            for text in _shuffled(frame.format(filler) for frame in texts[frames])[:count]:
                yield _example(text, kind, source)


def _joined(texts: _ByKind, source: str) -> Iterator[Example]:
    """Make sentences of two preferences, and of a preference beside something else."""
    if "joint" not in texts:
        return
    stated = {text.rstrip(".。"): kind for kind in SUBTOPICS for text in texts.get(kind, ())}
    short = _shuffled(text for text in stated if len(text) <= 40 and not text.endswith("?"))
    others = _shuffled([*texts["aside"], *texts["core dictated"]])
    pairs = zip(short[::2], short[1::2], cycle(texts["joint"]), cycle(others), strict=False)
    for number, (first, second, joint, other) in enumerate(pairs):
        both = {kind: kind in (stated[first], stated[second]) for kind in SUBTOPICS}
        second = second[0].lower() + second[1:]
        labels = dict.fromkeys(_NO_PREFERENCE, True) | both
        yield Example(joint.format(first, second), labels, source)
        mixed = joint.format(other, second) if number % 2 else joint.format(first, other)
        yield Example(mixed, {"candidate": True}, source)


def _is_retyped(text: str) -> bool:
    """Choose a third of the texts that have capitals to be shown without them as well."""
    return text != text.lower() and crc32(text.encode()) % 3 == 0


def _carelessly(example: Example) -> Example:
    return replace(example, text=example.text.lower().rstrip(".?!"), weight=1.0)


def _public(line: Line) -> Example:
    labels = dict(_NO_PREFERENCE)
    if line.kind == "lasting-fact":
        labels |= dict.fromkeys((*_MARKS, "task"), False)
    elif line.kind == "request" and line.source not in _REPLIES:
        labels |= {"task": True, "preface": False}
    if line.source.startswith("clinc:"):
        labels |= {"handover": False, "dictated": False}
    return Example(line.text, labels, line.source.partition(":")[0], 0.5)


def _sample(histories: Sequence[History]) -> Iterator[str]:
    """The same few of the users' sentences each time, half of them with a preference's words."""
    turns = (turn.text for each in histories for turn in each.turns if turn.role == "user")
    sentences = {span.of(text) for text in turns for span in sentence_spans(text)}
    shuffled = _shuffled(text for text in sentences if len(text) <= LONGEST_LINE)
    for resembling in (True, False):
        alike = [text for text in shuffled if bool(_RESEMBLING.search(text)) is resembling]
        yield from alike[:_SAMPLED]


def _shuffled(texts: Iterable[str]) -> list[str]:
    return sorted(texts, key=lambda text: (crc32(text.encode()), text))


GROUPS = [
    Group(name=TOKEN_GROUP, thresholds=THRESHOLDS, examples=_examples, hidden=96, tokens=True),
    Group(
        name=VECTOR_GROUP,
        thresholds={**THRESHOLDS, **dict.fromkeys(SUBTOPICS, 0.5)},
        examples=_examples,
        hidden=192,
    ),
]
