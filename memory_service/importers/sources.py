"""Reads one file as a stream of text."""

import codecs
import io
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

import webencodings

from memory_service.domain.errors import InvalidError

MAX_RECORD_CHARACTERS = 64 * 1024**2
STANDARD_INPUT = "standard input"


class Source:
    """The text of one file, with every line ending read as a newline.

    `head` is its start, from which the format is told before any of it is consumed. `name` is for
    messages, and `path` is its place in the folder or zip that holds it, or else its name.
    """

    def __init__(
        self, name: str, chunks: Iterable[bytes], encoding: str | None, path: str | None = None
    ) -> None:
        self.name = name
        self.path = path or name
        self.suffix = PurePosixPath(name).suffix.lower()
        self._pieces = _decode(name, chunks, encoding or "utf-8")
        start = next(self._pieces, "")
        if "\0" in start[:1024]:
            raise _not_text(name)
        self.head = start.lstrip("\ufeff").strip()
        self._piece = io.StringIO(start)

    def read(self, size: int) -> str:
        """Read `size` characters, or fewer at the end of the file."""
        text = self._piece.read(size)
        while len(text) < size and self._next_piece():
            text += self._piece.read(size - len(text))
        return text

    def lines(self, longest: int) -> Iterator[str]:
        """Yield the lines. One of more than `longest` characters comes in several parts."""
        while True:
            line = self._piece.readline(longest)
            while len(line) < longest and not line.endswith("\n") and self._next_piece():
                line += self._piece.readline(longest - len(line))
            if not line:
                return
            yield line.lstrip("\ufeff")  # files that were joined keep their byte-order marks

    def _next_piece(self) -> bool:
        piece = next(self._pieces, None)
        self._piece = io.StringIO(piece)
        return piece is not None


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)  # unlike a lookup, this refuses codecs such as "hex"
    except (LookupError, ValueError):
        raise InvalidError(f"There is no text encoding called {encoding!r}.") from None


def _decode(name: str, chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Decode a file as its byte-order mark says or, without one, as `encoding`."""
    codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        pieces, _ = webencodings.iter_decode(chunks, codec, errors="strict")
        yield from map(newlines.decode, pieces)
    except UnicodeError as error:
        used = getattr(error, "encoding", "")
        if used == "utf-8" and b"\0" in getattr(error, "object", b"")[:1024]:
            raise _not_text(name) from None
        raise InvalidError(
            f"{name} is not valid {(used if used.startswith('utf') else encoding).upper()}. "
            "Import it by itself and name its encoding, as in --encoding windows-1252."
        ) from None
    yield newlines.decode("", final=True)


def _not_text(name: str) -> InvalidError:
    return InvalidError(
        f"{name} is not a text file. Import JSON, text, Markdown, HTML or a zip. "
        "If it is text, save it as UTF-8, or import it by itself with --encoding utf-16-le or "
        "whichever it is in."
    )
