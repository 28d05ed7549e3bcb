"""The keyword analyser: text to weighted terms, with IDF left to the index."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, pairwise
from typing import TypeVar

import regex
import Stemmer

from memory_service.text.english import BASE_FORMS, STOP_WORDS

T = TypeVar("T")

ANALYSER = "2"  # Change it whenever a point's keywords or traits change: the index is rebuilt.

_K1, _B, _TYPICAL_TERMS = 1.2, 0.4, 40  # BM25
_COMMON_CHARS = 20

# Hangul has spaces, but its particles are written onto the word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
_TOKEN = regex.compile(
    rf"(?V1)(?P<run>[{_UNSPACED}]+)|{_LETTER}+(?:(?:[-_./\\:@'+]|__|::){_LETTER}+)*(?:\+\+|#)?"
)
_PLAIN = re.compile(r"[A-Z]?[a-z]+|[0-9]+")  # most words, which need none of what follows
_SEPARATOR = regex.compile(r"[-_./\\:@+#]+")
_PATH_SEPARATOR = regex.compile(r"[/\\:@]+")
_HUMP = regex.compile(
    r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=^\d{1,9})(?=\p{L}{1,9}$)"
)
_CLITIC = regex.compile(r"'(?:s|m|d|ll|re|ve)$|^(?:[cdjlmnst]|qu|dell|all)'")
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}]\p{Mn}{0,4})\p{Mn}")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")
_HAN = regex.compile(r"\p{Han}")


def passage_vector(text: str) -> dict[int, float]:
    """Map the id of each term in a passage to its BM25 weight."""
    counts = Counter(chain.from_iterable(map(_term_ids, _normal(text).split())))
    damping = _K1 * (1 - _B + _B * counts.total() / _TYPICAL_TERMS)
    return {term: count * (_K1 + 1) / (count + damping) for term, count in counts.items()}


def terms(text: str) -> Iterator[str]:
    """Yield a text's terms: stems, the parts of identifiers, and pairs of unspaced characters."""
    for token in _tokens(text):
        if run := token["run"]:
            yield from _bigrams(run)
            yield from _HAN.findall(run)  # one character is often a whole word
        else:
            yield from _word_terms(token[0])


def query_terms(text: str) -> list[str]:
    """List the distinct terms worth searching for, in order.

    Stop words are in the index and are dropped only here, so that they can still be searched for
    when they are names ("ask Will") or all that a query has.
    """
    return list(dict.fromkeys(_without_stop_words(text) or terms(text)))


def content_terms(text: str) -> set[str]:
    """Collect a text's terms without its stop words. It is much quicker than `query_terms`."""
    return set(chain.from_iterable(map(_content_terms, _normal(text).split())))


@lru_cache(maxsize=1 << 14)
def term_id(term: str) -> int:
    """Hash a term to the 32-bit number that stands for it in the index."""
    return int.from_bytes(blake2b(term.encode(), digest_size=4).digest())


def _cached_if_short(analyse: Callable[[str], T]) -> Callable[[str], T]:
    """Cache the analysis of what stands between two spaces, unless it is too long to recur."""
    cached = lru_cache(maxsize=1 << 14)(analyse)
    return lambda word: cached(word) if len(word) <= _COMMON_CHARS else analyse(word)


@_cached_if_short
def _term_ids(word: str) -> tuple[int, ...]:
    return tuple(map(term_id, terms(word)))


@_cached_if_short
def _content_terms(word: str) -> tuple[str, ...]:
    return tuple(_without_stop_words(word))


def _without_stop_words(text: str) -> list[str]:
    found: list[str] = []
    for token in _tokens(text):
        if run := token["run"]:
            found += _bigrams(run) + _HAN.findall(run)
        elif not _is_stop_word(token):
            found += _word_terms(token[0])
    return found


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'")


def _tokens(text: str) -> Iterator[regex.Match[str]]:
    # By default each match gives up the interpreter, and waits to get it back.
    return _TOKEN.finditer(_normal(text), concurrent=False)


def _is_stop_word(token: regex.Match[str]) -> bool:
    word = token[0].lower()
    if "'" in word:
        word = _CLITIC.sub("", word)
    if word not in STOP_WORDS:
        return False
    before = token.string[max(0, token.start() - 2) : token.start()]
    is_name = len(word) > 1 and token[0][0].isupper() and before[:1].islower()
    return not is_name


def _bigrams(run: str) -> list[str]:
    return [a + b for a, b in pairwise(run)] or [run]


@lru_cache(maxsize=1 << 14)
def _word_terms(token: str) -> tuple[str, ...]:
    """Return a word's stem or, for an identifier, itself, its path segments and its words."""
    if _PLAIN.fullmatch(token):
        return (_stemmed(token.lower(), "english"),)
    words = [word for part in _SEPARATOR.split(token) if part for word in _HUMP.split(part)]
    if words == [token]:
        return (_stem(token),)
    whole = token.casefold().removesuffix("'s")
    exact = [whole, *_PATH_SEPARATOR.split(whole)]
    parts = [_stem(word) for word in (*_SEPARATOR.split(token), *words) if word]
    return tuple(dict.fromkeys(exact + parts))


def _stem(word: str) -> str:
    word = _CLITIC.sub("", word.casefold()) or word
    language = "russian" if _CYRILLIC.match(word) else "english"
    word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    return _stemmed(word, language)


def _stemmed(word: str, language: str) -> str:
    # A stemmer is not safe to share between threads, and one with no cache is cheap to make.
    return str(Stemmer.Stemmer(language, 0).stemWord(BASE_FORMS.get(word, word)))
