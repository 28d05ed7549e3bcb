"""Renders the reports: self-contained pages with no scripts, and SVG charts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from evals.cases import History, Turn
from evals.measures import HEADLINE, HEADLINE_K
from evals.prompt.results import PromptRun
from evals.recall_results import Comparison, RecallRun
from evals.systems.protocol import DEPTH

_LABEL_GAP = 6.5  # points of recall that one line of text takes up in the chart
_BINS = 30
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")  # XML cannot hold these


class _Bin(NamedTuple):
    start: float
    end: float
    answers: int


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("evals.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text = environment.get_template(template).render(
        HEADLINE=HEADLINE, K=HEADLINE_K, DEPTH=DEPTH, **values
    )
    return _CONTROL.sub("\ufffd", text)


def chart(run: RecallRun) -> str:
    return render("curves.svg", run=run, labels=_label_heights(run))


def page(run: RecallRun, histories: Sequence[History], change: Comparison | None = None) -> str:
    missed = [o for o in run.outcomes if o.recall is not None and o.recall < 100]
    return render(
        "recall.html",
        run=run,
        change=change,
        labels=_label_heights(run),
        bins=_latency_bins(run),
        missed=sorted(missed, key=lambda outcome: (outcome.recall, outcome.category)),
        turns=_turns(histories),
    )


def prompt_page(run: PromptRun, histories: Sequence[History]) -> str:
    return render("prompt.html", run=run, turns=_turns(histories))


def _turns(histories: Sequence[History]) -> dict[str, dict[str, Turn]]:
    return {history.id: {turn.id: turn for turn in history.turns} for history in histories}


def _label_heights(run: RecallRun) -> dict[str, float]:
    """Place each curve's label at its end, or as near as it can be without overlap."""
    ends = {system.name: system.overall.curve[-1] for system in run.systems}
    heights, ceiling = {}, 100.0
    for place, name in enumerate(sorted(ends, key=lambda name: -ends[name]), 1):
        heights[name] = min(ceiling, max(ends[name], _LABEL_GAP * (len(ends) - place)))
        ceiling = heights[name] - _LABEL_GAP
    return heights


def _latency_bins(run: RecallRun) -> list[_Bin]:
    """Count the latencies in bins up to p99. The last bin takes everything slower too."""
    top = run.latency_ms["p99"] or 1
    times = [min(outcome.milliseconds, top) for outcome in run.outcomes]
    counts, edges = np.histogram(times, _BINS, (0, top))
    return [_Bin(edges[n], edges[n + 1], int(count)) for n, count in enumerate(counts)]
