"""A model that returns what each node of another computes, so that the first wrong one can be found."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx

from ..model import Model
from ..sizes import Sizes
from . import read_onnx
from .source import folder_of, load


def read_layers(source: str | onnx.ModelProto, sizes: Sizes, examples: Sequence[np.ndarray]) -> Model:
    onnx.load_external_data_for_model(model := load(source), str(folder_of(source)))
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    graph = model.graph
    known = {
        one.name: one for one in (*graph.value_info, *graph.output) if one.type.tensor_type.HasField("shape")
    }
    layers = {
        name: f"{node.op_type} {node.name or name}"
        for node in graph.node
        for name in node.output
        if name in known and node.op_type != "Constant"
    }
    results = onnx.GraphProto(output=[known[name] for name in layers])
    graph.ClearField("output")
    graph.MergeFrom(results)
    return replace(read_onnx(model, sizes), result_names=[*layers.values()], examples=lambda: examples)
