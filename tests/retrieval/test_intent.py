from datetime import UTC, datetime

import pytest

from memory_service.retrieval.intent import read_intent

NOW = datetime(2024, 6, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "query", ["What was SUP-2241?", "order 88412", "Who owns src/pool.py?", "max_conn", "9f2c41e"]
)
def test_codes_numbers_and_paths_are_identifiers(query):
    assert any(read_intent(query, NOW).identifying)


def test_dates_and_hyphenated_words_are_not():
    assert not any(read_intent("My self-care plan of 21st March 2024, step 3", NOW).identifying)


def test_a_query_in_another_language_sets_no_english_flag():
    intent = read_intent("Wann habe ich dir von meinem Umzug erzählt?", NOW)
    flags = [getattr(intent, name) for name in intent.__slots__ if name.startswith("asks_")]
    assert flags == [False] * 6
