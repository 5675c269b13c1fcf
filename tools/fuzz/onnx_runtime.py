"""Runs one ONNX op, named as "onnx.Relu", in ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import onnxruntime
import torch
from onnx import helper

from torch_mlir_layout.importer.onnx.saturation import without_mixed_signs

PREFIX = "onnx."
_OPSET = 21

onnxruntime.disable_telemetry_events()
_SESSION = onnxruntime.SessionOptions()
# The oracle must not move transposes itself, nor start threads; see `sandbox`.
_SESSION.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
_SESSION.intra_op_num_threads = 1
_SESSION.log_severity_level = 4


@dataclass(frozen=True)
class Signature:
    """The first argument of an ONNX node. The others are its inputs, with None for one left out."""

    attributes: dict[str, Any]
    results: int = 1

    def node(self, op: str, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.NodeProto:
        return helper.make_node(op.removeprefix(PREFIX), inputs, outputs, **self.attributes)


def tensor_info(name: str, like: torch.Tensor, shape: Sequence[int | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(like.numpy().dtype), shape)


def model_of(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)])


def run(op: str, signature: Signature, *tensors: torch.Tensor | None) -> list[torch.Tensor]:
    if op == "onnx.GroupNormalization":
        # It subtracts the square of the mean from the mean of the squares, which an offset ruins in float32.
        signature = Signature({**signature.attributes, "stash_type": onnx.TensorProto.DOUBLE})
    inputs = ["" if tensor is None else f"x{index}" for index, tensor in enumerate(tensors)]
    outputs = [f"y{index}" for index in range(signature.results)]
    feeds = {name: tensor for name, tensor in zip(inputs, tensors, strict=True) if name}
    graph = helper.make_graph(
        [signature.node(op, inputs, outputs)],
        "op",
        [tensor_info(name, tensor, tensor.shape) for name, tensor in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    try:
        session = onnxruntime.InferenceSession(
            without_mixed_signs(model_of(graph)).SerializeToString(),
            _SESSION,
            ["CPUExecutionProvider"],
            enable_fallback=False,
        )
        results = session.run(None, {name: tensor.numpy() for name, tensor in feeds.items()})
    except Exception as error:  # Its errors share no narrower base.
        raise ValueError(str(error)) from None
    return [torch.from_numpy(result) for result in results]
