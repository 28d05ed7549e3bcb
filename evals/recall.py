"""The `recall` command: asks the service and the baselines each question, and writes reports."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from evals.cases import BUILT_IN, History, load
from evals.connection import KeepOption, UrlOption, check_keep, connect
from evals.errors import EvalError
from evals.measures import HEADLINE
from evals.recall_results import AskedQuestion, compare, read_run, summarise
from evals.reports import html, terminal
from evals.reports.folder import DEFAULT_FOLDER, make_folder
from evals.systems.baselines import baseline
from evals.systems.protocol import System
from evals.systems.service import ServiceSystem
from memory_service.domain.recall import Effort
from memory_service.settings import load_settings


def recall(
    cases: Annotated[
        Path | None,
        typer.Argument(help="LoCoMo, LongMemEval or JSON Lines. Without it, the built-in set."),
    ] = None,
    url: UrlOption = None,
    effort: Annotated[Effort, typer.Option(help="The effort of each recall.")] = "fast",
    baselines: Annotated[
        str, typer.Option(help="Which to run, with commas between, or `none`.")
    ] = "window,bm25,dense",
    histories: Annotated[int | None, typer.Option(min=1, help="Only the first so many.")] = None,
    keep: KeepOption = False,
    ingest_only: Annotated[
        bool, typer.Option("--ingest-only", help="With --keep: fill the spaces and ask nothing.")
    ] = False,
    out: Annotated[Path, typer.Option(help="The folder for the reports.")] = DEFAULT_FOLDER,
    earlier: Annotated[
        Path | None, typer.Option("--compare", help="An earlier run's recall.json.")
    ] = None,
    fail_under: Annotated[
        float | None, typer.Option(min=0, max=100, help="Exit with 1 below this recall@10.")
    ] = None,
) -> None:
    """Score what the service recalls, beside the baselines."""
    check_keep(url, keep)
    if ingest_only and not keep:
        raise EvalError("--ingest-only needs --keep, or the spaces would be removed at once.")
    settings, chosen = load_settings(), load(cases or BUILT_IN)[:histories]
    if ingest_only:
        with connect(url) as api:
            _ingest(ServiceSystem(api, keep=True), chosen)
        return
    if not any(question.evidence for history in chosen for question in history.questions):
        raise EvalError("No question has evidence, so there is no recall to measure.")
    before = read_run(earlier) if earlier else None
    choices = dict.fromkeys(choice.strip() for choice in baselines.split(","))
    others = [baseline(choice, settings) for choice in choices if choice != "none"]
    make_folder(out)

    with connect(url) as api:
        trials = {ServiceSystem.name: _ask_all(ServiceSystem(api, effort, keep), chosen)}
    trials |= {system.name: _ask_all(system, chosen) for system in others}

    run = summarise(cases.name if cases else "the built-in set", effort, trials)
    change = compare(before, run) if before else None
    terminal.show_recall(run, change)
    if before and not change:
        terminal.tell(f"{earlier} shares no question with this run, so nothing is compared.")
    (out / "recall.json").write_text(run.model_dump_json(indent=1), "utf-8")
    (out / "recall.svg").write_text(html.chart(run), "utf-8")
    (out / "recall.html").write_text(html.page(run, chosen, change), "utf-8")
    terminal.tell(f"Wrote recall.html, recall.json and recall.svg in {out}")
    if fail_under is not None and not run.headline.mean >= fail_under:
        terminal.tell(f"{HEADLINE} is {run.headline.mean:.2f}, under the floor of {fail_under:g}.")
        raise typer.Exit(1)


def _ingest(system: System, histories: Sequence[History]) -> None:
    with terminal.progress() as bar:
        for history in bar.track(histories, description="Indexing"):
            with system.remember(history):
                pass
    terminal.tell(f"{len(histories)} histories are indexed. Run again without --ingest-only.")


def _ask_all(system: System, histories: Sequence[History]) -> list[AskedQuestion]:
    trials = []
    with terminal.progress() as bar:
        task = bar.add_task(system.name, total=sum(len(h.questions) for h in histories))
        for history in histories:
            with system.remember(history) as ask:
                for question in history.questions:
                    trials.append(AskedQuestion(history, question, ask(question)))
                    bar.advance(task)
    return trials
