"""Exporting a model to int8 ONNX. `export_process.py` runs it."""

import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model

from memory_service.domain.errors import SetupError
from memory_service.inference import modernbert
from memory_service.inference.loading import NO_EXPORT, NO_MODEL
from memory_service.inference.model import Input, Task
from memory_service.inference.onnx_model import (
    CARD,
    GRAPH,
    STATES_GRAPH,
    TOKENIZER,
    WEIGHTS,
    OnnxModel,
)
from memory_service.inference.torch_model import TorchModel

_PROBES = (
    "Where do I live?",
    "I moved to Porto in March, and I still haven't unpacked the kitchen boxes.",
    "The deploy failed with ERR_CONN_RESET in src/net/pool.py, so we rolled back. " * 4,
)
_GOOD_AGREEMENT, _MIN_AGREEMENT = 0.985, 0.97


class _Whole(torch.nn.Module):  # type: ignore[misc]
    """Every module of the model, so that pooling and any projection are part of the graph."""

    def __init__(self, source: TorchModel, inputs: list[str]) -> None:
        super().__init__()
        self.module = source.module
        self.inputs = inputs
        self.output = "sentence_embedding" if source.task == "embed" else "scores"

    def forward(self, *tensors: Any) -> Any:
        rows = self.module(dict(zip(self.inputs, tensors, strict=True)))[self.output]
        return rows.reshape(tensors[0].shape[0], -1)


def export(source: TorchModel, folder: Path) -> None:
    """Write the model's graph, tokenizer and description into the folder."""
    source.tokenizer.save(str(folder / TOKENIZER))
    (folder / CARD).write_text(json.dumps(asdict(source.info)))
    if modernbert.is_supported(source):
        modernbert.write_graphs(source, folder)
        if _agreement(source, OnnxModel(folder, passages=False)) >= _GOOD_AGREEMENT:
            return
        (folder / STATES_GRAPH).unlink()
    _export_a_trace(source, folder)


def _export_a_trace(source: TorchModel, folder: Path) -> None:
    """Trace any model, and quantise all of it if the output stays close to the original's.

    Gated feed-forward layers have outliers that eight bits cannot hold, so the second try leaves
    the last step of each in floats.
    """
    full = folder / "full.onnx"
    _trace(source, full)
    options = FusionOptions("bert")
    options.enable_embed_layer_norm = False  # fused, the vocabulary's table would stay in floats
    options.enable_skip_layer_norm = options.enable_bias_skip_layer_norm = False  # see SLOW_FUSIONS
    config = source.module[0].auto_model.config
    heads, hidden = config.num_attention_heads, config.hidden_size
    fused = optimize_model(str(full), "bert", heads, hidden, options, opt_level=0)
    fused.save_model_to_file(str(full))
    for in_floats in ([], _narrowing_steps(fused.model.graph)):
        _quantise(full, folder, in_floats)
        if (agreement := _agreement(source, OnnxModel(folder, passages=False))) >= _GOOD_AGREEMENT:
            break
    full.unlink()
    if not agreement >= _MIN_AGREEMENT:
        raise ValueError(f"its output agrees with the original's only to {agreement:.3f}")
    (folder / WEIGHTS).chmod(0o644)  # ONNX keeps it from other users


def _narrowing_steps(graph: Any) -> list[str]:
    """Name the multiplications by a weight that has more rows than columns."""
    tall = {w.name for w in graph.initializer if len(w.dims) == 2 and w.dims[0] > w.dims[1]}
    return [node.name for node in graph.node if node.op_type == "MatMul" and node.input[1] in tall]


def _quantise(full: Path, folder: Path, in_floats: list[str]) -> None:
    (folder / WEIGHTS).unlink(missing_ok=True)  # ONNX would append to it
    quantize_dynamic(
        full,
        folder / GRAPH,
        per_channel=True,
        reduce_range=True,  # without it, sums overflow on AVX2
        nodes_to_exclude=in_floats,
        use_external_data_format=True,  # which is mapped, so unused words take no memory
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def _trace(source: TorchModel, path: Path) -> None:
    sample = source.module.tokenizer(list(_PROBES[:2]), padding=True, return_tensors="pt")
    names = list(sample)
    torch.onnx.export(
        _Whole(source, names).eval(),
        tuple(sample.values()),
        str(path),
        input_names=names,
        output_names=["rows"],
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in names} | {"rows": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


def _agreement(source: TorchModel, exported: OnnxModel) -> float:
    """Give the lowest cosine between the two models' outputs.

    A trace can succeed and still be wrong, so the inputs have other shapes than the traced one.
    """
    inputs: list[Input] = list(_PROBES)
    if source.task == "rerank":
        inputs = [(query, passage) for query in _PROBES for passage in _PROBES]
    expected, actual = source.run(inputs), exported.run(inputs)
    if source.task == "rerank":
        expected, actual = expected.T, actual.T
    norms = np.linalg.norm(expected, axis=1) * np.linalg.norm(actual, axis=1)
    return float(((expected * actual).sum(axis=1) / norms).min())


def main(task: str, model: str, destination: str) -> None:
    """Leave in the folder either an export or a file that says why there is none."""
    folder = Path(destination)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        # ONNX Runtime knows how to fuse eager attention, and has no bfloat16 on a CPU.
        form = {"attn_implementation": "eager", "dtype": torch.float32}
        source = TorchModel(model, cast(Task, task), device="cpu", model_kwargs=form)
    except SetupError as error:
        (folder / NO_MODEL).write_text(error.detail)
        return
    try:
        export(source, folder)
    except OSError:
        raise  # such as a full disk, which says nothing about the model
    except Exception as error:
        (folder / NO_EXPORT).write_text(f"{type(error).__name__}: {error}".partition("\n")[0])
