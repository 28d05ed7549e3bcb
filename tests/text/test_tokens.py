import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.text import tokens
from memory_service.text.tokens import count_tokens, count_within, longest_fit


def test_counts_in_o200k_base():
    assert count_tokens("") == 0
    assert count_tokens("hello world") == 2


def test_special_token_strings_are_plain_text():
    assert count_tokens("<|endoftext|>") > 1


def test_a_lone_surrogate_and_a_huge_run_of_spaces_are_counted():
    assert count_tokens("ok \ud83d") == 2
    assert count_tokens(" " * 1_200_000 + "x") >= 1_200_000 / tokens.LONGEST_TOKEN


def test_slicing_a_long_text_does_not_change_its_count():
    text = "It rained,  so we\n  stayed in. " * 10_000
    assert count_tokens(text) == len(tokens._encoding().encode_ordinary(text))


def test_no_token_is_longer_than_assumed():
    assert max(map(len, tokens._encoding().token_byte_values())) == tokens.LONGEST_TOKEN


def test_counting_needs_neither_the_network_nor_litellm():
    program = (
        "import socket, sys; socket.socket = None\n"
        "from memory_service.text.tokens import count_tokens\n"
        "assert count_tokens('hi') == 1 and 'litellm' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@settings(derandomize=True, deadline=None)
@given(st.text(), st.integers(1, 30), st.integers(-2, 200))
def test_the_longest_fit_fits_and_is_whole_when_it_can_be(piece, repeats, limit):
    text = piece * repeats
    length = longest_fit(lambda n: text[:n], len(text), limit)
    assert length == 0 or count_tokens(text[:length]) <= limit
    if count_tokens(text) + 8 <= limit:
        assert length == len(text)
    size = count_tokens(text)
    assert count_within(text, limit) == (size if size <= limit else None)
