"""Exporting a ModernBERT embedder, such as the multilingual one, as a graph built node by node.

A trace of it has five times the nodes, and outliers that eight bits cannot hold. Two exact
rescalings tame them. A channel that is always large is divided by a factor, which is folded into
the weights before and after it (SmoothQuant). And since a few tokens are a thousand times larger
than the rest inside a feed-forward layer, there each token is scaled to unit length and back.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import TensorProto

from memory_service.inference.graph_builder import Floats, GraphBuilder, quantised
from memory_service.inference.model import STATES_MODULE
from memory_service.inference.onnx_model import GRAPH, STATES_GRAPH, WEIGHTS
from memory_service.inference.torch_model import TorchModel

# These only have to show which channels are large.
_SAMPLES = (
    "What did we decide about the trip?",
    "My sister started a new job in June, and she already wants to move closer to the office.",
    "The build broke with a KeyError in app/config.py, so I pinned the version. " * 4,
    "Ich wohne seit März in Graz.",
    "我对花生过敏。",
    "Хорошо, спасибо!",
    '{"status": 404, "path": "/v1/items"}\n\n# Notes\n- fix it',
)
_MASKED = np.float32(-10_000)


def is_supported(source: TorchModel) -> bool:
    """Whether the model looks like the one written here. The export's check has the last word."""
    config = source.module[0].auto_model.config
    return bool(
        source.task == "embed"
        and config.model_type == "modernbert"
        and config.hidden_activation == "silu"
        and config.hidden_size == source.info.width
    )


def write_graphs(source: TorchModel, folder: Path) -> None:
    """Write the graph of a text's vector, and that of its tokens' states."""
    writer = _Writer(source)
    vector = writer.first_token()
    writer.graph.save(folder / WEIGHTS, {GRAPH: vector, STATES_GRAPH: writer.states})


class _Writer:
    """Adds the model's layers to a graph. Weights are named as in transformers."""

    def __init__(self, source: TorchModel) -> None:
        self.graph = GraphBuilder("input_ids", "attention_mask")
        self.states = ""
        self._model = source.module[0].auto_model
        self._config = self._model.config
        self._positions = np.arange(source.info.max_tokens)
        self._factors = _smoothing_factors(source)
        self._kinds = {kind: self._masks_and_angles(kind) for kind in self._config.layer_types}

    def first_token(self) -> str:
        """Add the whole model, and name its output: the last state of the first token."""
        add, kinds = self.graph.add, self._config.layer_types
        table, scales = quantised(self._weight("embeddings.tok_embeddings"), 127)
        rows = add("Cast", add("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        rows = add("Mul", rows, add("Gather", scales[:, None], "input_ids"))
        x = self._norm(rows, "embeddings.norm")
        for number, kind in enumerate(kinds):
            layer = f"layers.{number}"
            attended = self._attention(x, layer, kind)
            if number == len(kinds) - 1:  # from here on, no other token matters
                x, attended = (add("Gather", each, np.int64(0), axis=1) for each in (x, attended))
            x = add("Add", x, self.graph.linear(attended, self._smoothed(f"{layer}.attn.Wo")))
            x = add("Add", x, self._feed_forward(x, layer))
        return self._norm(x, "final_norm")

    def _attention(self, x: str, layer: str, kind: str) -> str:
        add, factors = self.graph.add, self._factors[f"{layer}.attn.Wqkv"]
        if f"{layer}.attn_norm" == STATES_MODULE:
            self.states = self._norm(x, STATES_MODULE)
        if layer == "layers.0":  # its input has just been normalised
            normed = add("Div", x, factors)
        else:
            normed = self._norm(x, f"{layer}.attn_norm", factors)
        weight = self._smoothed(f"{layer}.attn.Wqkv")
        weight[2 * self._config.hidden_size :] /= self._factors[f"{layer}.attn.Wo"][:, None]
        query, key, value = self.graph.add_many(
            3, "Split", self.graph.linear(normed, weight), axis=-1
        )
        mask, *angles = self._kinds[kind]
        start = np.zeros(1, np.int64)
        query, key = (add("RotaryEmbedding", each, start, *angles) for each in (query, key))
        heads = self._config.num_attention_heads
        return add("MultiHeadAttention", query, key, value, "", "", mask, num_heads=heads)

    def _feed_forward(self, x: str, layer: str) -> str:
        add, linear = self.graph.add, self.graph.linear
        normed = self._norm(x, f"{layer}.mlp_norm", self._factors[f"{layer}.mlp.Wi"])
        to_activate, to_gate = np.split(self._smoothed(f"{layer}.mlp.Wi"), 2)
        activated = add("QuickGelu", linear(normed, to_activate), alpha=1.0)  # which is SiLU
        gate = linear(normed, to_gate / self._factors[f"{layer}.mlp.Wo"][:, None])
        gated = add("Mul", activated, gate)
        lengths = add("ReduceL2", gated, axes=[-1])
        narrowed = linear(add("Div", gated, lengths), self._smoothed(f"{layer}.mlp.Wo"))
        return add("Mul", narrowed, lengths)

    def _masks_and_angles(self, kind: str) -> tuple[str, str, str]:
        """Add what the layers of one kind share: which tokens see which, and the rotary tables."""
        graph, add, config, at = self.graph, self.graph.add, self._config, self._positions
        reach = config.sliding_window if kind == "sliding_attention" else len(at)
        too_far = (np.abs(at[:, None] - at) > reach) * _MASKED
        tokens = add("Shape", "input_ids", start=1)
        window = add("Slice", too_far, np.array([0, 0]), add("Concat", tokens, tokens, axis=0))
        present = add("Cast", "attention_mask", to=TensorProto.BOOL)
        padding = add("Where", present, np.float32(0), _MASKED)
        mask = add("Add", window, add("Unsqueeze", padding, np.array([1, 2])))
        size = config.hidden_size // config.num_attention_heads
        speeds = config.rope_parameters[kind]["rope_theta"] ** -(np.arange(0, size, 2) / size)
        angles = np.outer(at, speeds).astype(np.float32)
        return mask, graph.constant(np.cos(angles)), graph.constant(np.sin(angles))

    def _norm(self, x: str, name: str, divisors: Floats | int = 1) -> str:
        scale = (self._weight(name) / divisors).astype(np.float32)
        return self.graph.add("LayerNormalization", x, scale, epsilon=self._config.norm_eps)

    def _smoothed(self, name: str) -> Floats:
        return self._weight(name) * self._factors[name]

    def _weight(self, name: str) -> Floats:
        return np.asarray(self._model.get_submodule(name).weight.detach(), np.float32)


def _smoothing_factors(source: TorchModel) -> dict[str, Floats]:
    """Give each linear layer a factor for each input, which evens it out with its weights."""
    modules = source.module[0].auto_model.named_modules()
    names = {module: name for name, module in modules if isinstance(module, torch.nn.Linear)}
    inputs = defaultdict(list)

    def record(module: Any, arguments: tuple[Any, ...]) -> None:
        if module in names:
            inputs[module].append(arguments[0].flatten(0, -2).numpy())

    with torch.nn.modules.module.register_module_forward_pre_hook(record):
        for sample in _SAMPLES:
            source.run([sample])
    factors = {}
    for module, name in names.items():
        rows = np.abs(np.concatenate(inputs[module]))
        if name.endswith("mlp.Wo"):
            rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        peaks = rows.max(axis=0)
        # A channel that these few samples left quiet may be as loud as most.
        peaks = np.maximum(peaks, np.median(peaks))
        factors[name] = np.sqrt(peaks / module.weight.detach().abs().amax(dim=0).numpy())
    return factors
