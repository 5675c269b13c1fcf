"""Respells what the stock lowering leaves in linalg that IREE cannot compile, would copy or would get wrong.

All stays upstream MLIR.
"""

import math
import re

from torch_mlir import ir

from ..mlir.constants import read_resource
from ..mlir.modules import find_ops
from ..mlir.state import state_names

TILES_THIS_OP = "iree.opt.data_tiling"
"""An integer matmul has this attribute. It needs data tiling, which then leaves other ops alone."""

# IREE moves a constant of up to so many bytes into the kernel that reads it.
_INLINED_BYTES = 256
_BELOW_ANY_INDEX = -(2**62)
_UPDATED_OPERAND = {
    "tm_tensor.scatter": 2,
    "tensor.insert_slice": 1,
    **dict.fromkeys(("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape"), 0),
}


def tidy_linalg(module: ir.Operation) -> None:
    operations = find_ops(module)
    with module.context:
        _keep_sizes_on_the_host(operations)
        for op in operations:
            if respell := _RESPELLINGS.get(op.name):
                respell(op)


def _give_up_old_state(op: ir.Operation) -> None:
    """IREE then writes a part of a state where it lies. It would copy any other argument first."""
    function = op.opview
    count = len(state_names(function))
    if (
        not 0 < count <= min(len(function.type.inputs), len(function.type.results))
        or len(function.body.blocks) != 1
    ):
        return
    body = function.body.blocks[0]
    given = (
        function.attributes["arg_attrs"] if "arg_attrs" in function.attributes else [()] * len(body.arguments)
    )
    tables = [{entry.name: entry.attr for entry in table} for table in given]
    results = list(body.operations[len(body.operations) - 1].operands)[-count:]
    for index in range(-count, 0):
        old, others = body.arguments[index], results[:index] + results[index:][1:]
        # Two states in one buffer would see each other's writes.
        if _is_written_in_part(old, results[index]) and _copies_of(old).isdisjoint(others):
            tables[index]["iree.abi.consume"] = ir.UnitAttr.get()
            function.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(table) for table in tables])


def _is_written_in_part(old: ir.Value, new: ir.Value) -> bool:
    value = new
    while value != old and not isinstance(value.owner, ir.Block) and value.owner.name in _UPDATED_OPERAND:
        value = value.owner.operands[_UPDATED_OPERAND[value.owner.name]]
    return value == old != new


def _copies_of(value: ir.Value) -> set[ir.Value]:
    """All that a compiler might find to be a view of `value`, which is whatever no sum lies before."""
    found, pending = {value}, [value]
    while pending:
        for user in (use.owner.operation for use in pending.pop().uses):
            loops = (
                str(user.attributes["iterator_types"]) if "iterator_types" in user.attributes else user.name
            )
            if not re.search("reduction|matmul|matvec|vecmat|conv_|tensor.dim", loops):
                pending += set(user.results) - found
                found.update(user.results)
    return found


def _keep_sizes_on_the_host(operations: list[ir.Operation]) -> None:
    """IREE repeats arithmetic on integers within each kernel that needs it, and none on indices.

    If that gives a size which the model computes, as a speech synthesiser does its length, IREE cannot tell
    how often to start the kernel. If it gives the offset of a slice, IREE takes its rows to be adjacent.
    """
    computed: set[ir.Value] = set()
    for op in operations:
        if op.name == "tensor.extract" and not op.parent.name.startswith(
            ("linalg.", "tm_tensor.", "tensor.")
        ):
            computed.add(op.result)
        elif op.name.startswith(("arith.", "math.")):
            is_computed = not computed.isdisjoint(op.operands)
            if op.name == "arith.index_cast" and isinstance(op.result.type, ir.IndexType):
                if is_computed or any(use.owner.name == "tensor.extract_slice" for use in op.result.uses):
                    _pass_through_arithmetic(op)
            elif is_computed:
                computed.update(op.results)


def _pass_through_arithmetic(cast: ir.Operation) -> None:
    with cast.location, ir.InsertionPoint.after(cast):
        least = ir.IntegerAttr.get(cast.result.type, _BELOW_ANY_INDEX)
        bound = ir.Operation.create("arith.constant", [cast.result.type], attributes={"value": least})
        same = ir.Operation.create("arith.maxsi", [cast.result.type], [cast.result, bound.result])
    cast.result.replace_all_uses_except(same.result, same.operation)


def _inline_if_small(constant: ir.Operation) -> None:
    """Within a kernel, IREE makes integers of bfloat16, and forgets to do so for a resource."""
    kind, value = constant.result.type, constant.attributes["value"]
    is_small = str(kind).endswith("xbf16>") and 2 * math.prod(kind.shape) <= _INLINED_BYTES
    if (
        is_small
        and not isinstance(value, ir.DenseElementsAttr)
        and (data := read_resource(value)) is not None
    ):
        constant.attributes["value"] = ir.DenseElementsAttr.get(data, type=kind)


def _part_matmul(matmul: ir.Operation) -> None:
    """With data tiling, IREE packs the left operand in the kernel that computes it.

    That fails in a softmax of a dynamic length, and goes entry by entry in a quantize.
    """
    left = matmul.operands[0].type
    if left.is_dynamic_dim(left.rank - 1) or TILES_THIS_OP in matmul.attributes:
        _part_from_its_producer(matmul)


def _part_reduction(generic: ir.Operation) -> None:
    """Under O3, IREE would keep a row that is read twice on the stack, where no dynamic length fits."""
    rows, loops = generic.operands[0], generic.attributes["iterator_types"]
    is_reduced = [("reduction" in str(loop)) for loop in loops]
    if (
        any(is_reduced)
        and isinstance(rows.type, ir.RankedTensorType)
        and rows.type.rank == len(loops)
        and any(reduced and rows.type.is_dynamic_dim(dim) for dim, reduced in enumerate(is_reduced))
        and not isinstance(rows.owner, ir.Block)
        and sum(use.owner.name != "tensor.dim" for use in rows.uses) > 1
    ):
        _part_from_its_producer(generic)


def _part_from_its_producer(op: ir.Operation) -> None:
    """That of its first operand. IREE fuses nothing across a `tensor.reshape`, which costs nothing."""
    first, index = op.operands[0], ir.IndexType.get()
    dims = range(first.type.rank)

    def build(name: str, kind: ir.Type, *operands: ir.Value, **attributes: ir.Attribute) -> ir.Value:
        return ir.Operation.create(name, [kind], operands, attributes).result

    with op.location, ir.InsertionPoint(op):
        numbers = [build("arith.constant", index, value=ir.IntegerAttr.get(index, dim)) for dim in dims]
        sizes = [build("tensor.dim", index, first, number) for number in numbers]
        shape = build("tensor.from_elements", ir.RankedTensorType.get([len(sizes)], index), *sizes)
        is_static = first.type.has_static_shape
        count = math.prod(first.type.shape) if is_static else ir.ShapedType.get_dynamic_size()
        flat = ir.RankedTensorType.get([count], first.type.element_type)
        merged = ir.Attribute.parse(str([list(dims)]))
        entries = (
            first if len(dims) == 1 else build("tensor.collapse_shape", flat, first, reassociation=merged)
        )
        op.operands[0] = build("tensor.reshape", first.type, entries, shape)


def _round_in_one_kernel(cast: ir.Operation) -> None:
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
    if (
        isinstance(op, ir.Block)
        or op.name != "linalg.generic"
        or (len(op.operands), len(op.results)) != (2, 1)
    ):
        return False
    identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(op.result.type.rank))
    reads_its_result = any(op.regions[0].blocks[0].arguments[1].uses)
    return list(op.attributes["indexing_maps"]) == [identity] * 2 and not reads_its_result


def _convert_through_int32(cast: ir.Operation) -> None:
    """A cast to uint8 is lowered as one to int8, which is undefined from 128 on. With AVX2 it gives 127."""
    narrow = cast.result.type
    if str(narrow) == "i8":
        cast.result.set_type(ir.IntegerType.get_signless(32))
        with cast.location, ir.InsertionPoint.after(cast):
            byte = ir.Operation.create("arith.trunci", [narrow], [cast.result])
        cast.result.replace_all_uses_except(byte.result, byte.operation)


_RESPELLINGS = {
    "arith.constant": _inline_if_small,
    "arith.extf": _round_in_one_kernel,
    "arith.fptosi": _convert_through_int32,
    "func.func": _give_up_old_state,
    "linalg.batch_matmul": _part_matmul,
    "linalg.generic": _part_reduction,
    "linalg.matmul": _part_matmul,
}
