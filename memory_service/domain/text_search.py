"""Finding a string in a text, whatever the case and however a letter is encoded."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from unicodedata import normalize

from memory_service.domain.memory import Span

# Tool calls and results are often JSON that spells "Zoë" as "Zo\u00eb", or JSON inside that.
_ESCAPES = re.compile(r"(?:(?<!\\)\\++u[0-9a-fA-F]{4})+")


def fold(text: str) -> str:
    """Give the form in which texts are compared: `q` is in a text if its fold is in the text's.

    This is Unicode's full case folding, by which "STRASSE" is "Straße". Turkish pairs its dotted
    and dotless i differently, and a text does not say its language, so they count as one letter.
    """
    return text.lower() if text.isascii() else normalize("NFC", _uncased(text))


def searcher(q: str) -> Callable[[str], bool]:
    """Make the test of whether a text holds `q`, as it stands or in JSON's escapes.

    Composing accents is up to fifty times slower than taking them apart, in Indic scripts. So a
    text is folded only if it holds `q` with both taken apart.
    """
    wanted = fold(q)
    apart = normalize("NFD", wanted)

    def holds(text: str) -> bool:
        if text.isascii():
            return wanted in text.lower()
        return apart in normalize("NFD", _uncased(text)) and wanted in fold(text)

    return lambda text: holds(text) or ("\\u" in text and holds(_ESCAPES.sub(_unescaped, text)))


def find_span(text: str, q: str) -> Span | None:
    """Find where a text first holds `q`, counted in the text's own characters."""
    return _first_span(text, q) or _first_span(text, json.dumps(q)[1:-1])


def _first_span(text: str, q: str) -> Span | None:
    wanted = fold(q)
    if (start := fold(text).find(wanted)) < 0:
        return None

    def folded_length(characters: int) -> int:
        return len(fold(text[:characters]))

    places, end = range(len(text) + 1), start + len(wanted)
    last = bisect_left(places, end, key=folded_length)
    last = bisect_right(places, folded_length(last), last, key=folded_length) - 1  # its accents
    return Span(bisect_right(places, start, key=folded_length) - 1, last)


def _unescaped(escapes: re.Match[str]) -> str:
    units = bytes.fromhex(escapes[0].replace("\\", "").replace("u", ""))
    return units.decode("utf-16-be", errors="replace")


def _uncased(text: str) -> str:
    if "\u0345" in text:  # Greek's iota subscript folds to a letter, so its order matters
        text = normalize("NFD", text)
    return text.casefold().replace("\u0131", "i").replace("i\u0307", "i")
