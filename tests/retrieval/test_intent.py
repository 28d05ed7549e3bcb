from datetime import date

import pytest

from memory_service.retrieval.intent import read_intent
from memory_service.retrieval.shared_header import without_shared_header

TODAY = date(2024, 6, 1)


def intent(query):
    return read_intent(query, TODAY, None, None)


@pytest.mark.parametrize(
    "query", ["What was SUP-2241?", "order 88412", "Who owns src/pool.py?", "max_conn", "9f2c41e"]
)
def test_codes_numbers_and_paths_are_identifiers(query):
    assert any(intent(query).identifying)


def test_dates_and_hyphenated_words_are_not():
    assert not any(intent("My self-care plan of 21st March 2024, step 3").identifying)


@pytest.mark.parametrize("length", [0, 80, 150, 250, 5000])
def test_the_kinds_of_a_query_add_up_to_one(length):
    blend = intent("x" * length).blend
    assert sum(blend) == pytest.approx(1)
    assert min(blend) >= 0


@pytest.mark.parametrize(
    "header",
    [
        "[telegram | Ann | 09:{:02}] ",
        "Channel: slack\nSender: ann\nTime: 2024-06-01 09:{:02}\n\n",
        '```json\n{{"chat": "home", "from": "Ann", "at": {}}}\n```\n',
        "【微信 | 小安 | 09:{:02}】",
    ],
)
def test_a_header_that_most_turns_share_is_cut_from_the_query(header):
    said = ["It rained.", "The train was late.", "We painted the hall.", "I need gloves.", "Hello"]
    turns = [header.format(minute) + text for minute, text in enumerate(said)]
    query = header.format(59) + "Note: where do I live?"
    assert without_shared_header(query, turns) == "Note: where do I live?"
    assert without_shared_header(query, said) == query
