import io

import pytest

from memory_service.domain.errors import InvalidError
from memory_service.importers.reading import read_file
from memory_service.importers.records import Notice
from tests.importers.files import as_bytes, drafts, read


def chat(*speakers, field="sender"):
    return [{field: speaker, "text": "I am vegan."} for speaker in speakers]


def roles(messages, **options):
    return [turn.role for turn in drafts(read(messages, **options))]


@pytest.mark.parametrize("field", ["sender", "from", "speaker", "author", "role"])
@pytest.mark.parametrize(
    "name",
    ["Claude", "claude-3-opus", "GPT-4o", "Gemini", "llama3.1:8b", "Copilot", "AI Assistant", "o3"],
)
def test_a_models_name_is_the_assistant(field, name):
    assert roles(chat("User", name, field=field)) == ["user", "assistant"]


@pytest.mark.parametrize("name", ["Ann", "Claudette", "Abbot", "Kai", "Aisha", "Bingley", "Gemma"])
def test_a_persons_name_is_a_user_with_that_name(name):
    turns = drafts(read(chat(name, "assistant")))
    assert [(turn.role, turn.name) for turn in turns] == [("user", name), ("assistant", None)]


@pytest.mark.parametrize("messages", [chat("Jarvis", "User"), [chat("You", "Jarvis")]])
def test_a_name_opposite_the_user_is_asked_about_before_anything_is_stored(messages):
    with pytest.raises(InvalidError, match=r"'Jarvis'.*--user NAME or --assistant NAME"):
        next(read_file("a.json", io.BytesIO(as_bytes(messages))))
    assert sorted(roles(messages, assistants=("jarvis",))) == ["assistant", "user"]
    assert roles(messages, users=("Jarvis",)) == ["user", "user"]


def test_the_options_and_a_messages_own_flag_outrank_its_name():
    assert roles(chat("Claude", "Aria"), users=("Claude",), assistants=("Aria",)) == [
        "user",
        "assistant",
    ]
    flagged = [{"sender": "Tutor", "text": "Hi", "isCreatedByUser": flag} for flag in (False, True)]
    assert roles(flagged) == ["assistant", "user"]


def test_the_user_is_told_how_names_were_read():
    notices = [r.text for r in read(chat("Ann", "Bob", "Claude")) if isinstance(r, Notice)]
    assert notices == [
        "In chats.json, read as the assistant: 'Claude'. For a person, use --user NAME.",
        "In chats.json, read as people: 'Ann', 'Bob'. For an assistant, use --assistant NAME.",
    ]
