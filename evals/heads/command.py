"""`python -m evals heads`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from evals.errors import EvalError
from evals.fit.cache import CachedModel
from evals.heads import episodes, messages, profile, sentences
from evals.heads.bearings import fit_bearings
from evals.heads.groups import Corpus, Group
from evals.heads.held_out import Score, held_out_chances, scores
from evals.heads.training import Inputs, fit_heads
from evals.reports import terminal
from memory_service.inference.embedder import Embedder
from memory_service.inference.loading import load_model
from memory_service.language.bearings import BEARINGS
from memory_service.language.heads import HEADS_MODEL, WEIGHTS_FOLDER
from memory_service.settings import load_settings

GROUPS: list[Group] = [
    *sentences.GROUPS,
    episodes.EPISODES,
    *messages.GROUPS,
    *profile.GROUPS,
]

_TEXTS_AT_ONCE = 256


def heads(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Labelled sentences and case files, used beside the built-in texts."),
    ] = None,
    group: Annotated[list[str] | None, typer.Option(help="Only this group; may repeat.")] = None,
    folds: Annotated[
        int, typer.Option(min=0, help="The sets of sources to leave out in turn; 0 for no report.")
    ] = 5,
    out: Annotated[Path, typer.Option(help="The folder for the weights.")] = WEIGHTS_FOLDER,
) -> None:
    """Fit the heads again, and print how each does on sources that it was not fitted on."""
    names = [*(each.name for each in GROUPS), BEARINGS]
    if unknown := set(group or ()) - set(names):
        raise EvalError(f"There is no group {min(unknown)}. The groups are {', '.join(names)}.")
    if folds == 1:
        raise EvalError("--folds must be 0, or 2 or more, since one fold leaves nothing to fit on.")
    if not out.is_dir():
        raise EvalError(f"--out must name a folder that exists, and {out} does not.")
    corpus = Corpus.read(files or [])
    for chosen in (each for each in GROUPS if each.name in (group or names)):
        examples = chosen.examples(corpus)
        inputs = vectors_for(chosen, [each.text for each in examples])
        if folds and len({each.source for each in examples}) > 1:
            chances = held_out_chances(chosen, examples, inputs, folds)
            _show(chosen, list(scores(chosen, examples, chances)))
        path = out / f"{chosen.name}.npz"
        fit_heads(chosen, examples, inputs).save(path)
        terminal.tell(f"Wrote {path}, fitted on {len(examples):,} texts.")
    if BEARINGS in (group or names):
        path = out / f"{BEARINGS}.npz"
        fit_bearings(_cached_embedder().passages).save(path)
        terminal.tell(f"Wrote {path}.")


def vectors_for(group: Group, texts: Sequence[str]) -> Inputs:
    """Compute what the group reads of each text. Vectors are kept in a cache on disk."""
    if not group.hidden:
        return np.empty((len(texts), 0), np.float32)
    embedder = _cached_embedder()
    with terminal.progress() as bar:
        starts = bar.track(range(0, len(texts), _TEXTS_AT_ONCE), description="Embedding")
        batches = (texts[start : start + _TEXTS_AT_ONCE] for start in starts)
        if group.tokens:
            return [each for some in batches for each in embedder.token_states(some, urgent=False)]
        return np.concatenate([embedder.passages(some) for some in batches])


def _cached_embedder() -> Embedder:
    cache_dir = load_settings().cache_dir
    (cache_dir / "evals").mkdir(parents=True, exist_ok=True)
    model = load_model(HEADS_MODEL, "embed", cache_dir)
    return Embedder(HEADS_MODEL, CachedModel(HEADS_MODEL, model, cache_dir / "evals/fit.db"))


def _show(group: Group, results: Sequence[Score]) -> None:
    rows = (
        [
            f"{each.head}, {each.source}",
            terminal.share(each.yes_right, each.yes),
            terminal.share(each.no_right, each.no),
        ]
        for each in results
    )
    terminal.show_table(group.name, ["", "Right on a yes", "Right on a no"], rows)
