"""Writes a program of ONNX ops as a model, with the type of every value, as shape inference leaves it."""

import onnx
from onnx import helper, numpy_helper

from .onnx_runtime import model_of, tensor_info
from .program import LITERALS, Program, Value


def emit_onnx(program: Program) -> bytes:
    values = (value for node in program.nodes for value in node.results)
    names = {value: f"v{index}" for index, value in enumerate(values)}

    def info(value: Value) -> onnx.ValueInfoProto:
        shape = [size if isinstance(size, int) else None for size in value.sizes]
        return tensor_info(names[value], value.tensors[0], shape)

    calls = [node for node in program.nodes if not node.is_source]
    literals = [node.results[0] for node in program.nodes if node.op in LITERALS]
    nodes = []
    for call in calls:
        signature, *operands = call.arguments
        inputs = ["" if value is None else names[value] for value in operands]
        nodes.append(signature.node(call.op, inputs, [names[value] for value in call.results]))
    graph = helper.make_graph(
        nodes,
        "main",
        [info(value) for value in program.inputs],
        [info(value) for value in program.outputs],
        [numpy_helper.from_array(value.tensors[0].numpy(), names[value]) for value in literals],
        value_info=[info(value) for call in calls for value in call.results],
    )
    return model_of(graph).SerializeToString()
