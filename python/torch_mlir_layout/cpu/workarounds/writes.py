"""Keeps IREE from overwriting entries of a tensor that it has yet to read.

IREE writes in place if no reader of the destination comes later. But it may then read the source from the
memory that it is writing, and it may move the write ahead of any reader that the write does not depend on.
So a write gets a copy of its destination, unless it depends on all the readers. If it does, it stays in
place and gets a copy of its source. In a loop, the next step reads all that comes from outside again.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from functools import partial, reduce

from iree.compiler import ir

from ...mlir.builder import Builder
from ...mlir.modules import defining_op, find_ops

RESHAPES = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "flow.tensor.reshape")
# These write to their last operands, one for each result.
_WRITES = ("tensor.insert_slice", "tm_tensor.", "iree_linalg_ext.")
_LOOPS = ("scf.for", "scf.while")
_IN_PART = (".insert_slice", ".scatter")


def separate_reads_from_writes(operations: list[ir.Operation]) -> None:
    positions, paddings = {op: position for position, op in enumerate(operations)}, itertools.count(1)
    copied: list[tuple[ir.Operation, int]] = []
    for write in operations:
        if write.name.startswith(_WRITES) and write.results:
            copied += ((write, operand) for operand in _operands_to_copy(write, positions))
    copied += ((cat, 0) for cat in _cats_that_start_alike(operations))
    for write, operand in copied:
        write.operands[operand] = _copy(Builder.before(write), write.operands[operand], next(paddings))


def _cats_that_start_alike(operations: list[ir.Operation]) -> Iterator[ir.Operation]:
    """A cat is a chain of writes. IREE merges the equal ones of two cats, and the rest share one tensor."""
    seen = set()
    for cat in (op for op in operations if op.name == "tensor.concat"):
        kind = cat.result.type
        start = _unreshaped(cat.operands[0]), math.prod(kind.shape) if kind.has_static_shape else None
        if start in seen:
            yield cat
        seen.add(start)


def readers_of(tensor: ir.Value, is_last: Callable[[ir.Operation], bool]) -> Iterator[ir.Operation]:
    """The ops that read its entries, and those that read their results in turn, unless they are the last."""
    found, pending = set(), [tensor]
    while pending:
        for user in (use.owner.operation for use in pending.pop().uses):
            reader = user.parent if user.parent.name.startswith("linalg.") else user
            if reader not in found and user.name != "tensor.dim":
                found.add(reader)
                yield reader
                pending += [] if is_last(reader) else reader.results


def is_sum(op: ir.Operation) -> bool:
    loops = str(op.attributes.get("iterator_types", op.name))
    return bool(re.search("reduction|matmul|matvec|vecmat|conv_|attention|dispatch", loops))


def _operands_to_copy(write: ir.Operation, positions: dict[ir.Operation, int]) -> set[int]:
    tensors, copied = _tensor_operands(write), set()
    for operand in tensors[-len(write.results) :]:
        destination = _unreshaped(write.operands[operand])
        origin = defining_op(destination)
        if _outlives_a_step(destination, write):
            copied.add(operand)
            continue
        if origin and origin.name in ("tensor.empty", "linalg.fill"):
            continue  # IREE makes it anew for each user.
        is_its_own_source = [_unreshaped(write.operands[i]) for i in tensors].count(destination) > 1
        if is_its_own_source or (origin and _may_be_another_tensor(origin)):
            copied.add(operand)
            continue
        # IREE can fuse any other op into its readers, which then read the destination themselves.
        readers = set(readers_of(destination, lambda op: is_sum(op) or op.name.startswith(_WRITES))) - {write}
        if any(reader.name not in RESHAPES for reader in readers):
            is_ordered = readers <= _dependencies(write, positions, positions.get(origin, -1))
            # Under O3, IREE cannot compile a scatter whose indices are copied.
            gives_indices = any(defining_op(write.operands[i]) in readers for i in tensors[1:operand])
            copied.add(0 if is_ordered and not gives_indices and write.name.endswith(_IN_PART) else operand)
    return copied


def _outlives_a_step(tensor: ir.Value, write: ir.Operation) -> bool:
    """Whether it comes from outside a loop around the write, whose next step then reads it again."""
    origin = defining_op(tensor)
    scope, around = origin.parent if origin else tensor.owner.owner.operation, write.parent
    while around != scope and around.name not in _LOOPS:
        around = around.parent
    return bool(around != scope)


def _unreshaped(tensor: ir.Value) -> ir.Value:
    while reshape := defining_op(tensor, *RESHAPES):
        tensor = reshape.operands[0]
    return tensor


def _tensor_operands(op: ir.Operation) -> list[int]:
    return [position for position, value in enumerate(op.operands) if str(value.type).startswith("tensor<")]


def _may_be_another_tensor(op: ir.Operation) -> bool:
    """IREE may fold what is computed to an operand, or merge it with an equal tensor that has readers.

    A branch may give any tensor from outside it.
    """
    if op.name == "scf.if":
        return True
    if op.name == "tensor.insert_slice":
        return bool(op.operands[0].type == op.result.type)
    return bool(_tensor_operands(op)) and not op.name.startswith(_WRITES)


def _dependencies(write: ir.Operation, positions: dict[ir.Operation, int], after: int) -> set[ir.Operation]:
    """The ops past the position `after` whose entries the write needs."""
    found, pending = set(), [write]
    while pending:
        for op in (defining_op(value) for inner in find_ops(pending.pop()) for value in inner.operands):
            if op and op not in found and op.name != "tensor.dim" and positions[op] > after:
                found.add(op)
                pending.append(op)
    return found


def _copy(build: Builder, tensor: ir.Value, padding: int) -> ir.Value:
    """IREE removes a plain copy, but not one through a longer tensor.

    The padding is never touched, and keeps IREE from merging two copies. Each `tensor.reshape` is a fusion
    barrier, for which it needs another shape than its operand's, of rank 2 or more.
    """
    kind, dims = tensor.type, range(tensor.type.rank)
    entries = math.prod(kind.shape) if kind.has_static_shape else None

    def index(number: int) -> ir.Value:
        return build("arith.constant", "index", value=f"{number} : index")

    def type_of(shape: str, extra: int = 0) -> str:
        return f"tensor<{shape.format('?' if entries is None else entries + extra)}x{kind.element_type}>"

    def reshape(value: ir.Value, result: str, *sizes: ir.Value) -> ir.Value:
        shape = build("tensor.from_elements", f"tensor<{len(sizes)}xindex>", *sizes)
        return build("tensor.reshape", result, value, shape)

    one, sizes = index(1), [build("tensor.dim", "index", tensor, index(dim)) for dim in dims]
    count = reduce(partial(build, "arith.muli", "index"), sizes, one)
    total = build("arith.addi", "index", count, index(padding))
    is_dynamic = entries is None
    row = reshape(tensor, type_of("1x{}"), one, count)
    empty = build("tensor.empty", type_of("1x{}", padding), *[total] * is_dynamic)
    stored = build.slice(row, row.type.shape, [count] * is_dynamic, into=empty)
    column = reshape(stored, type_of("{}x1", padding), total, one)
    read = build.slice(column, row.type.shape[::-1], [count] * is_dynamic)
    copy = reshape(read, str(kind).replace("<", "<1x1x", 1), one, one, *sizes)
    groups = [[0, 1] * (dim == 0) + [dim + 2] for dim in dims]
    return build("tensor.collapse_shape", kind, copy, reassociation=str(groups))
