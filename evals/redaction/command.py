"""The `redaction` command: scores the cases, lists the hits in files, or times slow texts."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from evals.redaction import conversations, growth
from evals.redaction.cases import load_cases
from evals.redaction.scores import MOST_CHANGED, MOST_MISSED, Score, fails, score
from evals.reports import terminal
from memory_service.cli.terminal import printable
from memory_service.text.redaction import Redactor


def redaction(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Recall cases or files to import, in which to list what is replaced."),
    ] = None,
    failures: Annotated[
        bool, typer.Option("--failures", help="List the tuning half's misses and false hits.")
    ] = False,
    speed: Annotated[
        bool, typer.Option("--speed", help="Also time texts made to be slow.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 below the floors.")] = False,
) -> None:
    """Count the secrets that redaction misses, and the harmless texts that it changes."""
    redactor = Redactor(secrets=True, pii=False)
    passed = _score_cases(redactor, failures)
    if files:
        _scan(redactor, files)
    if speed:
        passed &= _time(redactor)
    if check and not passed:
        terminal.tell(
            f"The floors are at most {MOST_MISSED}% missed and {MOST_CHANGED}% changed on the "
            f"unseen half, and a growth in time of at most {growth.MOST_GROWTH:g}."
        )
        raise typer.Exit(1)


def _score_cases(redactor: Redactor, list_failures: bool) -> bool:
    cases, hard = load_cases(), load_cases(hard=True)
    kinds = {case.kind: [each for each in cases if each.kind == case.kind] for case in cases}
    rows, unseen = [], {}
    for name, chosen in {**kinds, "all": cases, "hard, no floor": hard}.items():
        tuning = score(redactor, (case for case in chosen if not case.unseen))
        unseen[name] = score(redactor, (case for case in chosen if case.unseen))
        rows.append([name, *_cells(unseen[name]), *_cells(tuning)])
    header = ["", "Unseen: missed", "changed", "Tuning: missed", "changed"]
    terminal.show_table(
        "Secrets missed and look-alikes changed, in model-written cases", header, rows
    )
    for case in cases + hard if list_failures else ():
        if not case.unseen and fails(redactor, case):
            print("Missed:" if case.secret else "Changed:", repr(case.text))
    return unseen["all"].meets_floors


def _cells(score: Score) -> list[str]:
    counts = (score.missed, score.secrets), (score.changed, score.harmless)
    return [f"{failed}/{total} {failed / total:6.1%}" if total else "" for failed, total in counts]


def _scan(redactor: Redactor, files: Sequence[Path]) -> None:
    rows = []
    for path in files:
        texts = conversations.read_texts(path)
        hits = [hit for text in texts for hit in conversations.hits(redactor, *text)]
        for hit in hits:
            print(printable(f"{path}, {hit.where}: {hit.shown}"))
        kinds = Counter(hit.kind for hit in hits).most_common()
        rows.append([path.name, f"{len(texts):,}", ", ".join(f"{n} {k}" for k, n in kinds) or "0"])
    terminal.show_table("Replacements in the files", ["", "Texts", "Replaced"], rows)


def _time(redactor: Redactor) -> bool:
    prose, *slow = growth.timings(redactor)
    steepest = max(slow, key=lambda timing: timing.growth)
    shown = prose, max(slow, key=lambda timing: timing.large), steepest
    terminal.show_table(
        f"Milliseconds for 1,000 characters, in prose and in the worst of {len(slow)} slow texts",
        ["", "Repeated", *(f"At {size:,}" for size in growth.SIZES), "Growth"],
        (
            [name, repr(t.repeated[:20]), f"{t.small:.2f}", f"{t.large:.2f}", f"{t.growth:.1f}"]
            for name, t in zip(("prose", "slowest", "steepest"), shown, strict=True)
        ),
    )
    return steepest.growth <= growth.MOST_GROWTH
