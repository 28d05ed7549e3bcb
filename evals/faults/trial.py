"""One run: rounds of faults under traffic, each followed by a full audit."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from random import Random

from evals.faults.clients import SPACES, Clients
from evals.faults.disk import small_disk
from evals.faults.injuries import faults_for
from evals.faults.ledger import Call, Ledger
from evals.faults.stage import Stage, StuckError, until
from evals.postgres import Postgres

_FAULTS_A_ROUND = 12
_NO_SHARED_WORD = "heron"


@dataclass(frozen=True, slots=True)
class Outcome:
    faults: dict[str, int]
    answered: dict[str, int]
    audited: int
    full_disk: str
    slowest_outage_answer: float | None
    violations: list[str]


def run_trial(
    count: int, seed: int, postgres: Postgres | None, tell: Callable[[str], None]
) -> Outcome:
    """The seed fixes the order of the faults, but not where in a request each one falls."""
    chance, ledger = Random(seed), Ledger()
    with small_disk() as disk, closing(Stage(disk, postgres)) as stage:
        stage.start()
        clients, faults = Clients(stage, ledger, Random(chance.random())), faults_for(stage)
        schedule = islice(_shuffles(list(faults), Random(chance.random())), count)
        done: Counter[str] = Counter()
        audited = 0
        try:
            while not stage.violations and (names := list(islice(schedule, _FAULTS_A_ROUND))):
                with clients.running():
                    for name in names:
                        _await_traffic(stage, clients, chance)
                        tell(f"{done.total() + 1} of {count}: {name}")
                        faults[name](stage, Random(chance.random()))
                        done[name] += 1
                audited += audit(stage, ledger, clients)
        except StuckError as error:
            stage.violations.append(f"stuck: {error}")
    slowest = max(stage.outage_answers, default=None)
    violations = list(dict.fromkeys(stage.violations))
    return Outcome(dict(done), dict(clients.answered), audited, disk.mechanism, slowest, violations)


def audit(stage: Stage, ledger: Ledger, clients: Clients) -> int:
    """With no traffic, every memory must be listed and recalled. Returns how many there were."""

    def unrecalled() -> list[str]:
        """Looks again if the service came upon damage, and began a rebuild, meanwhile."""
        while True:
            until(lambda: _is_settled(stage), "the queue to empty")
            missing = list(_unrecalled(ledger, clients))
            if not missing or _is_settled(stage):
                return missing

    if unrecalled():
        time.sleep(3)  # the service looks for damage every two seconds
        stage.violations += unrecalled()
    for space in SPACES:
        if not clients.list_all(space):
            stage.violations.append(f"refused: listing {space}, with no fault")
        if (status := stage.read(f"/v1/spaces/{space}")) and status["failed"]:
            stage.violations.append(f"given up: {status['errors']} in {space}")
    return sum(len(ledger.kept(space, Call())) for space in SPACES)


def _unrecalled(ledger: Ledger, clients: Clients) -> Iterator[str]:
    for space in SPACES:
        for entry in ledger.kept(space, Call()):
            by_word = clients.recall(space, entry.label)
            by_meaning = clients.recall(space, _NO_SHARED_WORD, filter={"memory": entry.id})
            for way, found in (("keyword", by_word), ("embedding", by_meaning)):
                if entry.label not in (found or ()):
                    yield f"unrecalled: {entry.label} in {space}, by {way}"


def _shuffles(names: list[str], chance: Random) -> Iterator[str]:
    while True:
        yield from chance.sample(names, len(names))


def _await_traffic(stage: Stage, clients: Clients, chance: Random) -> None:
    """The next fault falls once writes are taken again, whether or not the index is back."""
    writes = clients.answered["writes"] + chance.randint(3, 10)
    until(lambda: stage.processes() and clients.answered["writes"] >= writes, "writes to succeed")


def _is_settled(stage: Stage) -> bool:
    if (ready := stage.read("/readyz")) is None or ready["degraded"]:
        return False
    statuses = (stage.read(f"/v1/spaces/{space}") for space in SPACES)
    return all(status and not status["pending"] for status in statuses)
