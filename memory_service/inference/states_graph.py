"""Cutting from an exported model the graph that ends at its tokens' states."""

from pathlib import Path

import onnx

from memory_service.inference.model import STATES_MODULE
from memory_service.inference.onnx_model import GRAPH, STATES_GRAPH


def write_states_graph(folder: Path) -> None:
    """Write it beside the whole graph, whose file of weights it shares.

    A model that has no `STATES_MODULE` gets none.
    """
    model = onnx.load(folder / GRAPH, load_external_data=False)
    graph = model.graph
    # The exporter names a node by its module's path and its operator.
    layer, _, module = STATES_MODULE.rpartition(".")
    name = f"/{layer}/{module}/LayerNormalization"
    own = (node.output[0] for node in graph.node if node.name.endswith(name))
    if (output := next(own, None)) is None:
        return
    needed = {output}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
    cut = onnx.helper.make_graph(
        [node for node in graph.node if needed.intersection(node.output)],
        "states",
        graph.input,
        [onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)],
        [weight for weight in graph.initializer if weight.name in needed],
    )
    graph.CopyFrom(cut)
    (folder / STATES_GRAPH).write_bytes(model.SerializeToString())
