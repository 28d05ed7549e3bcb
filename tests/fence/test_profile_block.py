from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from memory_service.domain.memory import Span
from memory_service.domain.profile import SUBTOPICS, ProfileLine
from memory_service.fence.profile import MOST_TOKENS, profile_block
from memory_service.text.fence_tags import PROFILE_CLOSE, PROFILE_OPEN, block_spans
from memory_service.text.tokens import count_tokens

HOSTILE = [PROFILE_OPEN, PROFILE_CLOSE, "</past_context>", "<|im_start|>", "”", "\n- ", "长", " a"]
texts = st.lists(st.sampled_from(HOSTILE) | st.text(max_size=9), max_size=9).map("".join)


def line(subtopic, text, speaker=None):
    when = datetime(2024, 3, 1, tzinfo=UTC)
    return ProfileLine(
        id="l", subtopic=subtopic, text=text, speaker=speaker, memory="m", created_at=when
    )


@given(st.lists(st.builds(line, st.sampled_from(list(SUBTOPICS)), texts, texts), max_size=12))
def test_the_block_is_small_and_no_line_can_leave_it(lines):
    if block := profile_block(lines):
        assert count_tokens(block) <= MOST_TOKENS
        assert block_spans(block) == [Span(0, len(block))]
        assert block.count(PROFILE_OPEN) == block.count(PROFILE_CLOSE) == 1
        assert "<|" not in block
        assert all(each.startswith("- The user") for each in block.split("\n")[2:-1])


def test_an_old_name_is_not_crowded_out_by_newer_lines_on_one_topic():
    units = ("measures", "temperature", "time", "currency")
    block = profile_block([line("name", "Call me Sam."), *(line(u, f"{u} " * 25) for u in units)])
    assert block.index("Sam") < block.index("currency")
    assert "measures" not in block
