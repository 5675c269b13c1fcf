"""Decides for IREE which ops of linalg share a kernel, where its own choice fails or is slow."""

import math
import re

from torch_mlir import ir

from ..mlir.builder import Builder
from ..mlir.modules import defining_op

# A kernel takes 64 words, and an offset or a dynamic size is two. This leaves some for the result.
_WORDS_FOR_OPERANDS = 54
_RESHAPES = ("tensor.collapse_shape", "tensor.expand_shape")


def split_wide_kernels(operations: list[ir.Operation]) -> None:
    """Under O3, IREE sums any number of tensors in one kernel, and cannot load it with all their sizes."""
    read_for: dict[ir.Value, set[ir.Value]] = {}

    def words(tensors: set[ir.Value]) -> int:
        return sum(2 + 2 * count for count in map(count_free_dims, tensors) if count)

    for op in operations:
        is_view = op.name in ("tensor.cast", *_RESHAPES)
        if not (is_view or _is_pointwise(op)) or op.result.type.has_static_shape:
            continue
        inputs = [op.operands[0]] if is_view else list(op.operands)[:-1]
        tensors = {i: value for i, value in enumerate(inputs) if isinstance(value.type, ir.RankedTensorType)}
        reads = {i: read_for.get(value, {value}) for i, value in tensors.items()}
        for i in sorted(reads, key=lambda i: -words(reads[i])):
            if words(set().union(*reads.values())) > _WORDS_FOR_OPERANDS and len(reads[i]) > 1:
                add_barrier_before(op, i)
                reads[i] = {op.operands[i]}
        if _count_readers(op.result) == 1:
            read_for[op.result] = set().union(*reads.values())


def count_free_dims(value: ir.Value) -> int:
    return sum(size < 0 for size in value.type.shape) if isinstance(value.type, ir.RankedTensorType) else 0


def _count_readers(tensor: ir.Value) -> int:
    return sum(use.owner.name != "tensor.dim" for use in tensor.uses)


def add_barrier_before_reduction(generic: ir.Operation) -> None:
    """Under O3, IREE would keep a row that is read twice on the stack, where no dynamic length fits."""
    rows, loops = generic.operands[0], generic.attributes["iterator_types"]
    is_reduced = [("reduction" in str(loop)) for loop in loops]
    if (
        any(is_reduced)
        and isinstance(rows.type, ir.RankedTensorType)
        and rows.type.rank == len(loops)
        and any(reduced and rows.type.is_dynamic_dim(dim) for dim, reduced in enumerate(is_reduced))
        and defining_op(rows)
        and _count_readers(rows) > 1
    ):
        add_barrier_before(generic, 0)


def add_barrier_before_slices(cut: ir.Operation) -> None:
    """IREE would compute the pointwise ops after a layer on the slice, and so in a kernel of their own."""
    whole = cut.operands[0]
    is_mostly_read = len(list(whole.uses)) > 1 or 2 * _static_entries(cut.result) >= _static_entries(whole)
    if is_mostly_read and _is_pointwise(defining_op(whole)) and _follows_a_layer(whole):
        add_barrier_after(whole, [use for use in whole.uses if use.owner.name == cut.name])


def add_barrier_before_gather(read: ir.Operation) -> None:
    """IREE cannot compile a gather from a slice in which the entries of a row are not adjacent."""
    cut = defining_op(read.operands[0], "tensor.extract_slice")
    if cut and read.parent.name == "linalg.generic" and cut.result.type.rank > 1:
        sizes, steps = (list(cut.attributes[name]) for name in ("static_sizes", "static_strides"))
        if steps[-1] != 1 or sizes[-1] == 1 != cut.operands[0].type.shape[-1]:
            read.operands[0] = _fusion_barrier(Builder.before(read.parent), cut.result)


def _static_entries(tensor: ir.Value) -> int:
    return math.prod(size for size in tensor.type.shape if size >= 0)


def _is_pointwise(op: ir.Operation | None) -> bool:
    return (
        op is not None
        and op.name == "linalg.generic"
        and len(op.results) == 1 < len(op.operands)
        and "reduction" not in str(op.attributes["iterator_types"])
    )


def _follows_a_layer(value: ir.Value) -> bool:
    while (op := defining_op(value)) and (_is_pointwise(op) or op.name in _RESHAPES):
        value = op.operands[0]
    return bool(op and re.search("matmul|conv_|generic", op.name))


def add_barrier_before(op: ir.Operation, operand: int) -> None:
    op.operands[operand] = _fusion_barrier(Builder.before(op), op.operands[operand])


def add_barrier_after(result: ir.Value, uses: list[ir.OpOperand]) -> None:
    users = [(use.owner, use.operand_number) for use in uses]
    barrier = _fusion_barrier(Builder.after(result.owner), result)
    for user, position in users:
        user.operands[position] = barrier


def _fusion_barrier(build: Builder, tensor: ir.Value) -> ir.Value:
    """IREE fuses nothing across a `tensor.reshape`, which costs nothing."""
    kind, dims = tensor.type, range(tensor.type.rank)
    numbers = [build("arith.constant", "index", value=f"{dim} : index") for dim in dims]
    sizes = [build("tensor.dim", "index", tensor, number) for number in numbers]
    shape = build("tensor.from_elements", f"tensor<{len(dims)}xindex>", *sizes)
    if len(dims) > 1:
        flat = f"tensor<{math.prod(kind.shape) if kind.has_static_shape else '?'}x{kind.element_type}>"
        tensor = build("tensor.collapse_shape", flat, tensor, reassociation=str([[*dims]]))
    return build("tensor.reshape", kind, tensor, shape)


def round_in_one_kernel(cast: ir.Operation) -> None:
    """Between two layers of half precision, IREE would store the rounded tensor and then the widened one."""
    last = cast.parent
    if not _maps_each_entry(last):
        return
    chain, source = [], last.operands[0]
    while (earlier := defining_op(source)) and _maps_each_entry(earlier) and len(list(source.uses)) == 1:
        chain.append(earlier)
        source = earlier.operands[0]
        if source.type == last.result.type:
            break
    if not chain or source.type != last.result.type:
        return
    body = last.regions[0].blocks[0]
    entry = body.arguments[0]
    for generic in chain:
        steps = generic.regions[0].blocks[0]
        *ops, end = steps.operations
        entry.replace_all_uses_with(end.operands[0])
        entry.set_type(steps.arguments[0].type)
        steps.arguments[0].replace_all_uses_with(entry)
        for op in reversed(ops):
            op.move_before(body.operations[0])
    last.operands[0] = source
    for generic in chain:
        generic.erase()


def _maps_each_entry(op: ir.Operation) -> bool:
    """Whether it is a pointwise op on one tensor."""
    if not _is_pointwise(op) or len(op.operands) != 2:
        return False
    identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(op.result.type.rank))
    reads_its_result = any(op.regions[0].blocks[0].arguments[1].uses)
    return list(op.attributes["indexing_maps"]) == [identity] * 2 and not reads_its_result
