"""Summarises the responses of one phase of a load test."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evals.load.traffic import MIX, TimedResponse


@dataclass(frozen=True, slots=True)
class Latencies:
    """The count, rate and latency percentiles of a group of requests."""

    count: int
    per_second: float
    p50_ms: float
    p95_ms: float
    p99_ms: float

    @classmethod
    def of(cls, answers: Sequence[TimedResponse], seconds: float) -> Self:
        times = [1000 * answer.seconds for answer in answers]
        percentiles = np.percentile(times, (50, 95, 99), method="inverted_cdf")
        ranked = (round(float(milliseconds), 1) for milliseconds in percentiles)
        return cls(len(times), round(len(times) / seconds, 1), *ranked)


@dataclass(frozen=True, slots=True)
class PhaseSummary:
    """The figures for one phase, steady or overloaded.

    `times` has a row for each kind of request that was served, for all of them, and for the shed
    ones. `errors` counts whatever was neither served nor shed.
    """

    clients: int
    seconds: float
    times: dict[str, Latencies]
    statuses: dict[int, int]
    degraded: int
    errors: int

    @classmethod
    def of(cls, answers: Sequence[TimedResponse], clients: int, seconds: float) -> Self:
        served = [answer for answer in answers if answer.served]
        shed = [answer for answer in answers if answer.shed]
        rows = {str(kind): [each for each in served if each.kind == kind] for kind in MIX}
        rows |= {"all served": served, "shed": shed}
        return cls(
            clients=clients,
            seconds=round(seconds, 1),
            times={name: Latencies.of(some, seconds) for name, some in rows.items() if some},
            statuses=dict(sorted(Counter(answer.status for answer in answers).items())),
            degraded=sum(answer.degraded for answer in answers),
            errors=len(answers) - len(served) - len(shed),
        )
