"""Writes the visible text of HTML as Markdown, with its headings, lists, tables and code."""

import re
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser

from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.importers.sources import MAX_RECORD_CHARACTERS

_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "select", "iframe"}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_VOID = {
    "area",
    "base",
    "br",
    "col",
    "embed",
    "hr",
    "img",
    "input",
    "link",
    "meta",
    "source",
    "wbr",
}
# HTML lets these go without an end tag, in which case the next of their kind ends them.
_SELF_ENDING = {"p", "li", "dt", "dd", "tr", "td", "th"}
_HEADINGS = {"title": 1} | {f"h{level}": level for level in range(1, 7)}
_LINES = {"br", "li", "tr", "dt", "dd", "caption"}
_GROUPS = {"ul", "ol", "dl", "table"}
_BLOCKS = {
    *("p", "div", "section", "article", "main", "aside", "header", "footer", "blockquote", "hr"),
    *("figure", "figcaption", "address", "details", "summary", "form", "fieldset", "body"),
    *_GROUPS,
}
_MOST_OPEN = 512  # as in browsers
_SPACE = re.compile(r"\s+")


def markdown_of(chunks: Iterable[str], name: str) -> Iterator[str]:
    """Convert HTML piece by piece, so that a page need not fit in memory."""
    writer = _Writer()
    try:
        for chunk in chunks:
            writer.feed(chunk)
            if len(writer.rawdata) > MAX_RECORD_CHARACTERS:
                raise TooLargeError(f"{name} has a tag or a script that is too large to read.")
            yield writer.take()
        writer.close()
    except AssertionError as error:  # what the parser raises for a malformed declaration
        raise InvalidError(f"{name} is not valid HTML: {error}.") from None
    yield writer.take()


class _Writer(HTMLParser):
    """Collects text. Breaks and marks are owed until text follows, so empty tags leave nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._written: list[str] = []
        self._open: list[str] = []
        self._hidden_from: int | None = None  # the place in `_open` of the tag that hides the rest
        self._started = False
        self._breaks = 0
        self._mark = ""
        self._gap = ""

    def take(self) -> str:
        text, self._written = "".join(self._written), []
        return text

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _SELF_ENDING and self._open[-1:] == [tag]:
            self.handle_endtag(tag)
        if tag not in _VOID and (
            len(self._open) < _MOST_OPEN or tag in self.CDATA_CONTENT_ELEMENTS
        ):
            given = dict(attrs)
            hides = "hidden" in given or _HIDING_STYLE.search(given.get("style") or "")
            # A whole page is often hidden only until its script has run.
            if self._hidden_from is None and (tag in _UNSEEN or (hides and tag != "body")):
                self._hidden_from = len(self._open)
            self._open.append(tag)
        if self._hidden_from is None:
            self._begin(tag)

    def handle_endtag(self, tag: str) -> None:
        while tag in self._open:
            closed = self._open.pop()
            if self._hidden_from is None:
                self._end(closed)
            elif self._hidden_from == len(self._open):
                self._hidden_from = None
            if closed == tag:
                return

    def handle_data(self, data: str) -> None:
        if self._hidden_from is not None:
            return
        if "pre" in self._open:
            self._written.append(data)
            return
        text = _SPACE.sub(" ", data)
        self._gap = self._gap or " " * text.startswith(" ")
        if text.strip():
            self._write(text.strip())
            self._gap = " " * text.endswith(" ")

    def _begin(self, tag: str) -> None:
        if tag == "pre" and self._open.count("pre") == 1:
            self._breaks, self._mark = 2, ""
            self._write("```\n")
        elif "pre" in self._open:
            self._written.append("\n" * (tag == "br"))
        elif tag in ("td", "th"):
            self._gap = " | "
        elif tag == "br":
            self._breaks = min(self._breaks + 1, 2)
        else:
            self._break_at(tag, self._open[:-1])
            if tag in _HEADINGS or tag == "li":
                self._mark = "- " if tag == "li" else "#" * _HEADINGS[tag] + " "

    def _end(self, tag: str) -> None:
        if tag == "pre" and "pre" not in self._open:
            self._written.append("\n```")
            self._breaks = 2
        elif "pre" not in self._open:
            self._break_at(tag, self._open)
            self._mark = "" if tag in _HEADINGS or tag == "li" else self._mark

    def _break_at(self, tag: str, around: list[str]) -> None:
        """Owe a break for a tag. A list is one paragraph, and a table's row is one line."""
        if tag in _BLOCKS and around[-1:] in (["td"], ["th"]) and tag not in _GROUPS:
            self._gap = self._gap or " "
        elif tag in _LINES or (tag in _BLOCKS and "li" in around):
            self._breaks = max(self._breaks, 1)
        elif tag in _BLOCKS or tag in _HEADINGS:
            self._breaks = 2

    def _write(self, text: str) -> None:
        before = ("\n" * self._breaks or self._gap) if self._started else ""
        self._written += [before, self._mark, text]
        self._started, self._breaks, self._mark, self._gap = True, 0, "", ""
