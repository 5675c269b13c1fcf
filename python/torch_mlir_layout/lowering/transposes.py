"""Builds transposes of linalg's tensors, as early in the program as they can go without more work."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..hosts import host_of
from ..mlir.builder import Builder
from ..mlir.modules import defining_op, find_ops

if TYPE_CHECKING:
    from torch_mlir import ir

Order = tuple[int, ...]
"""For each dim of a transpose's result, the dim of its operand."""

_DYNAMIC = -(2**63)
_SLICE_LISTS = ("static_offsets", "static_sizes", "static_strides")


def identity(rank: int) -> Order:
    return tuple(range(rank))


def inverse(order: Order) -> Order:
    return tuple(map(order.index, range(len(order))))


def permutation_of(op: ir.Operation) -> Order:
    return tuple(op.attributes["permutation"])


def transpose(value: ir.Value, order: Order, user: ir.Operation) -> ir.Value:
    """A new `linalg.transpose`, right before `user`."""
    build, kind = Builder.before(user), _in_order(value.type, order)
    empty = build("tensor.empty", kind, *_dynamic_sizes(build, value, order))
    op = build.create("linalg.transpose", [kind], value, empty, regions=1, permutation=_array(order))
    bindings = host_of(user).ir
    with user.location:
        body = op.regions[0].blocks.append(*[value.type.element_type] * 2)
    Builder(bindings.InsertionPoint(body), user.location).create("linalg.yield", [], body.arguments[0])
    return op.result


def transposed(value: ir.Value, order: Order, user: ir.Operation, must_move: bool = False) -> ir.Value:
    """`value` in that order. Where it can, it repeats the op that gives `value` on transposed operands.

    It does not if that tensor is transposed so anyway, unless it `must_move`.
    """
    op = defining_op(value)
    if op and op.name == "linalg.transpose":
        composed = tuple(permutation_of(op)[dim] for dim in order)
        is_only_user = not _is_transposed(op.operands[0], composed, besides=op)
        return transposed(op.operands[0], composed, user, must_move=is_only_user)
    if order == identity(len(order)):
        return value
    may_move = op and (must_move or not _is_transposed(value, order))
    moved = _moved(op, order) if op and may_move else None
    return transpose(value, order, user) if moved is None else moved


def is_elementwise(op: ir.Operation) -> bool:
    """Whether it is a generic that maps each entry of one tensor to the same place of another."""
    return (
        op.name == "linalg.generic"
        and list(op.attributes["operandSegmentSizes"]) == [1, 1]
        and "reduction" not in str(op.attributes["iterator_types"])
        and all(
            one.value == type(one.value).get_identity(one.value.n_dims, op.context)
            for one in op.attributes["indexing_maps"]
        )
    )


def order_of_groups(reshape: ir.Operation, order: Order) -> Order | None:
    """The order of a reshape's fewer dims that gives its many dims that `order`; None if there is none."""
    groups = _groups(reshape)
    outer = tuple(sorted(range(len(groups)), key=lambda group: order.index(groups[group][0])))
    return outer if tuple(dim for group in outer for dim in groups[group]) == order else None


def moves_data(op: ir.Operation) -> bool:
    """Whether a transpose moves more than dims of size 1."""
    moved = [dim for dim in permutation_of(op) if op.operands[0].type.shape[dim] != 1]
    return moved != sorted(moved)


def as_reshapes(op: ir.Operation) -> ir.Value:
    """What a transpose that moves no data gives."""
    build, value = Builder.before(op), op.operands[0]
    sizes = _dynamic_sizes(build, value, permutation_of(op))
    source, result = value.type.shape, op.result.type.shape
    if source == result:
        return value
    kind = _tensor_type([size for size in source if size != 1], value.type)
    value = build("tensor.collapse_shape", kind, value, reassociation=str(_with_unit_dims(source)))
    return build(
        "tensor.expand_shape",
        op.result.type,
        value,
        *sizes,
        reassociation=str(_with_unit_dims(result)),
        static_output_shape=_array(result),
    )


def _is_transposed(value: ir.Value, order: Order, besides: ir.Operation | None = None) -> bool:
    users = (use.owner.operation for use in value.uses if use.operand_number == 0)
    others = (op for op in users if besides is None or op != besides)
    return any(op.name == "linalg.transpose" and permutation_of(op) == order for op in others)


def _moved(op: ir.Operation, order: Order) -> ir.Value | None:
    """`op` once more, with its result in that order; None unless it is one that a layer is lowered to."""
    operands = list(op.operands)

    def turned(*tensors: ir.Value) -> list[ir.Value]:
        return [transposed(tensor, order, op) for tensor in tensors]

    match op.name:
        case "tensor.empty":
            return _again(op, order, _reordered(op.result.type.shape, operands, order))
        case "tensor.cast" if hasattr(operands[0].type, "rank"):
            return _again(op, order, turned(*operands))
        case "linalg.fill":
            return _again(op, order, [operands[0], *turned(operands[1])])
        case "linalg.broadcast" if operands[0].type.rank == 1:
            added = _array(sorted(map(order.index, op.attributes["dimensions"])))
            return _again(op, order, [operands[0], *turned(operands[1])], dimensions=added)
        case "tensor.pad" if not any(list(index.uses) for index in op.regions[0].blocks[0].arguments):
            return _again(op, order, turned(operands[0]), lists=("static_low", "static_high"))
        case "tensor.insert_slice" if _spreads(op):
            return _again(op, order, turned(*operands[:2]), lists=_SLICE_LISTS)
        case "tensor.extract_slice" if _spreads(defining_op(operands[0])) and _keeps_rank(op):
            return _again(op, order, turned(operands[0]), lists=_SLICE_LISTS)
        case "tensor.expand_shape" if outer := order_of_groups(op, order):
            source = transposed(operands[0], outer, op)
            return _again(op, order, [source], ("static_output_shape",), reassociation=_regrouped(op, outer))
        case "tensor.collapse_shape":
            inner = tuple(dim for group in order for dim in _groups(op)[group])
            return _again(
                op, order, [transposed(operands[0], inner, op)], reassociation=_regrouped(op, order)
            )
        case "linalg.generic" if is_elementwise(op) and _cancels(operands[0], order):
            result = _again(op, order, turned(*operands))
            for index in find_ops(result.owner.operation, "linalg.index"):
                dim = order.index(index.attributes["dim"].value)
                index.attributes["dim"] = host_of(op).ir.Attribute.parse(f"{dim} : i64", op.context)
            return result
    return None


def _again(
    op: ir.Operation, order: Order, leading: list[ir.Value], lists: Sequence[str] = (), **attributes: str
) -> ir.Value:
    """A copy of `op`. Its other operands are the dynamic entries of `lists`, which run over the dims."""
    bindings = host_of(op).ir
    operands, rest = list(leading), list(op.operands)[len(leading) :]
    for name in lists:
        entries = list(op.attributes[name])
        count = entries.count(_DYNAMIC)
        operands += _reordered(entries, rest[:count], order)
        attributes[name], rest = _array(entries[dim] for dim in order), rest[count:]
    new = op.clone(bindings.InsertionPoint(op)).operation
    for position, operand in enumerate(operands):
        new.operands[position] = operand
    for name, text in attributes.items():
        new.attributes[name] = bindings.Attribute.parse(text, op.context)
    new.result.set_type(bindings.Type.parse(_in_order(op.result.type, order), op.context))
    return new.result


def _reordered(entries: Sequence[int], dynamic: Sequence[ir.Value], order: Order) -> list[ir.Value]:
    by_dim = dict(zip((dim for dim, entry in enumerate(entries) if entry == _DYNAMIC), dynamic, strict=True))
    return [by_dim[dim] for dim in order if dim in by_dim]


def _spreads(op: ir.Operation | None) -> bool:
    """Whether it writes a tensor into a fill, as the zeros of a transposed convolution are inserted."""
    is_insertion = op is not None and op.name == "tensor.insert_slice" and _keeps_rank(op)
    return bool(op and is_insertion and defining_op(op.operands[1], "linalg.fill", "arith.constant"))


def _keeps_rank(op: ir.Operation) -> bool:
    return bool(op.operands[0].type.rank == op.result.type.rank)


def _cancels(value: ir.Value, order: Order) -> bool:
    op = defining_op(value, "linalg.transpose")
    return op is not None and permutation_of(op) == inverse(order)


def _groups(reshape: ir.Operation) -> list[list[int]]:
    return [[dim.value for dim in group] for group in reshape.attributes["reassociation"]]


def _regrouped(reshape: ir.Operation, outer: Order) -> str:
    groups, dims = _groups(reshape), iter(range(2**31))
    return str([[next(dims) for _ in groups[group]] for group in outer])


def _with_unit_dims(shape: Sequence[int]) -> list[list[int]]:
    """A group for each dim of a size other than 1, which the dims of size 1 beside it join."""
    starts = [dim for dim, size in enumerate(shape) if size != 1]
    bounds = [0, *starts[1:], len(shape)]
    return [list(range(bounds[at], bounds[at + 1])) for at in range(len(starts))]


def _dynamic_sizes(build: Builder, value: ir.Value, order: Order) -> list[ir.Value]:
    dims = [dim for dim in order if value.type.shape[dim] == _DYNAMIC]
    indices = [build("arith.constant", "index", value=f"{dim} : index") for dim in dims]
    return [build("tensor.dim", "index", value, index) for index in indices]


def _in_order(kind: ir.Type, order: Order) -> str:
    return _tensor_type([kind.shape[dim] for dim in order], kind)


def _tensor_type(shape: Sequence[int], like: ir.Type) -> str:
    sizes = "".join("?x" if size == _DYNAMIC else f"{size}x" for size in shape)
    return f"tensor<{sizes}{like.element_type}>"


def _array(entries: Iterable[int]) -> str:
    return f"array<i64: {', '.join(map(str, entries))}>"
