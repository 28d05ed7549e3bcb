"""Fitting the directions that point a task at the statements that would shape it."""

from collections.abc import Callable, Sequence

import numpy as np

from evals.heads.groups import written_lines
from memory_service.language.bearings import Bearings
from memory_service.language.heads import Floats

_RIDGE = 5  # in units of the vectors' mean variance
_MAY_SHAPE_A_TASK = {"lasting", "constraint", "taste"}


def fit_bearings(embed: Callable[[Sequence[str]], Floats]) -> Bearings:
    """Regress each area on the written circumstances, against tasks and ordinary sentences."""
    errands, circumstances = list(written_lines("errands")), list(written_lines("circumstances"))
    ordinary = [
        line
        for folder in ("sentences", "passages")
        for line in written_lines(folder)
        if not _MAY_SHAPE_A_TASK.intersection(line.kind.split())
    ]
    areas = list(dict.fromkeys(line.kind for line in errands))
    vectors = embed([line.text for line in (*errands, *circumstances, *ordinary)])
    tasks, centred = vectors[: len(errands)], vectors - vectors.mean(axis=0)

    about = np.array([[line.kind == area for area in areas] for line in errands], np.float32)
    shapes = np.array([[area in line.kind.split() for area in areas] for line in circumstances])
    spread = centred.T @ centred
    spread += _RIDGE * spread.diagonal().mean() * np.eye(len(spread), dtype=np.float32)
    pull = centred[len(errands) :][: len(circumstances)].T @ shapes
    centre = tasks.mean(axis=0)
    return Bearings(centre, _unit((tasks - centre).T @ about), _unit(np.linalg.solve(spread, pull)))


def _unit(columns: Floats) -> Floats:
    return np.asarray(columns / np.linalg.norm(columns, axis=0), np.float32)
