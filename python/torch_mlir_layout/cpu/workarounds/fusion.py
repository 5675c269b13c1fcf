"""Decides for IREE which ops of linalg share a kernel, where its own choice fails."""

import math
from collections import defaultdict

from iree.compiler import ir

from ...mlir.builder import Builder
from ...mlir.modules import defining_op

# A kernel takes 64 words, and an offset or a dynamic size is two. This leaves some for the result.
_WORDS_FOR_OPERANDS = 54
_RESHAPES = ("tensor.collapse_shape", "tensor.expand_shape")


def split_wide_kernels(operations: list[ir.Operation]) -> None:
    """Under O3, IREE sums any number of tensors in one kernel, and cannot load it with all their sizes."""
    read_for: dict[ir.Value, set[ir.Value]] = {}

    def words(tensors: set[ir.Value]) -> int:
        return sum(2 + 2 * count for count in map(_count_free_dims, tensors) if count)

    for op in operations:
        is_view = op.name in ("tensor.cast", *_RESHAPES)
        if not (is_view or _is_pointwise(op)) or op.result.type.has_static_shape:
            continue
        inputs = [op.operands[0]] if is_view else list(op.operands)[:-1]
        tensors = {i: value for i, value in enumerate(inputs) if isinstance(value.type, ir.RankedTensorType)}
        reads = {i: read_for.get(value, {value}) for i, value in tensors.items()}
        for i in sorted(reads, key=lambda i: -words(reads[i])):
            if words(set().union(*reads.values())) > _WORDS_FOR_OPERANDS and len(reads[i]) > 1:
                _add_barrier_before(op, i)
                reads[i] = {op.operands[i]}
        if _count_readers(op.result) == 1:
            read_for[op.result] = set().union(*reads.values())


def separate_crossed_reads(operations: list[ir.Operation]) -> None:
    """IREE fuses a reduction into an op that reads it along two loops, as `s[:, None] - s` does."""
    # For each reduction behind a tensor, which of its dims each long dim of the tensor follows.
    views: dict[ir.Value, dict[ir.Value, tuple[object, ...]]] = defaultdict(dict)
    for op in operations:
        if op.name in ("tensor.cast", *_RESHAPES):
            old, new = _long_dims(op.operands[0]), _long_dims(op.result)
            for root, view in views[op.operands[0]].items():
                views[op.result][root] = (
                    view if len(old) == len(new) else tuple((view, dim) for dim in range(len(new)))
                )
        elif loops := _loops_of_operands(op):
            found: dict[ir.Value, set[tuple[object, ...]]] = defaultdict(set)
            for value, dims in zip(op.operands, loops[:-1], strict=False):
                for root, view in views[value].items():
                    follows = {dims[dim]: one for dim, one in zip(_long_dims(value), view, strict=True)}
                    found[root].add(tuple(follows.get(loops[-1][dim]) for dim in _long_dims(op.result)))
            if all(len(ways) == 1 for ways in found.values()):
                views[op.result] = {root: ways.pop() for root, ways in found.items()}
                continue
            for index in [index for index in range(len(loops) - 1) if views[op.operands[index]]]:
                _add_barrier_before(op, index)
        elif op.name.startswith("linalg.") and op.name != "linalg.fill":
            for result in (one for one in op.results if isinstance(one.type, ir.RankedTensorType)):
                views[result][op.results[0]] = tuple(range(len(_long_dims(result))))


def _long_dims(tensor: ir.Value) -> list[int]:
    return [dim for dim, size in enumerate(tensor.type.shape) if size != 1]


def _loops_of_operands(op: ir.Operation) -> list[list[str]] | None:
    """For each operand of a pointwise op or a transpose, the loop that each dim follows."""
    if op.name == "linalg.transpose":
        order = list(op.attributes["permutation"])
        return [list(map(str, sorted(order))), list(map(str, order))]
    if _is_pointwise(op):
        return [list(map(str, one.value.results)) for one in op.attributes["indexing_maps"]]
    return None


def _count_free_dims(value: ir.Value) -> int:
    return sum(size < 0 for size in value.type.shape) if isinstance(value.type, ir.RankedTensorType) else 0


def _count_readers(tensor: ir.Value) -> int:
    return sum(use.owner.name != "tensor.dim" for use in tensor.uses)


def add_barrier_before_gather(read: ir.Operation) -> None:
    """IREE cannot compile a gather from a slice in which the entries of a row are not adjacent."""
    source = read.operands[0]
    while reshape := defining_op(source, *_RESHAPES):
        source = reshape.operands[0]
    cut = defining_op(source, "tensor.extract_slice")
    if cut and read.parent.name == "linalg.generic" and cut.result.type.rank > 1:
        sizes, steps = (list(cut.attributes[name]) for name in ("static_sizes", "static_strides"))
        if steps[-1] != 1 or sizes[-1] == 1 != cut.operands[0].type.shape[-1]:
            read.operands[0] = _fusion_barrier(Builder.before(read.parent), read.operands[0])


def add_barrier_before_steps(cut: ir.Operation) -> None:
    """IREE may compute a tensor in the kernel that reads a slice of it, and then lose the slice's steps."""
    source = cut.operands[0]
    while view := defining_op(source, "tensor.cast", "tensor.extract_slice", *_RESHAPES):
        source = view.operands[0]
    has_steps = set(cut.attributes["static_strides"]) - {1}
    if has_steps and defining_op(source, "linalg.generic", "linalg.transpose"):
        _add_barrier_before(cut, 0)


def _is_pointwise(op: ir.Operation | None) -> bool:
    return (
        op is not None
        and op.name == "linalg.generic"
        and len(op.results) == 1 < len(op.operands)
        and "reduction" not in str(op.attributes["iterator_types"])
    )


def _add_barrier_before(op: ir.Operation, operand: int) -> None:
    op.operands[operand] = _fusion_barrier(Builder.before(op), op.operands[operand])


def _fusion_barrier(build: Builder, tensor: ir.Value) -> ir.Value:
    """IREE fuses nothing across a `tensor.reshape`, which costs nothing."""
    kind, dims = tensor.type, range(tensor.type.rank)
    numbers = [build("arith.constant", "index", value=f"{dim} : index") for dim in dims]
    sizes = [build("tensor.dim", "index", tensor, number) for number in numbers]
    if len(dims) == 1:  # A reshape to its own rank would be folded.
        one = build("arith.constant", "index", value="1 : index")
        shape = build("tensor.from_elements", "tensor<2xindex>", one, *sizes)
        row = build("tensor.reshape", str(kind).replace("<", "<1x", 1), tensor, shape)
        return build("tensor.collapse_shape", kind, row, reassociation="[[0, 1]]")
    shape = build("tensor.from_elements", f"tensor<{len(dims)}xindex>", *sizes)
    if dims:
        flat = f"tensor<{math.prod(kind.shape) if kind.has_static_shape else '?'}x{kind.element_type}>"
        tensor = build("tensor.collapse_shape", flat, tensor, reassociation=str([[*dims]]))
    return build("tensor.reshape", kind, tensor, shape)
