from functools import reduce

import pytest

from tests.compatibility.breaking import breaking_changes
from tests.compatibility.spec import committed, current

RECALL = "paths|/v1/spaces/{space}/recall|post"
LIST = "paths|/v1/spaces|get"
GONE = object()


def test_the_api_breaks_nothing_that_the_committed_spec_promises():
    assert breaking_changes(committed(), current()) == []


def test_the_committed_spec_is_current():
    assert committed() == current(), "run: python -m tests.compatibility.spec"


def changed(place, value):
    """The committed spec, with one value replaced. A place may start at a schema's name."""
    spec = committed()
    *steps, last = (
        int(step) if step.isdigit() and len(step) < 3 else step for step in place.split("|")
    )
    root = spec if steps[0] == "paths" else spec["components"]["schemas"]
    holder = reduce(lambda inside, step: inside[step], steps, root)
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return spec


@pytest.mark.parametrize(
    ("place", "value", "told"),
    [
        (RECALL, GONE, "recall is gone"),
        (f"{RECALL}|operationId", "search", "another operationId"),
        (f"{RECALL}|responses|200", GONE, "200 application/json is gone"),
        (f"{LIST}|parameters|0|name", "size", "query limit is gone"),
        (f"{LIST}|parameters|0|required", True, "query limit is now required"),
        ("RecallBody|properties|raw", GONE, "raw is gone"),
        ("RecallBody|required", ["query", "now"], "now is now required"),
        ("RecallBody|properties|limit|maximum", 100, "limit takes fewer values (maximum)"),
        ("RecallBody|properties|limit|minimum", 2, "limit takes fewer values (minimum)"),
        ("RecallBody|properties|limit|default", 5, "limit has another default"),
        ("RecallBody|properties|effort|enum", ["fast"], "effort takes fewer values (enum)"),
        ("RecallBody|properties|also|items|pattern", "^a", "also * takes fewer values (pattern)"),
        ("RecallBody|properties|min_score|type", "integer", "min_score no longer takes number"),
        ("FilterBody|properties|agent|anyOf|1", GONE, "filter agent no longer takes null"),
        ("Message|additionalProperties", False, "(additionalProperties)"),
        ("Snippet|properties|text", GONE, "snippets * text is gone"),
        ("Recalled|required", [], "context may now be missing"),
        ("Recalled|properties|tokens|type", "string", "tokens may now be string"),
    ],
)
def test_a_breaking_change_is_named(place, value, told):
    assert told in "\n".join(breaking_changes(committed(), changed(place, value)))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("paths|/v1/new", {"get": {}}),
        ("RecallBody|properties|new", {"type": "string"}),
        ("RecallBody|required", []),
        ("RecallBody|properties|limit|maximum", 500),
        ("RecallBody|properties|effort|enum", ["fast", "thorough", "new"]),
        ("Recalled|properties|new", {"type": "string"}),
        ("Snippet|properties|session|anyOf|1", GONE),
    ],
)
def test_an_addition_breaks_nothing(place, value):
    assert breaking_changes(committed(), changed(place, value)) == []
