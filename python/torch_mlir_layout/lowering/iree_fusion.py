"""Decides for IREE which ops of linalg share a kernel, where its own choice fails or is slow."""

import math
import re

from torch_mlir import ir

# A kernel takes 64 words, and an offset or a dynamic size is two. This leaves some for the result.
_WORDS_FOR_OPERANDS = 54


def part_wide_kernels(operations: list[ir.Operation]) -> None:
    """Under O3, IREE sums any number of tensors in one kernel, and cannot load it with all their sizes."""
    read_for: dict[ir.Value, set[ir.Value]] = {}

    def words(tensors: set[ir.Value]) -> int:
        return sum(2 + 2 * count for count in map(count_free_dims, tensors) if count)

    for op in operations:
        is_view = op.name in ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape")
        if not (is_view or _is_pointwise(op)) or op.result.type.has_static_shape:
            continue
        inputs = [op.operands[0]] if is_view else list(op.operands)[:-1]
        tensors = {i: value for i, value in enumerate(inputs) if isinstance(value.type, ir.RankedTensorType)}
        reads = {i: read_for.get(value, {value}) for i, value in tensors.items()}
        for i in sorted(reads, key=lambda i: -words(reads[i])):
            if words(set().union(*reads.values())) > _WORDS_FOR_OPERANDS and len(reads[i]) > 1:
                part_from_its_producer(op, i)
                reads[i] = {op.operands[i]}
        if _count_readers(op.result) == 1:
            read_for[op.result] = set().union(*reads.values())


def count_free_dims(value: ir.Value) -> int:
    return sum(size < 0 for size in value.type.shape) if isinstance(value.type, ir.RankedTensorType) else 0


def _count_readers(tensor: ir.Value) -> int:
    return sum(use.owner.name != "tensor.dim" for use in tensor.uses)


def part_reduction(generic: ir.Operation) -> None:
    """Under O3, IREE would keep a row that is read twice on the stack, where no dynamic length fits."""
    rows, loops = generic.operands[0], generic.attributes["iterator_types"]
    is_reduced = [("reduction" in str(loop)) for loop in loops]
    if (
        any(is_reduced)
        and isinstance(rows.type, ir.RankedTensorType)
        and rows.type.rank == len(loops)
        and any(reduced and rows.type.is_dynamic_dim(dim) for dim, reduced in enumerate(is_reduced))
        and not isinstance(rows.owner, ir.Block)
        and _count_readers(rows) > 1
    ):
        part_from_its_producer(generic, 0)


def part_slices(cut: ir.Operation) -> None:
    """IREE would compute the pointwise ops after a layer on the slice, and so in a kernel of their own."""
    whole = cut.operands[0]
    is_mostly_read = len(list(whole.uses)) > 1 or 2 * _entries(cut.result) >= _entries(whole)
    if is_mostly_read and _is_pointwise(whole.owner) and _follows_a_layer(whole.owner):
        part_from(whole, [use for use in whole.uses if use.owner.name == cut.name])


def _entries(tensor: ir.Value) -> int:
    """Of its static dims."""
    return math.prod(size for size in tensor.type.shape if size >= 0)


def _is_pointwise(op: ir.Operation | ir.Block) -> bool:
    return (
        not isinstance(op, ir.Block)
        and op.name == "linalg.generic"
        and len(op.results) == 1 < len(op.operands)
        and "reduction" not in str(op.attributes["iterator_types"])
    )


def _follows_a_layer(op: ir.Operation | ir.Block) -> bool:
    while _is_pointwise(op) or getattr(op, "name", "") in ("tensor.collapse_shape", "tensor.expand_shape"):
        op = op.operands[0].owner
    return bool(re.search("matmul|conv_|generic", getattr(op, "name", "")))


def part_from_its_producer(op: ir.Operation, operand: int) -> None:
    with op.location, ir.InsertionPoint(op):
        op.operands[operand] = _parted(op.operands[operand])


def part_from(result: ir.Value, uses: list[ir.OpOperand]) -> None:
    users = [(use.owner, use.operand_number) for use in uses]
    with result.owner.location, ir.InsertionPoint.after(result.owner):
        parted = _parted(result)
    for user, position in users:
        user.operands[position] = parted


def _parted(tensor: ir.Value) -> ir.Value:
    """IREE fuses nothing across a `tensor.reshape`, which costs nothing."""
    kind, index, dims = tensor.type, ir.IndexType.get(), range(tensor.type.rank)

    def build(name: str, kind: ir.Type, *operands: ir.Value, **attributes: ir.Attribute) -> ir.Value:
        return ir.Operation.create(name, [kind], operands, attributes).result

    numbers = [build("arith.constant", index, value=ir.IntegerAttr.get(index, dim)) for dim in dims]
    sizes = [build("tensor.dim", index, tensor, number) for number in numbers]
    shape = build("tensor.from_elements", ir.RankedTensorType.get([len(sizes)], index), *sizes)
    count = math.prod(kind.shape) if kind.has_static_shape else ir.ShapedType.get_dynamic_size()
    if len(dims) > 1:
        flat, merged = ir.RankedTensorType.get([count], kind.element_type), ir.Attribute.parse(str([[*dims]]))
        tensor = build("tensor.collapse_shape", flat, tensor, reassociation=merged)
    return build("tensor.reshape", kind, tensor, shape)


def round_in_one_kernel(cast: ir.Operation) -> None:
    """Between two layers of half precision, IREE would store the rounded tensor and then the widened one."""
    last = cast.parent
    if not _maps_each_entry(last):
        return
    chain, source = [], last.operands[0]
    while _maps_each_entry(source.owner) and len(list(source.uses)) == 1:
        chain.append(source.owner.operation)
        source = chain[-1].operands[0]
        if source.type == last.result.type:
            break
    if not chain or source.type != last.result.type:
        return
    body = last.regions[0].blocks[0]
    entry = body.arguments[0]
    for earlier in chain:
        steps = earlier.regions[0].blocks[0]
        *ops, end = steps.operations
        entry.replace_all_uses_with(end.operands[0])
        entry.set_type(steps.arguments[0].type)
        steps.arguments[0].replace_all_uses_with(entry)
        for op in reversed(ops):
            op.move_before(body.operations[0])
    last.operands[0] = source
    for earlier in chain:
        earlier.erase()


def _maps_each_entry(op: ir.Operation | ir.Block) -> bool:
    """Whether it is a pointwise op on one tensor."""
    if not _is_pointwise(op) or len(op.operands) != 2:
        return False
    identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(op.result.type.rank))
    reads_its_result = any(op.regions[0].blocks[0].arguments[1].uses)
    return list(op.attributes["indexing_maps"]) == [identity] * 2 and not reads_its_result
