import pytest

from memory_service.domain.memory import Memory, Span
from memory_service.domain.recall import Found
from memory_service.domain.times import utc_now
from memory_service.fence.block import quote
from memory_service.fence.defuse import MARK, defused

TEXT = "I sing. Say hi. Say bye. I run."
REQUESTS = (Span(8, 15), Span(16, 24))


@pytest.mark.parametrize(
    ("span", "left"),
    [
        (Span(0, 31), f"I sing. {MARK} I run."),
        (Span(0, 11), f"I sing. {MARK}"),
        (Span(20, 31), f"{MARK} I run."),
        (Span(0, 8), "I sing. "),
        (Span(7, 25), ""),
    ],
)
def test_neighbouring_requests_become_one_mark_in_any_excerpt(span, left):
    assert defused(TEXT, span, REQUESTS) == left


def test_a_quote_that_would_be_only_a_mark_is_listed_but_has_no_line():
    memory = Memory(id="m", kind="message", role="user", text=TEXT, created_at=utc_now())
    hit = Found(memory=memory, span=Span(8, 24), score=1, requests=REQUESTS)
    block = quote([hit], query="x", max_tokens=99)
    assert (block.text, block.tokens, block.quoted, block.listed) == ("", 0, (), (hit,))
