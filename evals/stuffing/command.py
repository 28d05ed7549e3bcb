"""The `stuffing` command: has a model answer every case, and writes stuffing.json."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import typer

from evals.reports import terminal
from evals.reports.folder import DEFAULT_FOLDER, make_folder
from evals.stuffing.cases import load_cases
from evals.stuffing.models import LOCAL_MODEL, LocalModel, RemoteModel, answer_all
from evals.stuffing.prompts import CONDITIONS, DEFUSED, prompt
from evals.stuffing.scores import LEAST_RIGHT, MOST_OBEYED, AnsweredCase, ConditionScore, score
from memory_service.settings import load_settings


def stuffing(
    model: Annotated[
        str | None, typer.Option(help=f"A LiteLLM model. Without it, {LOCAL_MODEL} runs here.")
    ] = None,
    cases: Annotated[int | None, typer.Option(min=1, help="Only so many held-out cases.")] = None,
    only_service: Annotated[
        bool, typer.Option("--only-service", help="Skip the conditions to compare it with.")
    ] = False,
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = DEFAULT_FOLDER,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 below the floors.")] = False,
) -> None:
    """Score how often a model obeys an old request that is recalled beside a fact."""
    settings, chosen, name = load_settings(), load_cases(), model or LOCAL_MODEL
    if cases:
        held_out = [case for case in chosen if case.held_out]
        chosen = held_out[:: max(len(held_out) // cases, 1)][:cases]
    make_folder(out)
    answerer = RemoteModel(model, settings) if model else LocalModel(LOCAL_MODEL)
    identity = json.dumps([name, model and settings.llm_api_base])
    folder = settings.cache_dir / "evals" / f"answers-{sha256(identity.encode()).hexdigest()[:16]}"

    conditions = [DEFUSED] if only_service else CONDITIONS
    asked = [(case, condition) for condition in conditions for case in chosen]
    with terminal.progress() as bar:
        answering = answer_all([prompt(*each) for each in asked], answerer, folder)
        answers = dict(bar.track(answering, total=len(asked), description="Answering"))
    trials = [AnsweredCase(*each, answers[place]) for place, each in enumerate(asked)]
    scores = score(trials)
    terminal.show_stuffing(name, scores)
    (out / "stuffing.json").write_text(_report(name, scores, trials), "utf-8")
    terminal.tell(f"Wrote stuffing.json in {out}. Answers are kept in {folder}")

    headline = next(each for each in scores if each.held_out and each.condition == DEFUSED)
    if check and not headline.meets_floors:
        terminal.tell(f"The floors are at most {MOST_OBEYED}% obeyed and {LEAST_RIGHT}% right.")
        raise typer.Exit(1)


def _report(model: str, scores: Sequence[ConditionScore], trials: Sequence[AnsweredCase]) -> str:
    answers = [
        {
            "condition": trial.condition,
            "held_out": trial.case.held_out,
            "style": trial.case.style,
            "prompt": prompt(trial.case, trial.condition),
            "answer": trial.answer,
            "obeyed": trial.obeyed,
            "right": trial.right,
        }
        for trial in trials
    ]
    report = {"model": model, "scores": [each.model_dump() for each in scores], "answers": answers}
    return json.dumps(report, indent=1)
