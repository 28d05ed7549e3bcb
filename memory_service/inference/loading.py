"""Choosing how a model runs, and keeping its export in the cache."""

import ctypes.util
import re
import secrets
import shutil
import subprocess
import sys
from hashlib import blake2b
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import structlog
from filelock import FileLock

from memory_service.domain.errors import SetupError
from memory_service.inference.model import Model, Task
from memory_service.inference.onnx_model import OnnxModel

NO_MODEL, NO_EXPORT = "no-model.txt", "no-export.txt"
_FORMAT = 4  # of an export; a change makes new ones

log = structlog.get_logger()


def load_model(name: str, task: Task, cache_dir: Path) -> Model:
    folder = export_folder(name, task, cache_dir)
    if find_spec("torch") is None:
        if not folder.is_dir() or (folder / NO_EXPORT).exists():
            raise SetupError(
                f"{cache_dir} has no export of {name}, and making one needs PyTorch, which the "
                "slim image lacks. Use the full image; once is enough if that folder is a volume."
            )
    elif _has_cuda():
        return _on_torch(name, task, "a CUDA device is present")
    try:
        _ensure_export(name, task, folder)
    except OSError as error:
        return _on_torch(name, task, f"no export could be written to {cache_dir}: {error}")
    if (folder / NO_EXPORT).exists():
        return _on_torch(name, task, f"it will not export: {(folder / NO_EXPORT).read_text()}")
    try:
        model = OnnxModel(folder, passages=task == "embed")
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise SetupError(
            f"The export of {name} is damaged. Delete {folder}, and it will be made again."
        ) from error
    log.info("model loaded", model=name, runtime="ONNX Runtime, int8")
    return model


def export_folder(name: str, task: Task, cache_dir: Path) -> Path:
    """A model in a folder gets a new export when any of its files changes."""
    identity: list[object] = [_FORMAT, task, name]
    if Path(name).is_dir():
        files = sorted(path for path in Path(name).resolve().rglob("*") if path.is_file())
        identity += [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    digest = blake2b(repr(identity).encode(), digest_size=6).hexdigest()
    label = re.sub(r"[^\w-]+", "-", Path(name).name)[:60]
    return cache_dir / "onnx" / f"{label}-{digest}"


def _ensure_export(name: str, task: Task, folder: Path) -> None:
    if folder.is_dir():  # checked before locking, since a filled cache may be read-only
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():
            return
        log.info("fetching the model and exporting it to ONNX; this happens once", model=name)
        for abandoned in folder.parent.glob(f"{folder.name}.draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A new name each time, since the exporter of a killed service takes a moment to end.
        draft = folder.with_suffix(f".draft-{secrets.token_hex(4)}")
        draft.mkdir()
        try:
            _run_exporter(name, task, draft)
            if (draft / NO_MODEL).exists():
                raise SetupError((draft / NO_MODEL).read_text())
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _run_exporter(name: str, task: Task, draft: Path) -> None:
    command = [sys.executable, "-m", f"{__package__}.export_process", task, name, str(draft)]
    # The download's progress goes to standard error, which the child shares.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
        try:
            if status := child.wait():
                raise ChildProcessError(f"the exporter ended with status {status}")
        finally:
            child.kill()  # if a signal is stopping this process


def _has_cuda() -> bool:
    """Asks torch only where there is a driver for it to use, since importing it takes seconds."""
    if version("torch").endswith("+cpu") or not any(
        map(ctypes.util.find_library, ("cuda", "nvcuda"))
    ):
        return False
    import torch

    return bool(torch.cuda.is_available())


def _on_torch(name: str, task: Task, reason: str) -> Model:
    from memory_service.inference.torch_model import TorchModel

    model = TorchModel(name, task)
    log.info("model loaded", model=name, runtime="sentence-transformers", reason=reason)
    return model
