"""The `profile` command: scores written cases, and lists the lines that files would give.

A case is a message, then "=>" and the subtopics that it states, if any. "a/b" accepts either.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from evals.heads.groups import Corpus, Line, said_by_user, written_lines
from evals.reports import terminal
from memory_service.cli.terminal import printable
from memory_service.inference.embedder import Embedder
from memory_service.language.heads import load_heads_embedder
from memory_service.language.preferences import find_preferences
from memory_service.settings import load_settings


@dataclass(frozen=True, slots=True)
class Score:
    """A source's preferences and look-alikes: how many, and those that were treated wrongly."""

    source: str
    preferences: int
    look_alikes: int
    missed: Sequence[str]
    taken: Sequence[str]


def profile(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Recall cases or labelled sentences, whose lines to list."),
    ] = None,
    failures: Annotated[
        bool, typer.Option("--failures", help="List the written cases that go wrong.")
    ] = False,
) -> None:
    """Count the standing preferences that are found, and what is wrongly taken for one."""
    corpus = Corpus.read(files or [])
    embedder = load_heads_embedder(load_settings().cache_dir)
    scores = score(written_lines("preferences"), embedder)
    for each in scores if failures else ():
        for what, texts in (("missed", each.missed), ("taken", each.taken)):
            for text in texts:
                print(f"{each.source}, {what}: {text!r} gives {lines_in(text, embedder)}")
    terminal.show_table(
        "Model-written messages",
        ["", "Preferences found", "Look-alikes kept out"],
        (
            [
                each.source,
                terminal.share(each.preferences - len(each.missed), each.preferences),
                terminal.share(each.look_alikes - len(each.taken), each.look_alikes),
            ]
            for each in scores
        ),
    )
    if files:
        _scan(corpus, embedder)


def lines_in(text: str, embedder: Embedder) -> dict[str, str]:
    """Give the profile's lines in a user's message, by subtopic."""
    found = find_preferences(said_by_user(text), embedder.keeping_states())
    return {each.subtopic: each.span.of(text) for each in found}


def score(cases: Iterable[Line], embedder: Embedder) -> list[Score]:
    """Score each source. A message must give all of its subtopics, and no other."""
    sources: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for case in cases:
        text, _, subtopics = case.text.replace("\\n", "\n").rpartition(" =>")
        sources[case.source][text] = subtopics.split()
    scores = []
    for source, wanted in sources.items():
        wrong = [text for text in wanted if not _agree(lines_in(text, embedder), wanted[text])]
        stating = sum(map(bool, wanted.values()))
        missed, taken = [t for t in wrong if wanted[t]], [t for t in wrong if not wanted[t]]
        scores.append(Score(source, stating, len(wanted) - stating, missed, taken))
    return scores


def _agree(found: Mapping[str, str], wanted: Sequence[str]) -> bool:
    return len(found) == len(wanted) and all(found.keys() & each.split("/") for each in wanted)


def _scan(corpus: Corpus, embedder: Embedder) -> None:
    """Print every line, since only a reader can tell which of them are wrong."""
    sources: dict[str, list[str]] = defaultdict(list)
    for line in corpus.sentences:
        sources[line.source.partition(":")[0]].append(line.text)
    for source, histories in corpus.histories.items():
        turns = (turn for history in histories for turn in history.turns)
        sources[source] += dict.fromkeys(turn.text for turn in turns if turn.role == "user")
    rows = []
    for source, texts in sources.items():
        lines = [line for text in texts for line in lines_in(text, embedder).items()]
        for subtopic, text in lines:
            print(printable(f"{source}, {subtopic}: {text!r}"))
        rows.append([source, f"{len(texts):,}", str(len(lines))])
    terminal.show_table("Lines in the files", ["", "Users' turns", "Lines"], rows)
