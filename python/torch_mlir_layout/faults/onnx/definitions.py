"""Defines the ONNX ops that torch-mlir lacks in terms of those that it has."""

from collections.abc import Sequence
from typing import Any

import onnx
import onnx.inliner
from onnx import helper

from ..fault import FAULTS, Stage, fault, rows_of
from .forms import FORMS

Types = Sequence[onnx.TypeProto]


def definition_of(node: onnx.NodeProto, types: Types, opset: int) -> onnx.GraphProto | None:
    """A graph that reads the names of the node's inputs and has its outputs; None for an op that stays."""
    name = f"{node.domain or 'onnx'}.{node.op_type}"
    if not (node.domain or name in FORMS or any(name in row.ops.split() for row in FAULTS)):
        name = "onnx.*"
    row = next((row for row in rows_of(Stage.ONNX_GRAPH) if name in row.ops.split()), None)
    return row.function(node, types, opset) if row else None


@fault(Stage.ONNX_GRAPH, "onnx.*")
def onnx_function(node: onnx.NodeProto, types: Types, opset: int) -> onnx.GraphProto | None:
    """An op that has neither a checked form nor a row is lacking, and ONNX may define it by other ops."""
    if not onnx.defs.has(node.op_type, opset):
        return None
    if node.op_type == "Attention" and _has_scores_of_a_dynamic_past(node, types):
        return None
    schema = onnx.defs.get_schema(node.op_type, opset)
    if not (schema.has_function or schema.has_context_dependent_function):
        return None
    if schema.has_context_dependent_function:
        version = max(v for v in schema.context_dependent_function_opset_versions if v <= opset)
        text = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), [kind.SerializeToString() for kind in types]
        )
    else:
        text = schema.get_function_with_opset_version(max(opset, min(schema.function_opset_versions)))
    if not text:
        return None
    function, call = onnx.FunctionProto.FromString(text), onnx.NodeProto.FromString(node.SerializeToString())
    function.domain = call.domain = "defined"
    given = {attribute.name for attribute in node.attribute}
    call.attribute.extend(
        a.default_value for a in schema.attributes.values() if a.name not in given and a.default_value.name
    )
    inputs, outputs = (
        [helper.make_empty_tensor_value_info(name) for name in names] for names in (node.input, node.output)
    )
    opsets = [*function.opset_import, helper.make_opsetid("defined", 1)]
    model = helper.make_model(
        helper.make_graph([call], "", inputs, outputs), functions=[function], opset_imports=opsets
    )
    return onnx.inliner.inline_local_functions(model).graph


def _has_scores_of_a_dynamic_past(attention: onnx.NodeProto, types: Types) -> bool:
    """ONNX infers that there are no such scores, and the ops that read them have been told so."""
    if not (any(attention.output[3:]) and any(attention.input[4:5])):
        return False
    return not all(dim.HasField("dim_value") for at in (1, 4) for dim in types[at].tensor_type.shape.dim)


class Body:
    """New nodes for `node`, whose values are named after its first output."""

    def __init__(self, node: onnx.NodeProto) -> None:
        self.attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        self.graph, self._prefix = onnx.GraphProto(), node.output[0]

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}/{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def returning(self, name: str) -> onnx.GraphProto:
        self.graph.output.add(name=name)
        return self.graph


@fault(Stage.ONNX_GRAPH, "onnx.DFT")
def onnx_dft_axis(node: onnx.NodeProto, _: Types, opset: int) -> onnx.GraphProto | None:
    """torch-mlir does not write down the default axis, which is another before opset 20."""
    body = Body(node)
    if opset >= 20 or "axis" in body.attributes:
        return None
    return body.returning(body.add("DFT", *node.input, axis=1, **body.attributes))


_ON_QUANTIZED = "Add Mul Sigmoid LeakyRelu Softmax AveragePool GlobalAveragePool Concat Where"


@fault(Stage.ONNX_GRAPH, " ".join(f"com.microsoft.QLinear{op}" for op in _ON_QUANTIZED.split()))
def onnx_qlinear_op(node: onnx.NodeProto, types: Types, _: int) -> onnx.GraphProto | None:
    """torch-mlir lacks some of these ops, which ONNX Runtime's quantizer writes.

    Each is the op of that name, on dequantized operands.
    """
    body, op, names = Body(node), node.op_type.removeprefix("QLinear"), list(node.input)
    if body.attributes.pop("channels_last", 0) or body.attributes.pop("opset", 13) < 13:
        return None
    plain = [names.pop(0)] if op == "Where" else []
    names += [""] * ((2 - len(names)) % 3)
    result, names = (names[:2], names[2:]) if op == "Concat" else (names[-2:], names[:-2])
    if not result[1]:  # Without a zero point, QuantizeLinear gives uint8.
        dtype = types[list(node.input).index(names[0])].tensor_type.elem_type
        result[1] = body.add("Constant", value=helper.make_tensor("", dtype, [], [0]))
    operands = [body.add("DequantizeLinear", *names[first : first + 3]) for first in range(0, len(names), 3)]
    return body.returning(
        body.add("QuantizeLinear", body.add(op, *plain, *operands, **body.attributes), *result)
    )


@fault(Stage.ONNX_GRAPH, "com.microsoft.QGemm")
def onnx_quantized_gemm(node: onnx.NodeProto, *_: Any) -> onnx.GraphProto | None:
    """torch-mlir lacks this op, which ONNX Runtime's quantizer writes."""
    body = Body(node)
    if body.attributes.keys() - {"alpha", "transA", "transB"}:
        return None
    a, a_scale, a_zero, b, b_scale, b_zero, bias, *result = (*node.input, "", "", "")[:9]
    operands = [
        body.add("DequantizeLinear", a, a_scale, a_zero),
        body.add("DequantizeLinear", b, b_scale, b_zero, axis=int(not body.attributes.get("transB"))),
    ]
    if bias:
        operands.append(body.add("DequantizeLinear", bias, body.add("Mul", a_scale, b_scale), axis=-1))
    real = body.add("Gemm", *operands, beta=body.attributes.get("alpha", 1.0), **body.attributes)
    return body.returning(body.add("QuantizeLinear", real, *result) if result[0] else real)
