"""Writing an ONNX graph node by node."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators
_OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
_IR_VERSION = 8
_LEVELS = 63  # of a weight, on each side of zero; with more, sums overflow on AVX2

Floats = NDArray[np.float32]
Operand = str | NDArray[Any] | np.generic  # another node's output, or a constant


class GraphBuilder:
    """Collects nodes and their constants. `inputs` are integers, by batch and token."""

    def __init__(self, *inputs: str) -> None:
        self._inputs = inputs
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        return self.add_many(1, operator, *operands, **attributes)[0]

    def add_many(self, count: int, operator: str, *operands: Operand, **more: Any) -> list[str]:
        """Add a node with `count` outputs, and return their names."""
        outputs = [f"{operator}_{len(self._nodes)}_{number}" for number in range(count)]
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        domain = "" if onnx.defs.has(operator, 17) else _RUNTIME
        self._nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **more))
        return outputs

    def constant(self, value: NDArray[Any] | np.generic) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def linear(self, x: str, weight: Floats) -> str:
        """Multiply by a weight that has a row for each output, in eight bits."""
        levels, scales = quantised(weight, _LEVELS)
        return self.add("DynamicQuantizeMatMul", x, np.ascontiguousarray(levels.T), scales)

    def save(self, weights: Path, outputs: dict[str, str]) -> None:
        """Write a graph for each file name and output. They share one file of `weights`."""
        with weights.open("wb") as file:
            for constant in self._constants:
                if (size := len(constant.raw_data)) >= 1024:
                    offset = file.seek(-file.tell() % 64, 1)
                    file.write(constant.raw_data)
                    onnx.external_data_helper.set_external_data(
                        constant, weights.name, offset, size
                    )
                    constant.ClearField("raw_data")
        for name, output in outputs.items():
            weights.with_name(name).write_bytes(self._model_for(output).SerializeToString())

    def _model_for(self, output: str) -> onnx.ModelProto:
        needed = {output}
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
        value, types = helper.make_tensor_value_info, onnx.TensorProto
        graph = helper.make_graph(
            [node for node in self._nodes if needed.intersection(node.output)],
            output,
            [value(name, types.INT64, ["batch", "tokens"]) for name in self._inputs],
            [value(output, types.FLOAT, None)],
            [constant for constant in self._constants if constant.name in needed],
        )
        return helper.make_model(graph, opset_imports=_OPSETS, ir_version=_IR_VERSION)


def quantised(rows: Floats, levels: int) -> tuple[NDArray[np.int8], Floats]:
    """Round each row to whole numbers up to `levels`, and give the scales that restore them."""
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / levels
    return np.round(rows / scales[:, None]).astype(np.int8), scales
