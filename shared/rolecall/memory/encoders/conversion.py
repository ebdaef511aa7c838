"""Converts the hub's weights of a BERT model to an 8-bit ONNX graph, and a table of its tokens' vectors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from rolecall.safetensors import tensors_in

LAYERS = HEADS = 12
EPSILON = 1e-12
# With all 8 bits, sums overflow on processors that lack VNNI.
LARGEST_WEIGHT = 63

_RUNTIME = "com.microsoft"
Array = np.ndarray[Any, Any]


def convert(source: Path, graph_file: Path, table_file: Path) -> None:
    weights = tensors_in(source, np.float32)
    table = weights["embeddings.word_embeddings.weight"]
    np.save(table_file, table.astype(np.float16))
    graph = _Graph(weights)
    places = (
        weights["embeddings.position_embeddings.weight"]
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    state = graph.normalised_sum("embeddings", "tokens", graph.node("Gather", places, "positions", domain=""))
    for number in range(LAYERS):
        state = _layer(graph, f"encoder.layer.{number}", state)
    shape = (1, "length", table.shape[1])
    inputs = [
        helper.make_tensor_value_info("tokens", TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("positions", TensorProto.INT64, shape[:2]),
    ]
    outputs = [helper.make_tensor_value_info(state, TensorProto.FLOAT, shape)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=8,
    )
    graph_file.write_bytes(model.SerializeToString())


def _layer(graph: "_Graph", name: str, state: str) -> str:
    parts = (graph.linear(f"{name}.attention.self.{part}", state) for part in ("query", "key", "value"))
    attended = graph.node("MultiHeadAttention", *parts, num_heads=HEADS)
    attended = graph.linear(f"{name}.attention.output.dense", attended)
    state = graph.normalised_sum(f"{name}.attention.output", attended, state)
    wide = graph.node("Gelu", graph.linear(f"{name}.intermediate.dense", state))
    return graph.normalised_sum(f"{name}.output", graph.linear(f"{name}.output.dense", wide), state)


class _Graph:
    """Each method adds a node, and returns the name of its output."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def linear(self, name: str, given: str) -> str:
        matrix, bias = self._weights[f"{name}.weight"].T, self._weights[f"{name}.bias"]
        scales = np.abs(matrix).max(axis=0) / LARGEST_WEIGHT
        rounded = np.rint(matrix / scales).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", given, rounded, scales, np.zeros(len(bias), np.int8), bias)

    def normalised_sum(self, name: str, first: str, second: str) -> str:
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.node("SkipLayerNormalization", first, second, scale, shift, epsilon=EPSILON)

    def node(self, operator: str, *inputs: str | Array, domain: str = _RUNTIME, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def _constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"constant{len(self.constants)}"))
        return self.constants[-1].name
