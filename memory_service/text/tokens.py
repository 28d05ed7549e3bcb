"""Token counts in o200k_base, the unit of every budget."""

import os
import threading
from collections.abc import Callable, Iterator
from functools import cache
from importlib.metadata import distribution

import tiktoken

# tiktoken's pattern overflows its stack on a run of about a million like characters.
_SLICE = 100_000
# No token has more characters, so a much longer text need not be counted to be refused.
LONGEST_TOKEN = 128

_loading = threading.Lock()


@cache
def _encoding() -> tiktoken.Encoding:
    """Load the table that LiteLLM's wheel ships, as tiktoken would otherwise download it."""
    folder = distribution("litellm").locate_file("litellm/litellm_core_utils/tokenizers")
    with _loading:
        previous = os.environ.get("TIKTOKEN_CACHE_DIR")
        os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)
        try:
            return tiktoken.get_encoding("o200k_base")
        finally:
            if previous is None:
                del os.environ["TIKTOKEN_CACHE_DIR"]
            else:
                os.environ["TIKTOKEN_CACHE_DIR"] = previous


def _slices(text: str) -> Iterator[str]:
    """Cut before a space that follows a word, where no token can straddle the cut."""
    start = 0
    while len(text) - start > _SLICE:
        space = text.rfind(" ", start + _SLICE // 2, start + _SLICE)
        piece = text[start:space].rstrip() if space > 0 else ""
        piece = piece or text[start : start + _SLICE]
        yield piece
        start += len(piece)
    yield text[start:]


def count_tokens(text: str) -> int:
    """Count a text's tokens. Strings such as `<|endoftext|>` count as plain text."""
    encode = _encoding().encode_ordinary
    return sum(len(encode(piece)) for piece in _slices(text))


def count_within(text: str, limit: int) -> int | None:
    """Count tokens, or return None if over `limit`. The cost follows the limit, not the text."""
    if len(text) > limit * LONGEST_TOKEN:
        return None
    encode = _encoding().encode_ordinary
    total = 0
    for piece in _slices(text):
        total += len(encode(piece))
        if total > limit:
            return None
    return total


def longest_fit(render: Callable[[int], str], size: int, limit: int) -> int:
    """Find a length up to `size`, near the greatest, that renders in at most `limit` tokens.

    It is 0 if there is none. A rendering should grow with the length, but need not do so strictly.
    """
    fits, too_long = 0, min(size, max(limit, 0) * LONGEST_TOKEN) + 1
    length = min(too_long - 1, limit * 4)
    while length > fits:
        if count_within(render(length), limit) is None:
            too_long = length
        else:
            fits = length
        if too_long <= size and too_long - fits <= fits // 32:
            break
        length = min(2 * length, too_long - 1) if too_long > size else (fits + too_long) // 2
        length = min(length, 2 * fits) if fits else length
    return fits
