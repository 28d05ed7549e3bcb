"""Runs rounds of faults under traffic, each followed by a full audit."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from random import Random

from evals.faults.checking_clients import SPACES, CheckingClients
from evals.faults.disk import small_disk
from evals.faults.expectations import Expectations, Interval
from evals.faults.harness import Harness, StuckError, wait_until
from evals.faults.injection import faults_for
from evals.postgres import Postgres

_FAULTS_A_ROUND = 12
_NO_SHARED_WORD = "heron"


@dataclass(frozen=True, slots=True)
class FaultReport:
    """What a run did, and the violations that it found."""

    faults: dict[str, int]
    answered: dict[str, int]
    audited: int
    full_disk: str
    slowest_outage_answer: float | None
    violations: list[str]


def run_faults(
    count: int, seed: int, postgres: Postgres | None, tell: Callable[[str], None]
) -> FaultReport:
    """Inject `count` faults into a new service, stopping after a round with a violation.

    The seed fixes the order of the faults, but not where in a request each one falls.
    """
    rng, expected = Random(seed), Expectations()
    with small_disk() as disk, closing(Harness(disk, postgres)) as harness:
        harness.start()
        clients, faults = (
            CheckingClients(harness, expected, Random(rng.random())),
            faults_for(harness),
        )
        schedule = islice(_shuffles(list(faults), Random(rng.random())), count)
        done: Counter[str] = Counter()
        audited = 0
        try:
            while not harness.violations and (names := list(islice(schedule, _FAULTS_A_ROUND))):
                with clients.running():
                    for name in names:
                        _await_traffic(harness, clients, rng)
                        tell(f"{done.total() + 1} of {count}: {name}")
                        faults[name](harness, Random(rng.random()))
                        done[name] += 1
                audited += audit(harness, expected, clients)
        except StuckError as error:
            harness.violations.append(f"stuck: {error}")
    slowest = max(harness.outage_answers, default=None)
    violations = list(dict.fromkeys(harness.violations))
    return FaultReport(
        dict(done), dict(clients.answered), audited, disk.mechanism, slowest, violations
    )


def audit(harness: Harness, expected: Expectations, clients: CheckingClients) -> int:
    """Check, with no traffic, that every memory is listed and recalled. Returns their number."""

    def unrecalled() -> list[str]:
        """List what is not recalled, looking again if a rebuild began meanwhile."""
        while True:
            wait_until(lambda: _is_settled(harness), "the queue to empty")
            missing = list(_unrecalled(expected, clients))
            if not missing or _is_settled(harness):
                return missing

    if unrecalled():
        time.sleep(3)  # the service looks for damage every two seconds
        harness.violations += unrecalled()
    for space in SPACES:
        if not clients.list_all(space):
            harness.violations.append(f"refused: listing {space}, with no fault")
        if (status := harness.read(f"/v1/spaces/{space}")) and status["failed"]:
            harness.violations.append(f"given up: {status['errors']} in {space}")
    return sum(len(expected.kept(space, Interval())) for space in SPACES)


def _unrecalled(expected: Expectations, clients: CheckingClients) -> Iterator[str]:
    for space in SPACES:
        for entry in expected.kept(space, Interval()):
            by_word = clients.recall(space, entry.label)
            by_meaning = clients.recall(space, _NO_SHARED_WORD, filter={"memory": entry.id})
            for way, found in (("keyword", by_word), ("embedding", by_meaning)):
                if entry.label not in (found or ()):
                    yield f"unrecalled: {entry.label} in {space}, by {way}"


def _shuffles(names: list[str], rng: Random) -> Iterator[str]:
    while True:
        yield from rng.sample(names, len(names))


def _await_traffic(harness: Harness, clients: CheckingClients, rng: Random) -> None:
    """Wait until writes succeed again, whether or not the index is back."""
    writes = clients.answered["writes"] + rng.randint(3, 10)
    wait_until(
        lambda: harness.processes() and clients.answered["writes"] >= writes, "writes to succeed"
    )


def _is_settled(harness: Harness) -> bool:
    if (ready := harness.read("/readyz")) is None or ready["degraded"]:
        return False
    statuses = (harness.read(f"/v1/spaces/{space}") for space in SPACES)
    return all(status and not status["pending"] for status in statuses)
