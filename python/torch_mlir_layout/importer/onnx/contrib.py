"""What ONNX does not know of ONNX Runtime's own ops: that they exist, and the types of their results."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import onnx
from onnx import helper

from ..sizes import Constraints
from .graphs import nodes_in
from .tensors import tensors_in

DOMAIN = "com.microsoft"
# ONNX Runtime has put this one in ONNX's own domain.
_STRAY = "SimplifiedLayerNormalization"
_PAST_KEY, _PAST_VALUE, _LAST_POSITIONS, _TOTAL_LENGTH = 3, 4, 5, 6

Sizes = list[int | str | None]
Type = tuple[int, Sizes]
"""A dtype and a shape."""


def _product(attributes: Mapping[str, Any], x: Type, *_: Type) -> list[Type]:
    return [(x[0], [*x[1][:-1], attributes["N"]])]


def _rows(attributes: Mapping[str, Any], table: Type, indices: Type, scales: Type, *_: Type) -> list[Type]:
    width = table[1][-1]
    return [
        (scales[0], [*indices[1], width * 8 // attributes.get("bits", 4) if isinstance(width, int) else None])
    ]


def _norm(attributes: Mapping[str, Any], x: Type, weight: Type) -> list[Type]:
    kept = x[1][: attributes.get("axis", -1)]
    return [(weight[0], x[1]), (onnx.TensorProto.FLOAT, [*kept, *[1] * (len(x[1]) - len(kept))])]


def _skip_norm(_: object, x: Type, *__: Type) -> list[Type]:
    return [x, *[(onnx.TensorProto.FLOAT, [*x[1][:-1], 1])] * 2, x]


def _attention(
    attributes: Mapping[str, Any], query: Type, key: Type, _: Type, past: Type, *__: Type
) -> list[Type]:
    dtype, (batch, length, hidden) = query
    heads, shared = attributes["num_heads"], attributes["kv_num_heads"]
    width = hidden // (heads + 2 * shared * (not key[0])) if isinstance(hidden, int) else 0
    old = past[1][2] if past[0] else 0
    total = old + length if isinstance(old, int) and isinstance(length, int) else None
    return [
        (dtype, [batch, length, heads * width or None]),
        *[(dtype, [batch, shared, total, width or None])] * 2,
    ]


_RESULT_TYPES: dict[str, Callable[..., list[Type]]] = {
    "MatMulNBits": _product,
    "GatherBlockQuantized": _rows,
    _STRAY: _norm,
    "SkipLayerNormalization": _skip_norm,
    "SkipSimplifiedLayerNormalization": _skip_norm,
    "GroupQueryAttention": _attention,
    **dict.fromkeys(("RotaryEmbedding", "BiasGelu", "FastGelu", "QuickGelu"), lambda _, x, *__: [x]),
}
_READ_PACKED = ("MatMulNBits", "GatherBlockQuantized")
_SHORTEST_GROUP = 8


def is_repaired(node: onnx.NodeProto) -> bool:
    return node.domain == DOMAIN and node.op_type in _RESULT_TYPES


def result_types(node: onnx.NodeProto, types: Mapping[str, onnx.TypeProto]) -> dict[str, onnx.TypeProto]:
    """Nothing, unless it is one of these ops and the ranks of its operands are known."""
    kinds = [types.get(name, onnx.TypeProto()).tensor_type for name in node.input]
    if not is_repaired(node) or any(
        n and not k.HasField("shape") for n, k in zip(node.input, kinds, strict=True)
    ):
        return {}
    operands = [
        (
            kind.elem_type,
            [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in kind.shape.dim],
        )
        for kind in kinds
    ]
    attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    try:
        results = _RESULT_TYPES[node.op_type](attributes, *operands)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        raise ValueError(
            f"{node.op_type} in layer {node.name} lacks an operand or an attribute, or has a wrong one"
        ) from None
    # The importer needs a type for each result, and so a name.
    node.output[:] = [
        name or f"{node.output[0]}/{index}" for index, name in enumerate(node.output[: len(results)])
    ] + [*filter(None, node.output[len(results) :])]
    return {
        name: helper.make_tensor_type_proto(*kind)
        for name, kind in zip(node.output, results, strict=False)
        if name
    }


def check_model(source: str | onnx.ModelProto) -> None:
    _declare_stray_op()
    onnx.checker.check_model(source)


@cache
def _declare_stray_op() -> None:
    schema = onnx.defs.OpSchema
    x, scale, y = (schema.FormalParameter(name, "T") for name in ("X", "scale", "Y"))
    factor = schema.FormalParameter("inv_std_var", "T", param_option=schema.FormalParameterOption.Optional)
    kinds = {"axis": schema.AttrType.INT, "epsilon": schema.AttrType.FLOAT, "stash_type": schema.AttrType.INT}
    if not onnx.defs.has(_STRAY):
        onnx.defs.register_schema(
            schema(
                _STRAY,
                "",
                1,
                inputs=[x, scale],
                outputs=[y, factor],
                type_constraints=[
                    ("T", [f"tensor({name})" for name in ("float16", "bfloat16", "float", "double")], "")
                ],
                attributes=[schema.Attribute(name, kind, required=False) for name, kind in kinds.items()],
            )
        )


def move_stray_op(model: onnx.ModelProto) -> None:
    for node in nodes_in(model.graph):
        if node.op_type == _STRAY and node.domain in ("", "ai.onnx"):
            node.domain = DOMAIN
            if all(entry.domain != DOMAIN for entry in model.opset_import):
                model.opset_import.add(domain=DOMAIN, version=1)


def _attentions(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    return (node for node in graph.node if is_repaired(node) and node.op_type == "GroupQueryAttention")


def fix_head_sizes(graph: onnx.GraphProto) -> None:
    """An export leaves the last size of a cache open, though only one can work."""
    inputs, types = (
        {value.name: value for value in graph.input},
        {v.name: v.type for v in (*graph.value_info, *graph.output, *graph.input)},
    )
    for node in _attentions(graph):
        for old, new in zip(node.input[_PAST_KEY : _PAST_VALUE + 1], node.output[1:3], strict=False):
            dims = types[new].tensor_type.shape.dim if new in types else []
            if old in inputs and len(dims) == len(given := inputs[old].type.tensor_type.shape.dim) == 4:
                for dim in (1, 3):
                    if dims[dim].dim_value and not given[dim].dim_value:
                        given[dim].dim_value = dims[dim].dim_value


def check_lengths_once(graph: onnx.GraphProto) -> None:
    """The host has to wait for each check of values, so later layers only compare sizes with the first."""
    caches: dict[tuple[str, ...], str] = {}
    for node in _attentions(graph):
        lengths = tuple(node.input[_LAST_POSITIONS : _TOTAL_LENGTH + 1])
        if lengths in caches:
            node.input[_LAST_POSITIONS], node.input[_TOTAL_LENGTH] = "", caches[lengths]
        elif any(node.output[1:2]):
            caches[lengths] = node.output[1]


def with_lengths(constraints: Constraints, graph: onnx.GraphProto, names: Sequence[str]) -> Constraints:
    """Says which calls such a decoder takes, if its lengths come from a mask as they usually do."""
    makers = {name: node for node in graph.node for name in node.output}
    for node in _attentions(graph):
        mask, past = node.input[_LAST_POSITIONS], node.input[_PAST_KEY]
        while mask in makers and makers[mask].input:
            mask = makers[mask].input[0]
        tokens = node.input[0]
        sizes: Sequence[Any] = next(
            (v.type.tensor_type.shape.dim for v in (*graph.value_info, *graph.input) if v.name == tokens), []
        )
        lengths = [
            f"arguments[{index}].shape[{dim}]"
            for index, shape in enumerate(constraints.shapes)
            for dim, size in enumerate(shape)
            if len(sizes) > 1 and size == sizes[1].dim_param
        ] or [str(size.dim_value) for size in sizes[1:2] if size.dim_value]
        if mask in names and lengths and len(constraints.shapes[index := names.index(mask)]) == 2:
            old = f" + arguments[{names.index(past)}].shape[2]" if past in names else ""
            return Constraints(
                constraints.shapes, [f"arguments[{index}].shape[1] == {lengths[0]}{old}"], [index]
            )
    return constraints


def allows_bytes(graph: onnx.GraphProto) -> bool:
    """Whether each matmul that may have a weight of few bits may round its activations to bytes."""
    levels = {
        next((one.i for one in node.attribute if one.name == "accuracy_level"), 0)
        for node in nodes_in(graph)
        if node.op_type == "MatMulNBits"
    }
    if levels != {4}:
        return False
    nodes, others = list(nodes_in(graph)), set[str]()
    for node in reversed(nodes):
        if node.op_type not in _READ_PACKED and (node.op_type != "Reshape" or node.output[0] in others):
            others.update(node.input)
    only_packed = {name for node in nodes for name in node.input} - others
    return all(
        tensor.name in only_packed
        for tensor in tensors_in(graph)
        if "INT" in onnx.TensorProto.DataType.Name(tensor.data_type)
        and math.prod(tensor.dims) >= _SHORTEST_GROUP
    )
