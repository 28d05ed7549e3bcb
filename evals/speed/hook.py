"""Measures how long a coding agent waits for `memory-service hook`, process start included."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.local import local_service
from evals.speed.measurement import Measurement, Reference
from evals.speed.workload import Workload
from memory_service.settings import Settings

_SPACE = "project"
_PROMPTS = 40
_LIMIT_MS = 300


def hook(work: Workload, _settings: Settings, scratch: Path) -> Iterator[Measurement]:
    with local_service() as service, ServiceClient(service.url) as api:
        api.store(_SPACE, work.conversation)
        api.await_indexed(_SPACE)
        runs = [_run(service.url, prompt, scratch) for prompt in work.queries(_PROMPTS)]
    if not any(answered for _, answered in runs):
        raise EvalError("The hook recalled nothing for any prompt, so its time is no measure.")
    median = statistics.median(milliseconds for milliseconds, _ in runs)
    reference = Reference("limit", _LIMIT_MS)
    yield Measurement("Hook on a prompt, p50", "ms", median, reference, "at most", 1)


def _run(url: str, prompt: str, folder: Path) -> tuple[float, bool]:
    """Run the hook as an agent does. Returns the milliseconds, and whether it gave a context."""
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "benchmark",
        "cwd": str(folder),
        "transcript_path": str(folder / "transcript.jsonl"),
        "prompt": prompt,
    }
    command = [sys.executable, "-m", "memory_service", "hook", "--space", _SPACE, "--url", url]
    started = time.perf_counter()
    done = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True)
    if done.returncode or done.stderr:
        raise EvalError(f"The hook failed: {done.stderr.strip()}")
    return 1000 * (time.perf_counter() - started), bool(done.stdout)
