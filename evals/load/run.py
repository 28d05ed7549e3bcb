"""Fills the spaces, holds a steady load while sampling the processes, and then overloads them.

Last, one key floods the service while another uses it lightly.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import httpx2
import psutil
from prometheus_client.parser import text_string_to_metric_families

from evals.cases import BUILT_IN, load
from evals.http_client import ServiceClient
from evals.load.summary import PhaseSummary
from evals.load.traffic import SPACES, Traffic
from evals.local import LocalService
from evals.speed.workload import Workload

_SAMPLES = 10
_MB = 1024 * 1024


@dataclass(frozen=True, slots=True)
class LoadPlan:
    clients: int
    seconds: float
    turns: int  # in each space beforehand
    surge_clients: int
    surge_seconds: float


@dataclass(frozen=True, slots=True)
class ProcessSample:
    """The service at one moment. Memory is resident size; CPU leaves out the index's process."""

    second: int
    answered: int
    cpu_seconds: int
    service_mb: int
    index_mb: int
    threads: int
    descriptors: int
    jobs_waiting: int


@dataclass(frozen=True, slots=True)
class NoisyTenant:
    """A quiet key's requests alone and beside a noisy key's, and how many probes failed."""

    quiet_alone: PhaseSummary
    quiet: PhaseSummary
    noisy: PhaseSummary
    failed_probes: int

    @property
    def unfair(self) -> bool:
        return bool(self.failed_probes or self.quiet.errors or "shed" in self.quiet.times)


@dataclass(frozen=True, slots=True)
class LoadReport:
    steady: PhaseSummary
    samples: list[ProcessSample]
    surge: PhaseSummary
    tenants: NoisyTenant


def run_load(service: LocalService, plan: LoadPlan, tell: Callable[[str], None]) -> LoadReport:
    work = Workload.of(load(BUILT_IN), size=1)
    traffic, samples = Traffic(service.url, work.corpus, work.questions), []
    with ServiceClient(service.url) as api:
        tell(f"Storing {plan.turns:,} turns in each of {len(SPACES)} spaces")
        turns = work.bulk()
        for space in SPACES:
            api.store(space, list(islice(turns, plan.turns)))
        for space in SPACES:
            api.await_indexed(space)

    tell(f"{plan.clients} clients for {plan.seconds:g} s")
    began, step = time.monotonic(), plan.seconds / _SAMPLES
    with traffic.running(plan.clients) as answers:
        while (passed := time.monotonic() - began) < plan.seconds:
            time.sleep(step - passed % step)  # a slow sample skips the next, and adds no time
            samples.append(_sample(service, time.monotonic() - began, len(answers)))
    steady = PhaseSummary.of(answers, plan.clients, time.monotonic() - began)

    tell(f"{plan.surge_clients} clients for {plan.surge_seconds:g} s")
    began = time.monotonic()
    with traffic.running(plan.surge_clients) as answers:
        time.sleep(plan.surge_seconds)
    surge = PhaseSummary.of(answers, plan.surge_clients, time.monotonic() - began)

    tell(f"A key with one client, beside a key with {plan.surge_clients}")
    return LoadReport(steady, samples, surge, _noisy_tenant(traffic, plan))


def _noisy_tenant(traffic: Traffic, plan: LoadPlan) -> NoisyTenant:
    """Make two keys, which turns auth on, and give each spaces of its own."""
    with ServiceClient(traffic.url) as api:
        for space in SPACES:
            api.await_indexed(space)
    with httpx2.Client(base_url=traffic.url, timeout=120, trust_env=False) as http:
        key = http.post("/v1/keys", json={}).json()["key"]
        http.headers["Authorization"] = f"Bearer {key}"
        quiet = replace(traffic, spaces=SPACES[:1], key=key)
        key = http.post("/v1/keys", json={}).json()["key"]
        noisy = replace(traffic, spaces=SPACES[1:], key=key, wait=True)
        with quiet.running(1) as alone:
            time.sleep(plan.surge_seconds)
        began, failed = time.monotonic(), 0
        with noisy.running(plan.surge_clients) as flood, quiet.running(1) as beside:
            while time.monotonic() - began < plan.surge_seconds:
                time.sleep(0.5)
                failed += sum(not http.get(path).is_success for path in ("/readyz", "/metrics"))
    return NoisyTenant(
        quiet_alone=PhaseSummary.of(alone, 1, plan.surge_seconds),
        quiet=PhaseSummary.of(beside, 1, plan.surge_seconds),
        noisy=PhaseSummary.of(flood, plan.surge_clients, time.monotonic() - began),
        failed_probes=failed,
    )


def _sample(service: LocalService, second: float, answered: int) -> ProcessSample:
    process, children = service.process, 0
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            children += child.memory_info().rss
    return ProcessSample(
        second=round(second),
        answered=answered,
        cpu_seconds=round(sum(process.cpu_times()[:2])),
        service_mb=process.memory_info().rss // _MB,
        index_mb=children // _MB,
        threads=process.num_threads(),
        descriptors=process.num_fds(),
        jobs_waiting=_jobs_waiting(service.url),
    )


def _jobs_waiting(url: str) -> int:
    response = httpx2.get(f"{url}/metrics", timeout=120, trust_env=False).raise_for_status()
    families = {each.name: each for each in text_string_to_metric_families(response.text)}
    return round(sum(sample.value for sample in families["memory_jobs_waiting"].samples))
