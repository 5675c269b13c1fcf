"""Rewrites arithmetic on dynamic sizes as ops that the stock importer reads correctly."""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols, statically_known_true, sym_eq

from ..fault import LINALG, Stage, fault

aten, prim = torch.ops.aten, torch.ops.prim
# A product with a fraction of at most this denominator is exact in float64.
_FINEST = 2**10
# The importer has an overload of these for a number as their second operand.
_TAKE_A_NUMBER = (aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor)


def _value(argument: Any) -> Any:
    return argument.meta.get("val") if isinstance(argument, Node) else argument


def _before(node: Node, target: Callable[..., Any], value: Any, *arguments: Any, **keywords: Any) -> Node:
    with node.graph.inserting_before(node):
        new = node.graph.call_function(target, arguments, keywords)
    new.meta = {key: item for key, item in node.meta.items() if key != "tensor_meta"} | {"val": value}
    return new


def _computed(node: Node, function: Callable[..., Any], *arguments: Any) -> Node:
    return _before(node, function, function(*map(_value, arguments)), *arguments)


def _nodes_of_numbers(module: GraphModule) -> list[Node]:
    kinds = torch.SymInt | torch.SymFloat | int | float
    return [n for n in module.graph.nodes if n.op == "call_function" and isinstance(_value(n), kinds)]


@fault(Stage.FX_GRAPH, "aten.expand")
def idle_expand(module: GraphModule, _: object) -> None:
    """torch-mlir lowers an expand of a dynamic size to itself as a gather."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=aten.expand.default):
        source, sizes, *_ = cast(Any, node.args)
        before, after = (getattr(item.meta.get("val"), "shape", None) for item in (source, node))
        if not (before and after and has_free_symbols(after)):
            continue
        if statically_known_true(sym_eq(before, after)):
            node.replace_all_uses_with(source)
            graph.erase_node(node)
            continue
        sizes = list(sizes)
        for dim in range(-len(before), 0):
            if has_free_symbols(after[dim]) and statically_known_true(sym_eq(before[dim], after[dim])):
                sizes[dim] = -1
        node.update_arg(1, sizes)


_EXTREMES = ("amax", "amin", "argmax", "argmin", "max", "min")


@fault(Stage.FX_GRAPH, " ".join(f"aten.{name}" for name in _EXTREMES), output_types=[LINALG])
def extreme_of_nothing(module: GraphModule, _: object) -> None:
    """torch-mlir gives a number if a dynamic size is 0, where PyTorch raises."""
    for node in list(module.graph.nodes):
        packet = getattr(node.target, "overloadpacket", None)
        # Within a softmax it may be empty.
        origin = getattr(node.meta.get("original_aten"), "overloadpacket", packet)
        if not all(getattr(one, "__name__", "") in _EXTREMES for one in (packet, origin)):
            continue
        x, dims = node.args[0], (*node.args, node.kwargs.get("dim"))[1]
        if isinstance(dims, Node) or not (shape := _value(x).shape):
            continue
        for dim in [dims] if isinstance(dims, int) else cast(Any, dims) or range(len(shape)):
            if not isinstance(shape[dim], int):
                size = _before(node, aten.sym_size.int, shape[dim], x, dim % len(shape))
                holds = _before(node, aten.gt.int, True, size, 0)
                _before(node, aten._assert_scalar.default, None, holds, f"{packet} has no entry to choose")


@fault(Stage.FX_GRAPH, "torch.sym_max torch.sym_min")
def extreme_of_sizes(module: GraphModule, _: object) -> None:
    """torch-mlir's importer knows neither."""
    ops: dict[Any, Any] = {torch.sym_max: prim.max.int, torch.sym_min: prim.min.int}
    for node in _nodes_of_numbers(module):
        if node.target in ops and isinstance(_value(node), torch.SymInt):
            node.target = ops[node.target]


@fault(Stage.FX_GRAPH, "operator.and_ operator.or_")
def joined_conditions(module: GraphModule, _: object) -> None:
    """torch-mlir's importer knows neither, and PyTorch checks a computed position with them."""
    ops: dict[Any, Any] = {operator.and_: aten.__and__.bool, operator.or_: aten.__or__.bool}
    for node in module.graph.nodes:
        if node.target in ops and isinstance(_value(node), torch.SymBool | bool):
            node.target = ops[node.target]


@fault(Stage.FX_GRAPH, "torch.sym_float torch.sym_int math.trunc math.floor math.ceil")
def rounded_size(module: GraphModule, _: object) -> None:
    """torch-mlir's importer knows none of these, which a resize by a fraction needs."""
    ops: dict[Any, Any] = {torch.sym_float: aten.Float.Scalar, math.ceil: aten.ceil.float}
    ops |= dict.fromkeys((torch.sym_int, math.trunc), aten.Int.Scalar)
    for node in _nodes_of_numbers(module):
        if node.target in (math.trunc, torch.sym_int) and (fraction := _as_a_fraction(node)):
            node.target, node.args = operator.floordiv, fraction
        elif node.target is math.floor:
            negated = _computed(node, operator.neg, *node.args)
            node.target, node.args = operator.neg, (_before(node, aten.ceil.float, -_value(node), negated),)
        node.target = ops.get(node.target, node.target)


def _as_a_fraction(rounding: Node) -> tuple[Node, int] | None:
    """A size times a number such as 1.5, as a quotient of integers. IREE cannot compute a size in float64."""
    product: Any = rounding.args[0]
    if product.target is not operator.mul:
        return None
    size, factor = sorted(product.args, key=lambda argument: isinstance(argument, float))
    if not isinstance(factor, float) or size.target is not aten.Float.Scalar or not 0 < factor < _FINEST:
        return None
    numerator, denominator = factor.as_integer_ratio()
    if denominator > _FINEST or not statically_known_true(_value(size.args[0]) >= 0):
        return None
    return _computed(rounding, operator.mul, size.args[0], numerator), denominator


@fault(Stage.FX_GRAPH, "operator.mod")
def remainder_of_sizes(module: GraphModule, _: object) -> None:
    """torch-mlir's importer takes it for an op that the dialect lacks."""
    for node in _nodes_of_numbers(module):
        if node.target is operator.mod and isinstance(_value(node), torch.SymInt):
            size, divisor = node.args
            whole = _computed(node, operator.mul, _computed(node, operator.floordiv, size, divisor), divisor)
            node.target, node.args = operator.sub, (size, whole)


@fault(Stage.FX_GRAPH, "aten.*")
def size_as_a_tensor(module: GraphModule, _: object) -> None:
    """torch-mlir's importer writes invalid ops where a size stands for a tensor, as in a reflection pad."""
    for node in list(module.graph.nodes):
        if not isinstance(node.target, torch._ops.OpOverload) or not isinstance(_value(node), torch.Tensor):
            continue
        for index, (argument, declared) in enumerate(
            zip(node.args, node.target._schema.arguments, strict=False)
        ):
            number, result = _value(argument), _value(node)
            # It would also round the number in `1.1 - x` to float32.
            is_rounded = isinstance(number, float) and result.dtype == torch.float64
            is_number = is_rounded or isinstance(number, torch.SymInt | torch.SymFloat)
            if (
                is_number
                and str(declared.type) == "Tensor"
                and not (index == 1 and node.target in _TAKE_A_NUMBER)
            ):
                own = torch.int64 if isinstance(number, torch.SymInt) else torch.float32
                dtype = own if result.dtype == torch.bool else result.dtype
                empty = result.new_empty((), dtype=dtype)
                node.update_arg(
                    index, _before(node, aten.scalar_tensor.default, empty, argument, dtype=dtype)
                )
