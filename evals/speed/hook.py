"""Measures how long a coding agent waits for `memory-service hook`, process start included."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.local import local_service
from evals.speed.measurement import Measurement, Reference
from evals.speed.workload import Workload
from memory_service.settings import Settings

_SPACE = "project"
_SESSION = "benchmark"
_PROMPTS = 40
_TURNS = 500
_ENDS = 5
_LIMIT_MS = 300
_END_LIMIT_MS = 1000


def hook(work: Workload, _settings: Settings, scratch: Path) -> Iterator[Measurement]:
    transcript = scratch / "transcript.jsonl"
    with local_service() as service, ServiceClient(service.url) as api:
        api.store(_SPACE, work.conversation)
        api.await_indexed(_SPACE)
        prompts = work.queries(_PROMPTS)
        runs = [_run(service.url, transcript, "UserPromptSubmit", prompt=p) for p in prompts]
        ends = []
        for first, count in [(0, _TURNS), *((_TURNS + 2 * n, 2) for n in range(_ENDS))]:
            _log_turns(transcript, prompts, range(first, first + count))
            ends.append(_run(service.url, transcript, "Stop")[0])
            api.await_indexed(_SPACE)
    if not any(answered for _, answered in runs):
        raise EvalError("The hook recalled nothing for any prompt, so its time is no measure.")
    median = statistics.median(milliseconds for milliseconds, _ in runs)
    reference = Reference("limit", _LIMIT_MS)
    yield Measurement("Hook on a prompt, p50", "ms", median, reference, "at most", 1)
    name = f"Hook at the end of a turn, after {_TURNS:,}, p50"
    reference = Reference("limit", _END_LIMIT_MS)
    yield Measurement(name, "ms", statistics.median(ends[1:]), reference, "at most", 1)


def _log_turns(transcript: Path, texts: Sequence[str], numbers: range) -> None:
    """Append turns to a transcript, as Claude Code writes them."""
    with transcript.open("a") as log:
        for number in numbers:
            role = ("user", "assistant")[number % 2]
            message = {"role": role, "content": f"{number}: {texts[number % len(texts)]}"}
            event = {"type": role, "uuid": str(number), "sessionId": _SESSION, "message": message}
            print(json.dumps(event), file=log)


def _run(url: str, transcript: Path, name: str, **fields: str) -> tuple[float, bool]:
    """Run the hook as an agent does. Returns the milliseconds, and whether it gave a context."""
    event = {
        "hook_event_name": name,
        "session_id": _SESSION,
        "cwd": str(transcript.parent),
        "transcript_path": str(transcript),
        **fields,
    }
    command = [sys.executable, "-m", "memory_service", "hook", "--space", _SPACE, "--url", url]
    started = time.perf_counter()
    done = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True)
    if done.returncode or done.stderr:
        raise EvalError(f"The hook failed: {done.stderr.strip()}")
    return 1000 * (time.perf_counter() - started), bool(done.stdout)
