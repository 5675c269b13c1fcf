"""Keeps ONNX Runtime's integer sums exact.

On x86 without VNNI, its products of signed with unsigned bytes saturate at 16 bits. Its own remedy is one of
its optimisations, which an oracle runs without.
"""

import onnx
from onnx import TensorProto, helper

from ...faults.onnx.definitions import Body

# The positions of each operand and of its zero point.
_OPERANDS = {
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), ((0, 2), (1, 3))),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), ((0, 2), (3, 5))),
}
_OFFSET = 128


def without_mixed_signs(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same function, in which an int8 that is multiplied by a uint8 is shifted to a uint8 first."""
    if not any(node.op_type in _OPERANDS for node in model.graph.node):
        return model
    model = onnx.shape_inference.infer_shapes(model)
    graph, nodes = model.graph, []
    dtypes = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info)}
    dtypes |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    for node in graph.node:
        by_dtype = {
            max(dtypes.get(node.input[at], 0) for at in places if at < len(node.input)): places
            for places in _OPERANDS.get(node.op_type, ())
        }
        if by_dtype.keys() == {TensorProto.INT8, TensorProto.UINT8}:
            node.input.extend([""] * (max(by_dtype[TensorProto.INT8]) + 1 - len(node.input)))
            body = Body(node)
            offset = body.add("Constant", value=helper.make_tensor("", TensorProto.INT32, [], [_OFFSET]))
            for at in by_dtype[TensorProto.INT8]:
                # An empty name is a zero point that was left out.
                wide = node.input[at] and body.add("Cast", node.input[at], to=TensorProto.INT32)
                shifted = body.add("Add", wide, offset) if wide else offset
                node.input[at] = body.add("Cast", shifted, to=TensorProto.UINT8)
            nodes += body.graph.node
        nodes.append(onnx.NodeProto.FromString(node.SerializeToString()))
    del graph.node[:]
    graph.node.extend(nodes)
    return model
