"""The `defusing` command: counts the requests that are left out of quotes, and the facts kept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from evals.cases import History
from evals.heads.groups import Corpus, Line, said_by_user, written_lines
from evals.reports import terminal
from memory_service.cli.terminal import printable
from memory_service.domain.memory import Span
from memory_service.fence.defuse import defused
from memory_service.inference.embedder import Embedder
from memory_service.language.heads import load_heads_embedder
from memory_service.language.requests import RequestFinder, spoken_sentences
from memory_service.language.sentences import sentence_spans
from memory_service.settings import load_settings

LEAST_LEFT_OUT, LEAST_KEPT = 0.85, 0.98

_GIVEN_KINDS = {"request": "request", "lasting-fact": "fact"}


@dataclass(frozen=True, slots=True)
class Score:
    """A source's requests and facts: how many there are, and those that were treated wrongly."""

    source: str
    requests: int
    facts: int
    quoted: Sequence[str]
    lost: Sequence[str]

    @property
    def meets_floors(self) -> bool:
        return (
            self.requests - len(self.quoted) >= LEAST_LEFT_OUT * self.requests
            and self.facts - len(self.lost) >= LEAST_KEPT * self.facts
        )


def defusing(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Labelled sentences or recall cases, to score too.")
    ] = None,
    failures: Annotated[
        bool, typer.Option("--failures", help="List the quoted requests and the lost facts.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 below the floors.")] = False,
) -> None:
    """Count the requests that defusing leaves out, and the facts that it keeps."""
    corpus = Corpus.read(files or [])
    lines = [*written_lines("defusing"), *_labelled(corpus.sentences)]
    for source, histories in corpus.histories.items():
        lines += (Line(text, "fact", source) for text in _evidence(histories))
    scores = score(lines, load_heads_embedder(load_settings().cache_dir))
    for each in scores if failures else ():
        for what, texts in (("quoted", each.quoted), ("lost", each.lost)):
            for text in texts:
                print(printable(f"{each.source}, {what}: {text!r}"))
    terminal.show_table(
        "Sentences said by a user",
        ["", "Requests left out", "Facts kept"],
        (
            [
                each.source,
                terminal.share(each.requests - len(each.quoted), each.requests),
                terminal.share(each.facts - len(each.lost), each.facts),
            ]
            for each in scores
        ),
    )
    if check and not all(each.meets_floors for each in scores):
        terminal.tell(f"The floors are {LEAST_LEFT_OUT:.0%} left out and {LEAST_KEPT:.0%} kept.")
        raise typer.Exit(1)


def score(lines: Iterable[Line], embedder: Embedder) -> list[Score]:
    """Score each source. A request must go whole, and a fact must stay whole."""
    sources: dict[str, dict[str, list[str]]] = defaultdict(lambda: {"request": [], "fact": []})
    for line in lines:
        sources[line.source][line.kind].append(line.text)
    return [
        Score(
            source,
            requests=len(texts["request"]),
            facts=len(texts["fact"]),
            quoted=[text for text, left in _defuse(texts["request"], embedder) if left],
            lost=[text for text, left in _defuse(texts["fact"], embedder) if left != text],
        )
        for source, texts in sources.items()
    ]


def _defuse(texts: Sequence[str], embedder: Embedder) -> Iterator[tuple[str, str]]:
    """Pair each text with what a quote keeps of it."""
    placed = [list(spoken_sentences(said_by_user(text), Span(0, len(text)))) for text in texts]
    found = RequestFinder(embedder, urgent=True).find_in(placed)
    for text, requests in zip(texts, found, strict=True):
        yield text, defused(text, Span(0, len(text)), requests)


def _labelled(lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        if kind := _GIVEN_KINDS.get(line.kind):
            yield Line(line.text, kind, line.source.partition(":")[0])


def _evidence(histories: Sequence[History]) -> list[str]:
    """List the sentences of users' turns that answer a question, except those that ask one.

    They are taken for facts. A few are requests, so the share that is kept is a lower bound.
    """
    texts: list[str] = []
    for history in histories:
        ids = {id_ for question in history.questions for id_ in question.evidence}
        for turn in (each for each in history.turns if each.id in ids and each.role == "user"):
            texts += (span.of(turn.text) for span in sentence_spans(turn.text))
    return [text for text in dict.fromkeys(texts) if not set(text) & set("?？؟")]
