"""The examples for the heads that read a message, and for those that read a passage.

A heading in their data files lists the heads that should say yes to the texts under it. A head
that is marked with `?` may say either, and all the others should say no.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from hashlib import blake2b
from random import Random

from evals.cases import LOGS, load
from evals.heads.groups import Corpus, Example, Group, Line, written_lines
from evals.heads.weak_labels import weakly_labelled
from memory_service.language.messages import ABOUT_USER_CHANCE, MessageChances, PassageChances
from memory_service.text.pronouns import in_first_person

_MESSAGE_HEADS = tuple(each.name for each in fields(MessageChances) if each.name != "about_user")
_PASSAGE_HEADS = tuple(each.name for each in fields(PassageChances))
_NEEDS_MEMORY = {"small_talk": False, "general": False}
_ASKS_A_FACT = _NEEDS_MEMORY | {"asks_advice": False}
# Heads with few examples of a yes, which count for more.
_RARE = ("broad", "last_time", "asks_assistant", "asks_request", "asks_when", "asks_present")
_VARIED = 0.25  # the share of the written messages that gets each kind of variation
_SHORT_MESSAGE = 120  # characters
_SPEAKERS = ("Ana", "Tom", "Mei", "Yusuf", "Katrin", "Joe", "Ines")

_UNSURE = "?asks_present ?asks_past ?asks_when ?asks_advice"
# CLINC150's intents by heading. The others say too little about whether memory would help.
_INTENTS = {
    "small_talk ?leans_back": "greeting goodbye thank_you are_you_a_bot how_old_are_you "
    "what_is_your_name where_are_you_from who_made_you do_you_have_pets what_are_your_hobbies",
    "general": "translate definition fun_fact flip_coin calculator measurement_conversion "
    "spelling tell_joke roll_dice meaning_of_life calories nutrition_info timezone",
    "asks_advice": "restaurant_suggestion travel_suggestion meal_suggestion recipe book_hotel "
    "book_flight car_rental restaurant_reservation ingredient_substitution improve_credit_score",
    f"other {_UNSURE}": "user_name shopping_list todo_list reminder calendar meeting_schedule "
    "income payday balance bill_due spending_history last_maintenance pto_balance pto_used "
    "order_status flight_status credit_limit insurance gas_type transactions",
}
_HEADINGS = {f"clinc:{name}": key for key, names in _INTENTS.items() for name in names.split()}


def message_examples(corpus: Corpus) -> list[Example]:
    lines = list(_with_topics(list(written_lines("messages"))))
    written = [_example(line, _MESSAGE_HEADS) for line in (*lines, *_variations(lines))]
    labelled = [
        _example(line, _MESSAGE_HEADS) for line in _labelled_texts(corpus, "message_labels")
    ]
    known = {example.text for example in labelled}
    questions = (example for example in _questions(corpus) if example.text not in known)
    return [*written, *labelled, *questions, *_logged_questions(), *_sentences(corpus)]


def passage_examples(corpus: Corpus) -> list[Example]:
    """Every other written passage gets a speaker's name, as the index embeds a named turn."""
    written = [
        Line(f"{_SPEAKERS[place % len(_SPEAKERS)]}: {line.text}", line.kind, line.source)
        if place % 2
        else line
        for place, line in enumerate(written_lines("passages"))
    ]
    lines = [*written, *_labelled_texts(corpus, "passage_labels")]
    return [*(_example(line, _PASSAGE_HEADS) for line in lines), *weakly_labelled(corpus)]


def english_examples(_: Corpus) -> list[Example]:
    """Label the written texts by the language that names their file."""
    return [
        Example(line.text, {"english": line.source == "en"}, folder)
        for folder in ("messages", "passages", "sentences")
        for line in written_lines(folder)
    ]


def about_user_examples(corpus: Corpus) -> list[Example]:
    """The written cases, with every other message as a case of a no."""
    own = list(written_lines("about_user"))
    hasty = [replace(line, text=line.text.lower().rstrip(".?？")) for line in own]
    texts = {line.text.lower() for line in (*own, *hasty)}
    written = (
        Example(line.text, {"about_user": line.kind == "yes"}, line.source, weight=2.0)
        for line in (*own, *hasty)
    )
    others = (
        Example(each.text, {"about_user": False}, each.source)
        for each in message_examples(corpus)
        if each.text.lower() not in texts and len(each.text) <= _SHORT_MESSAGE
    )
    return [*written, *others]


def digest(text: str) -> str:
    """The name by which a data file labels a text that the project does not carry."""
    return blake2b(text.strip().encode(), digest_size=5).hexdigest()


def _with_topics(lines: Sequence[Line]) -> Iterator[Line]:
    """The messages, with each `{}` filled by several of the topics that their file lists.

    A vector says mostly what a text is about, so every kind must be seen with the same topics.
    """
    topics = defaultdict(list)
    for line in lines:
        if line.kind == "topic":
            topics[line.source].append(line.text)
    for line in lines:
        if "{}" in line.text:
            some = Random(line.text).sample(topics[line.source], len(topics[line.source]) // 4)
            yield from (replace(line, text=line.text.format(topic)) for topic in some)
        elif line.kind != "topic":
            yield line


def _variations(lines: Sequence[Line]) -> Iterator[Line]:
    """Some of the messages as people type them: in haste, or after a greeting or thanks.

    Each line draws from its own seed, so that an edit to the files changes few of the results.
    """
    pleasantries = defaultdict(list)
    for line in lines:
        if line.kind.startswith("small_talk") and line.text[-1] not in "?？؟":
            pleasantries[line.source].append(line.text)
    for line in lines:
        chance = Random(line.text)
        if chance.random() < _VARIED and (bare := line.text.lower().rstrip(".?!。？！ ")):
            yield replace(line, text=bare)
        if chance.random() < _VARIED:
            opening = max(pleasantries[line.source], key=lambda text: digest(text + line.text))
            yield replace(line, text=f"{opening}{'.' * opening[-1].isalpha()} {line.text}")


def _example(line: Line, heads: Sequence[str]) -> Example:
    named = line.kind.split()
    labels = {head: head in named for head in heads if f"?{head}" not in named}
    is_rare = any(labels.get(head) for head in _RARE)
    return Example(line.text, labels, line.source, weight=3.0 if is_rare else 1.0)


def _labelled_texts(corpus: Corpus, folder: str) -> Iterator[Line]:
    """The histories' turns and questions whose digests are in a folder of `data/`, once each."""
    kinds = {name: line.kind for line in written_lines(folder) for name in line.text.split()}
    for source, histories in corpus.histories.items():
        for history in histories:
            texts = [(turn.text, turn.spoken) for turn in history.turns]
            texts += [(each.question, each.question) for each in history.questions]
            for text, embedded in texts:
                if kind := kinds.pop(digest(text), None):
                    yield Line(embedded, kind, source)


def _questions(corpus: Corpus) -> Iterator[Example]:
    """A question that has evidence needs memory, whatever else it asks.

    One that names a speaker asks for a fact, and the heads get it in the first person.
    """
    for source, histories in corpus.histories.items():
        for history in histories:
            speakers = {turn.name for turn in history.turns if turn.name}
            for text in dict.fromkeys(each.question for each in history.questions if each.evidence):
                spoken = in_first_person(text, speakers)
                yield Example(spoken, _NEEDS_MEMORY if spoken == text else _ASKS_A_FACT, source)


def _logged_questions() -> Iterator[Example]:
    """The next messages of the model-written logs, which say which of them are general."""
    for path in LOGS:
        for question in (each for history in load(path) for each in history.questions):
            labels = _NEEDS_MEMORY | {"general": question.category == "general"}
            yield Example(question.question, labels, f"logs-{path.stem}")


def _sentences(corpus: Corpus) -> Iterator[Example]:
    for line in corpus.sentences:
        if heading := _HEADINGS.get(line.source):
            yield _example(Line(line.text, heading, "clinc"), _MESSAGE_HEADS)
        elif line.kind == "lasting-fact":
            yield Example(line.text, _NEEDS_MEMORY, line.source, weight=0.3)


MESSAGES = Group(
    name="messages",
    thresholds=dict.fromkeys(_MESSAGE_HEADS, 0.5),
    examples=message_examples,
    hidden=192,
)
PASSAGES = Group(
    name="passages", thresholds=dict.fromkeys(_PASSAGE_HEADS, 0.5), examples=passage_examples
)
ENGLISH = Group(name="english", thresholds={"english": 0.5}, examples=english_examples, hidden=0)
ABOUT_USER = Group(
    name="about_user",
    thresholds={"about_user": ABOUT_USER_CHANCE},
    examples=about_user_examples,
    ngrams=False,
)
GROUPS = (MESSAGES, ABOUT_USER, PASSAGES, ENGLISH)
