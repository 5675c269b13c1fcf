"""ONNX Runtime's graph optimiser, on the model as `torch.onnx.export` writes it."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime
import torch

from e2e.models import Model

from . import Left, moves_data

_LEVELS = onnxruntime.GraphOptimizationLevel


def run(model: Model) -> Left:
    with tempfile.TemporaryDirectory() as folder:
        exported, optimized = Path(folder, "exported.onnx"), Path(folder, "optimized.onnx")
        torch.onnx.export(model.network, model.inputs, exported, external_data=False, verbose=False)
        # The level above adds reorders of its own, to a blocked layout for x86 convolutions.
        _session(exported, _LEVELS.ORT_ENABLE_EXTENDED, save_to=optimized)
        return _count(onnx.load(optimized), model)


def _session(
    source: Path | bytes, level: onnxruntime.GraphOptimizationLevel, save_to: Path | None = None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(save_to or "")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _count(proto: onnx.ModelProto, model: Model) -> Left:
    """Shape inference stops at ONNX Runtime's fused ops, so read each transpose's size from a run."""
    inputs = [value.name for value in proto.graph.input]
    activations = set(inputs)
    transposes = []
    for node in proto.graph.node:
        if activations.intersection(node.input):
            activations.update(node.output)
            if node.op_type == "Transpose":
                transposes.append(node)
    if not transposes:
        return Left(0, 0)

    operands = sorted({node.input[0] for node in transposes} - set(inputs))
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in operands)
    arrays = dict(zip(inputs, model.arrays, strict=True))
    session = _session(proto.SerializeToString(), _LEVELS.ORT_DISABLE_ALL)
    names = [output.name for output in session.get_outputs()]
    arrays |= zip(names, session.run(names, arrays), strict=True)
    sizes = [
        arrays[node.input[0]].nbytes
        for node in transposes
        if moves_data(arrays[node.input[0]].shape, onnx.helper.get_node_attr_value(node, "perm"))
    ]
    return Left(sum(sizes), len(sizes))
