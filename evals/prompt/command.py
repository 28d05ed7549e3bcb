"""The `prompt` command: builds a prompt for each labelled message in both modes, and scores it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from evals.cases import CHATS, History, Question, load
from evals.connection import KeepOption, UrlOption, check_keep, connect
from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.prompt.asking import added_to
from evals.prompt.results import Block, MessageResult, Scores, summarise
from evals.reports import html, terminal
from evals.reports.folder import DEFAULT_FOLDER, make_folder
from evals.systems.service import ServiceSystem
from memory_service.domain.recall import Effort

_NEW_SESSION = "new"  # no history has it, so all that a prompt holds was recalled


def prompt(
    cases: Annotated[
        Path | None,
        typer.Argument(help="Cases as `recall` reads them. Without it, the built-in chats."),
    ] = None,
    url: UrlOption = None,
    keep: KeepOption = False,
    effort: Annotated[Effort, typer.Option(help="The effort of each recall.")] = "fast",
    histories: Annotated[int | None, typer.Option(min=1, help="Only the first so many.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the reports.")] = DEFAULT_FOLDER,
    fail_under: Annotated[
        float | None, typer.Option(min=0, max=100, help="Exit with 1 below this evidence found.")
    ] = None,
    min_silence: Annotated[
        float | None, typer.Option(min=0, max=100, help="Exit with 1 below this silence.")
    ] = None,
    max_lost: Annotated[
        float | None,
        typer.Option(min=-100, max=100, help="Exit with 1 if more is lost against search."),
    ] = None,
) -> None:
    """Score what the context route puts in a prompt, and when it stays silent."""
    check_keep(url, keep)
    chosen = [each for path in ([cases] if cases else CHATS) for each in load(path)][:histories]
    has_evidence = {bool(each.evidence) for history in chosen for each in history.questions}
    if True not in has_evidence and (fail_under, max_lost) != (None, None):
        raise EvalError("--fail-under and --max-lost need a question that has evidence.")
    if False not in has_evidence and min_silence is not None:
        raise EvalError("--min-silence needs a question that has no evidence.")
    make_folder(out)

    with connect(url) as api:
        results = list(_ask_all(api, chosen, effort, keep))

    run = summarise(cases.name if cases else "the built-in chats", effort, results)
    terminal.show_prompt(run)
    (out / "prompt.json").write_text(run.model_dump_json(indent=1), "utf-8")
    (out / "prompt.svg").write_text(html.render("prompt.svg", run=run), "utf-8")
    (out / "prompt.html").write_text(html.prompt_page(run, chosen), "utf-8")
    terminal.tell(f"Wrote prompt.html, prompt.json and prompt.svg in {out}")
    if missed := list(_missed_floors(run.overall, fail_under, min_silence, max_lost)):
        terminal.tell(" ".join(missed))
        raise typer.Exit(1)


def _ask_all(
    api: ServiceClient, histories: Sequence[History], effort: Effort, keep: bool
) -> Iterator[MessageResult]:
    service = ServiceSystem(api, effort, keep)
    with terminal.progress() as bar:
        task = bar.add_task("Prompts", total=sum(len(each.questions) for each in histories))
        for history in histories:
            with service.space_of(history) as space:
                for question in history.questions:
                    yield _ask(api, space, history, question, effort)
                    bar.advance(task)


def _ask(
    api: ServiceClient, space: str, history: History, question: Question, effort: Effort
) -> MessageResult:
    def block(mode: str) -> Block:
        now = history.asked_at(question)
        added = added_to(question.question, api, space, _NEW_SESSION, now, mode=mode, effort=effort)
        return Block.of(added, history, question)

    return MessageResult(
        history=history.id,
        message=question.question,
        category=question.category,
        evidence=question.evidence,
        prompt=block("prompt"),
        search=block("search"),
    )


def _missed_floors(
    scores: Scores, least_found: float | None, least_silence: float | None, most_lost: float | None
) -> Iterator[str]:
    found, silence, lost = scores.prompt.found, scores.prompt.silence, scores.lost
    if found and least_found is not None and not found.mean >= least_found:
        yield f"Evidence found is {found.mean:.2f}, under the floor of {least_found:g}."
    if silence and least_silence is not None and not silence.mean >= least_silence:
        yield f"Silence is {silence.mean:.2f}, under the floor of {least_silence:g}."
    if lost and most_lost is not None and not lost.mean <= most_lost:
        yield f"Prompt mode loses {lost.mean:.2f} points, over the limit of {most_lost:g}."
