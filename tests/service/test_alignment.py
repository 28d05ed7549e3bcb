"""A seeded model of chat clients, against the alignment and a real database.

Each client resends its history, or a window of it. It retries, regenerates and edits, while a
person erases and corrects what is stored. The model knows what the space should then hold.
"""

import random
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace

import pytest

from memory_service.domain.chat_history import History, SentTurn
from memory_service.domain.filter import Filter
from memory_service.domain.memory import Draft
from memory_service.service.chat.recording import record_answer, record_history
from memory_service.service.writer import Writer
from memory_service.store import erasure, memories, sessions, writes
from memory_service.store.database import Database
from memory_service.store.migrations import migrate
from memory_service.store.spaces import Spaces

STEPS = {"say": 8, "fail": 1, "retry": 2, "regenerate": 2, "edit": 2, "erase": 2, "correct": 1}
STEPS |= {"say_again": 2, "erase_session": 0.3}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with closing(Database.sqlite(tmp_path_factory.mktemp("data") / "memory.db")) as opened:
        migrate(opened)
        yield opened


@dataclass(eq=False)
class Said:
    """One saying of some words. `stored` is the text that the space should have for it, if any."""

    role: str
    text: str
    stored: str | None
    answers: dict = field(default_factory=dict)


class Client:
    def __init__(self, model, name, *, named, window, bland):
        self.model, self.name, self.window, self.bland = model, name, window, bland
        self.session, self.turns = name if named else None, []

    def say(self, text=None):
        text = text or self.model.words(self.name)
        self.turns.append(self.model.said("user", text))
        self.ask(self.new_answer())

    def say_again(self):
        """The words of a turn so far back that no window could take this for a retry."""
        self.say(self.model.chance.choice(self.turns[:-4:2]).text if self.turns[:-4] else None)

    def fail(self):
        self.turns.append(self.model.said("user", self.model.words(self.name)))
        self.ask(None)
        self.ask(self.new_answer())

    def retry(self):
        self.ask(self.turns.pop().text, retry=self.model.chance.random() < 0.5)

    def regenerate(self):
        self.turns.pop()
        self.ask(self.new_answer())

    def edit(self):
        del self.turns[2 * self.model.chance.randrange(len(self.turns) // 2) :]
        self.say()

    def new_answer(self):
        return "OK" if self.bland else self.model.words(self.name)

    def ask(self, answer, retry=False):
        # Words cannot tell a second opening from a first one sent again, so the client must.
        question = self.turns[-1]
        retry = retry or (len(self.turns) == 1 and bool(question.answers))
        sent = self.turns[-self.window :]
        self.model.send(sent, answer, self.session, retry)
        if answer:
            if answer not in question.answers:
                question.answers[answer] = self.model.said("assistant", answer)
            self.turns.append(question.answers[answer])


class Model:
    def __init__(self, database, name, seed):
        self.database, self.name, self.chance = database, name, random.Random(seed)
        self.writer, self.count = Writer(database, Spaces(), None, 1000, 10**6), 0
        self.everything = []

    def words(self, speaker):
        self.count += 1
        return f"{speaker} says {self.count}"

    def said(self, role, text):
        self.everything.append(Said(role, text, text))
        return self.everything[-1]

    def send(self, turns, answer, session, retry):
        drafts = [Draft(kind="message", role=turn.role, text=turn.text) for turn in turns]
        history = History([SentTurn.of(draft) for draft in drafts], session, retry)
        with self.database.write() as tx:
            space = Spaces().find_or_create(tx, self.name)
            slot = record_history(tx, space, history, drafts, self.writer).slot
            if slot and answer:
                record_answer(tx, space, slot, Draft(kind="message", role="assistant", text=answer))

    def held(self):
        with self.database.read() as tx:
            return memories.page(tx, Spaces().find(tx, self.name), Filter(), 0, 1000).items

    def change(self, step):
        """Erase or correct a turn whose words are unique, or erase its whole session."""
        held = self.held()
        counts = Counter(each.stored for each in self.everything)
        if not (unique := [memory for memory in held if counts[memory.text] == 1]):
            return
        chosen, text = self.chance.choice(unique), None
        doomed = [chosen]
        with self.database.write() as tx:
            space = Spaces().find(tx, self.name)
            if step == "erase":
                erasure.erase(tx, space, [chosen.pk])
            elif step == "correct":
                text = self.words(chosen.text[0])
                writes.rewrite(tx, space, chosen, replace(chosen, text=text))
            else:
                doomed = [memory for memory in held if memory.session == chosen.session]
                erasure.erase_session(tx, space, sessions.find(tx, space, chosen.session))
        for memory in doomed:
            next(each for each in self.everything if each.stored == memory.text).stored = text


def is_question_changed(client):
    return client.turns[-2].stored != client.turns[-2].text


@pytest.mark.parametrize("named", [False, True], ids=["no header", "header"])
@pytest.mark.parametrize("seed", range(15))
def test_each_saying_is_stored_once_unless_it_was_erased(database, named, seed):
    model = Model(database, f"{named}-{seed}", seed)
    chance = model.chance
    window, bland = chance.choice([3, 5, 999]), chance.random() < 0.3
    clients = [Client(model, name, named=named, window=window, bland=bland) for name in "ABC"]
    for client in clients:
        client.say()

    for step in chance.choices(list(STEPS), list(STEPS.values()), k=30):
        client = chance.choice(clients)
        if step in ("erase", "correct", "erase_session"):
            model.change(step)
        elif step in ("retry", "regenerate") and is_question_changed(client):
            # A new answer to erased words is kept only once the client sends it back.
            client.ask(client.turns.pop().text)
        else:
            getattr(client, step)()
        expected = Counter(each.stored for each in model.everything if each.stored)
        assert Counter(memory.text for memory in model.held()) == expected, step

    speakers = {(m.session, m.text[0]) for m in model.held() if m.text != "OK"}
    assert len(speakers) == len({session for session, _ in speakers})
