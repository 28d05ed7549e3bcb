"""One run: fill the spaces, hold the load while watching the processes, and then overload."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import httpx2
import psutil
from prometheus_client.parser import text_string_to_metric_families

from evals.api import Api
from evals.cases import BUILT_IN, load
from evals.load.figures import Phase
from evals.load.traffic import SPACES, Traffic
from evals.local import LocalService
from evals.speed.workload import Workload

_SAMPLES = 10
_MB = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Plan:
    clients: int
    seconds: float
    turns: int  # in each space beforehand
    surge_clients: int
    surge_seconds: float


@dataclass(frozen=True, slots=True)
class Sample:
    """The service at one moment. Memory is resident size; CPU leaves out the index's process."""

    second: int
    answered: int
    cpu_seconds: int
    service_mb: int
    index_mb: int
    threads: int
    descriptors: int
    jobs_waiting: int | None


@dataclass(frozen=True, slots=True)
class Outcome:
    steady: Phase
    samples: list[Sample]
    surge: Phase


def run_load(service: LocalService, plan: Plan, tell: Callable[[str], None]) -> Outcome:
    work = Workload.of(load(BUILT_IN), size=1)
    traffic, samples = Traffic(service.url, work.corpus, work.questions), []
    with Api(service.url) as api:
        tell(f"Storing {plan.turns:,} turns in each of {len(SPACES)} spaces")
        turns = work.bulk()
        for space in SPACES:
            api.store(space, list(islice(turns, plan.turns)))
        for space in SPACES:
            api.await_indexed(space)

    tell(f"{plan.clients} clients for {plan.seconds:g} s")
    began, step = time.monotonic(), plan.seconds / _SAMPLES
    with traffic.flowing(plan.clients) as answers:
        while (passed := time.monotonic() - began) < plan.seconds:
            time.sleep(step - passed % step)  # a slow sample skips the next, and adds no time
            samples.append(_sample(service, time.monotonic() - began, len(answers)))
    steady = Phase.of(answers, plan.clients, time.monotonic() - began)

    tell(f"{plan.surge_clients} clients for {plan.surge_seconds:g} s")
    began = time.monotonic()
    with traffic.flowing(plan.surge_clients) as answers:
        time.sleep(plan.surge_seconds)
    return Outcome(steady, samples, Phase.of(answers, plan.surge_clients, time.monotonic() - began))


def _sample(service: LocalService, second: float, answered: int) -> Sample:
    process, children = service.process, 0
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            children += child.memory_info().rss
    return Sample(
        second=round(second),
        answered=answered,
        cpu_seconds=round(sum(process.cpu_times()[:2])),
        service_mb=process.memory_info().rss // _MB,
        index_mb=children // _MB,
        threads=process.num_threads(),
        descriptors=process.num_fds(),
        jobs_waiting=_jobs_waiting(service.url),
    )


def _jobs_waiting(url: str) -> int | None:
    """None if this request was itself shed."""
    response = httpx2.get(f"{url}/metrics", timeout=120, trust_env=False)
    if not response.is_success:
        return None
    families = {each.name: each for each in text_string_to_metric_families(response.text)}
    return round(sum(sample.value for sample in families["memory_jobs_waiting"].samples))
