import json

import pytest

from memory_service.fence.block import enclose
from memory_service.text.fence_tags import block_spans, without_blocks

BLOCK = enclose(["- On Fri 2024-03-01, the user said: “I moved to Porto.”\n"])


def test_each_block_is_found():
    text = f"a {BLOCK} b {BLOCK}"
    assert [span.of(text) for span in block_spans(text)] == [BLOCK, BLOCK]
    assert without_blocks(text, "_") == "a _ b _"


@pytest.mark.parametrize(
    "encoded",
    [
        json.dumps(BLOCK),
        json.dumps(BLOCK).replace("/", "\\/"),
        json.dumps(BLOCK).replace("<", "\\u003c").replace(">", "\\u003e"),
    ],
)
def test_a_block_inside_a_json_string_is_found(encoded):
    assert without_blocks(encoded) == '""'


@pytest.mark.parametrize("text", ["Is <past_context> closed by </past_context>?", BLOCK[:-3]])
def test_text_that_is_not_a_whole_block_is_kept(text):
    assert block_spans(text) == []


def test_a_block_that_was_cut_off_does_not_swallow_what_follows():
    assert "my words" in without_blocks(f"{BLOCK[:-20]} my words {BLOCK}")
