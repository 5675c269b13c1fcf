"""Infers the shapes of an ONNX model's values, and trusts those that the file declares only so far."""

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import helper

from ...failures import CompileError
from .graphs import graphs_in, nodes_in, replace_nodes, values_of

_BROADCASTING = (
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max "
    "Mean Min Mod Mul Or Pow PRelu Sub Sum Where Xor"
)
_PRODUCTS = ("MatMul", "MatMulInteger")


def _dims(value: onnx.ValueInfoProto) -> Sequence[onnx.TensorShapeProto.Dimension]:
    return value.type.tensor_type.shape.dim


def _names_of_sizes(graph: onnx.GraphProto) -> set[str]:
    return {dim.dim_param for value in graph.input for dim in _dims(value)} - {""}


def clear_negative_sizes(graph: onnx.GraphProto) -> None:
    """Some exporters write a dynamic size as -1, which shape inference would compute with."""
    for dim in (dim for inner in graphs_in(graph) for value in values_of(inner) for dim in _dims(value)):
        if dim.dim_value < 0:
            dim.Clear()


def name_dynamic_sizes(graph: onnx.GraphProto) -> None:
    """Shape inference can follow only a size that has a name."""
    for value in graph.input:
        for index, dim in enumerate(_dims(value)):
            if not dim.HasField("dim_value") and not dim.dim_param:
                dim.dim_param = f"{value.name}/{index}"


def forget_sizes(graph: onnx.GraphProto) -> None:
    """Only the ranks stay of what is declared for the values that the graph computes."""
    given = {value.name for value in (*graph.input, *graph.initializer)}
    for inner in graphs_in(graph):
        for value in (*inner.value_info, *inner.output):
            for dim in () if value.name in given else _dims(value):
                dim.Clear()


def inferred(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its shapes.

    A file whose inputs were resized by hand still declares its old sizes elsewhere, and ONNX Runtime passes
    over those. So none is kept if one is contradicted, or if only the inputs have dynamic sizes.
    """
    declared = [onnx.GraphProto(value_info=g.value_info, output=g.output) for g in graphs_in(model.graph)]
    forget_sizes(model.graph)
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    free, pairs = _names_of_sizes(model.graph), []
    for old, new in zip(declared, graphs_in(model.graph), strict=True):
        found = {value.name: _dims(value) for value in values_of(new)}
        pairs += [pair for v in values_of(old) for pair in zip(_dims(v), found.get(v.name, ()), strict=False)]
    static = [(old.dim_value, new) for old, new in pairs if old.HasField("dim_value")]
    is_stale = (free and len(static) == len(pairs)) or any(
        new.dim_param in free or (new.HasField("dim_value") and new.dim_value != size) for size, new in static
    )
    for size, new in () if is_stale else static:
        new.dim_value = size
    return model


def expand_free_sizes(graph: onnx.GraphProto) -> None:
    """Broadcasts by an Expand where an input's size meets another size, since it may be 1 at run time.

    torch-mlir broadcasts only a size that is statically 1, and otherwise checks that the two are equal. That
    stays so for the sizes that the graph computes, since an Expand of a dynamic size is a gather.
    """
    free, nodes = _names_of_sizes(graph), []
    if not free:
        return
    shapes = {
        value.name: [dim.dim_param or dim.dim_value for dim in _dims(value)] for value in values_of(graph)
    }
    shapes |= {tensor.name: list(tensor.dims) for tensor in graph.initializer}

    def may_grow(name: str, other: str, skipped: int) -> bool:
        pairs = zip(shapes.get(name, [])[::-1], shapes.get(other, [])[::-1], strict=False)
        return any(
            size in free and size != wanted and (wanted in free or (isinstance(wanted, int) and wanted > 1))
            for size, wanted in list(pairs)[skipped:]
        )

    def add(op: str, inputs: list[str], output: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [output], node.name, **attributes))
        return output

    def constant(name: str, numbers: Sequence[int]) -> str:
        return add(
            "Constant",
            [],
            name,
            value=helper.make_tensor("", onnx.TensorProto.INT64, [len(numbers)], numbers),
        )

    for node in graph.node:
        # A product broadcasts all but its last two dims.
        skipped = 2 * (node.op_type in _PRODUCTS)
        broadcasts = not node.domain and (skipped or node.op_type in _BROADCASTING.split())
        operands = list(node.input[: skipped or None]) if broadcasts else []
        for index, name in enumerate(operands):
            for place, other in enumerate(operands):
                if may_grow(name, other, skipped):
                    new = f"{node.output[0]}/{index}/{place}"
                    shape = add("Shape", [other], f"{new}/shape")
                    if skipped:
                        dims = constant(f"{new}/dims", range(len(shapes[other]) - skipped))
                        parts = [
                            add("Gather", [shape, dims], f"{new}/batch"),
                            constant(f"{new}/ones", [1, 1]),
                        ]
                        shape = add("Concat", parts, f"{new}/sizes", axis=0)
                    node.input[index] = add("Expand", [node.input[index], shape], new)
        nodes.append(node)
    if len(nodes) > len(graph.node):
        replace_nodes(graph, nodes)


def check_ranks(graph: onnx.GraphProto) -> None:
    """torch-mlir would take a tensor of unknown rank for a scalar."""
    values = [
        value
        for inner in graphs_in(graph)
        for value in values_of(inner)
        if value.type.HasField("tensor_type")
    ]
    ranked = {value.name for value in values if value.type.tensor_type.HasField("shape")}
    unranked = {value.name for value in values} - ranked
    used = {name for node in nodes_in(graph) for name in node.input} | {value.name for value in graph.output}
    for node in nodes_in(graph):
        for name in unranked.intersection(node.output) & used:
            cause = f"the rank of {name}, a result of onnx.{node.op_type} in layer {node.name}, is not known"
            raise CompileError("importing ONNX", cause)
