"""Finds the constant tensors of an ONNX model, which may lie in files of their own."""

import math
from collections.abc import Iterator
from pathlib import Path

import onnx
from onnx import external_data_helper as external

# Shape inference reads tensors of sizes and axes, which are small, and cannot take 2 GB of weights.
_SMALL_TENSOR = 1024


def tensors_in(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("t"):
            yield attribute.t
        elif attribute.HasField("g"):
            yield from tensors_in(attribute.g)


def external_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    return filter(external.uses_external_data, tensors_in(graph))


def load_small_tensors(model: onnx.ModelProto, folder: Path) -> None:
    for tensor in external_tensors(model.graph):
        if math.prod(tensor.dims) <= _SMALL_TENSOR:
            external.load_external_data_for_tensor(tensor, str(folder))
