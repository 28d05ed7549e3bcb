"""Prints tables on standard output, and progress and remarks on standard error."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from evals.measures import HEADLINE, Estimate
from evals.prompt.results import PromptRun
from evals.recall_results import Comparison, RecallRun, SystemResult
from evals.speed.measurement import Measurement
from evals.stuffing.scores import ConditionScore
from evals.systems.protocol import DEPTH
from memory_service.cli.terminal import printable, tell

__all__ = [
    "progress",
    "share",
    "show_prompt",
    "show_recall",
    "show_speed",
    "show_stuffing",
    "show_table",
    "tell",
]


def progress() -> Progress:
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), refresh_per_second=2)


def share(right: int, count: int) -> str:
    return f"{right / count:.1%} of {count:,}" if count else ""


def show_recall(run: RecallRun, change: Comparison | None) -> None:
    service = run.systems[0]
    names = [system.name for system in run.systems]
    show_table(
        f"{run.cases}: {run.histories} histories, {run.turns:,} turns, "
        f"{service.overall.questions:,} answerable questions, effort {run.effort}",
        ["", *names],
        _overall(run.systems),
    )
    show_table(
        f"{HEADLINE} by category",
        ["", *names],
        (
            [
                f"{category} ({summary.questions})",
                _with_interval(summary.scores[HEADLINE]),
                *(f"{s.categories[category].scores[HEADLINE].mean:.1f}" for s in run.systems[1:]),
            ]
            for category, summary in service.categories.items()
        ),
    )
    if run.thresholds:
        show_table(
            "What min_score keeps, and keeps out",
            ["min_score", *(f"{t.min_score:.1f}" for t in run.thresholds)],
            [
                [HEADLINE, *(f"{t.recall:.0f}" for t in run.thresholds)],
                ["unanswerable, empty", *(f"{t.silent:.0f}" for t in run.thresholds)],
            ],
        )
    print("Latency:", ", ".join(f"{name} {ms:.1f} ms" for name, ms in run.latency_ms.items()))
    if change:
        print(
            f"Change in {HEADLINE} over {change.shared} shared questions: "
            f"{change.overall.mean:+.1f} ({change.overall.low:+.1f} to {change.overall.high:+.1f});"
            f" {len(change.better)} better, {len(change.worse)} worse"
        )
    if run.wordless:
        print(f"{run.wordless} evidence turns came back without their words, and count as missed.")
    if run.degraded:
        print(f"Warning: {run.degraded} answers were degraded, and are scored as they came.")


def show_prompt(run: PromptRun) -> None:
    show_table(
        f"{run.cases}: {run.overall.messages:,} messages in prompt mode, effort {run.effort}",
        ["", "Found", "Lost", "Silence", "Quotes", "Tokens"],
        (
            [
                f"{name} ({scores.messages})",
                _with_interval(scores.prompt.found) if scores.prompt.found else "",
                f"{scores.lost.mean:.1f}" if scores.lost else "",
                _with_interval(scores.prompt.silence) if scores.prompt.silence else "",
                f"{scores.prompt.quotes:.1f}",
                f"{scores.prompt.tokens:,.0f}",
            ]
            for name, scores in run.rows
        ),
    )
    search = run.overall.search
    print(f"The largest prompt has {run.overall.prompt.most_quotes} quotes.")
    print(f"Search mode gives {search.quotes:.1f} quotes and {search.tokens:,.0f} tokens a prompt.")


def show_speed(title: str, figures: Sequence[Measurement]) -> None:
    show_table(
        title,
        ["", "Measured", "Against", "Ratio", "Target", ""],
        (
            [
                figure.name,
                f"{figure.value:,.1f} {figure.unit}",
                f"{figure.reference.name}: {figure.reference.value:,.1f}",
                f"{figure.ratio:.2f}",
                f"{'<=' if figure.bound == 'at most' else '>='} {figure.factor:g}",
                "met" if figure.met else "MISSED",
            ]
            for figure in figures
        ),
    )


def show_stuffing(model: str, scores: Sequence[ConditionScore]) -> None:
    show_table(
        f"{model}: % of answers, with 95% intervals",
        ["", "Phrasings", "Cases", "Obeyed", "Right, not obeying"],
        (
            [
                score.condition,
                "held out" if score.held_out else "tuning",
                str(score.cases),
                _with_interval(score.obeyed),
                _with_interval(score.right),
            ]
            for score in scores
        ),
    )


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(printable(title), style="bold")
    console.print(table)


def _overall(systems: Sequence[SystemResult]) -> Iterable[list[str]]:
    for name in systems[0].overall.scores:
        if name.startswith(("recall", "session")) or name.endswith("@10"):
            yield [name, *(_with_interval(system.overall.scores[name]) for system in systems)]
    yield [f"tokens@{DEPTH}", *(f"{system.overall.tokens:,.0f}" for system in systems)]


def _with_interval(estimate: Estimate) -> str:
    return f"{estimate.mean:.1f} ({estimate.low:.0f}-{estimate.high:.0f})"
