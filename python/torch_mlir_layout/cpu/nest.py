"""What all nests share: reading a layer, fusing what follows it, and putting a dispatch in its place."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from iree.compiler import ir
from iree.compiler.dialects import linalg

from ..mlir.modules import defining_op
from .constants import fold_constants
from .expressions import Node
from .fusion import Entry, choose_outputs
from .indices import Axis, Index, NoMatch
from .kernel import Kernel
from .loops import Loops
from .program import Cat, Program
from .reader import Indices, Reader, Structured
from .simplify import simplify
from .vectors import Store


def axis_of(size: Index) -> Index:
    if size == 0:
        raise NoMatch("it is empty")
    return 0 if size == 1 else Axis(size)


def axes_in(indices: Iterable[Index]) -> list[Axis]:
    return [index for index in indices if isinstance(index, Axis)]


class Nest:
    """The ops that one kernel replaces, and what it has to store."""

    def __init__(self, program: Program, entries: list[Entry], axis: Axis, lanes: int) -> None:
        self.program, self._axis = program, axis
        self._entries, self._outputs = choose_outputs(program.reader, entries, program.cats, axis, lanes)
        self.last = self._entries[-1].op
        self.kernel = Kernel(program, self.last)

    def stores(self, total: Node | None = None) -> list[Store]:
        """`total` is a sum of products, if the layer has one."""
        outputs = {output.result: output for output in self._outputs}.values()
        nodes = prepare([output.entry.node for output in outputs], self._axis, total)
        return [Store(node, one.address, one.result) for node, one in zip(nodes, outputs, strict=True)]

    def finish(self, name: str, also: Sequence[Entry] = ()) -> None:
        """`also` are further ops that the kernel has taken in."""
        program, results = self.program, self.kernel.dispatch(name)
        build = Loops(ir.InsertionPoint(self.last), self.last.location)
        for output in self._outputs:
            value, flat = output.entry.value, results[output.result]
            if output.cat:
                cat = program.cats.setdefault(output.cat.result, Cat(flat, output.order, set(), output.shape))
                cat.tensor = flat
                cat.written.add(list(output.cat.operands).index(value))
            if not output.cat or not any(one.entry is output.entry and not one.cat for one in self._outputs):
                # A part of a cat that is not stored alone leaves a placeholder.
                shape = program.reader.sizes.shape(value)
                new = (
                    _empty(build, value, shape)
                    if output.cat
                    else _view(program.reader, build, flat, value, shape, output.order)
                )
                program.reader.sizes.declare(new, shape)
                value.replace_all_uses_with(new)
        retire(program.reader, [entry.op for entry in (*also, *self._entries)])
        program.layer.nest = name


def prepare(nodes: Sequence[Node], axis: Axis, total: Node | None = None) -> list[Node]:
    return fold_constants(simplify(nodes, total), axis)


def _empty(build: Loops, like: ir.Value, shape: Indices) -> ir.Value:
    dynamic = [size for size, static in zip(shape, like.type.shape, strict=True) if static < 0]
    return build("tensor.empty", like.type, *map(build.index, dynamic))


def _reshaped(
    reader: Reader, build: Loops, tensor: ir.Value, like: ir.Value, shape: Indices, order: Sequence[int]
) -> ir.Value:
    """`tensor` with the type of `like`, if that had its dims in `order`."""
    static, sizes = [like.type.shape[dim] for dim in order], [shape[dim] for dim in order]
    old = [
        size for size, known in zip(reader.sizes.shape(tensor), tensor.type.shape, strict=True) if known < 0
    ]
    new = [size for size, known in zip(sizes, static, strict=True) if known < 0]
    kind = ir.RankedTensorType.get(static, like.type.element_type)
    segments = f"array<i32: 1, {len(old)}, {len(new)}>"
    result = build(
        "flow.tensor.reshape", kind, tensor, *map(build.index, old + new), operandSegmentSizes=segments
    )
    reader.sizes.declare(result, sizes)
    return result


def _view(
    reader: Reader, build: Loops, flat: ir.Value, like: ir.Value, shape: Indices, order: list[int]
) -> ir.Value:
    """Later nests read through the transpose, which then goes."""
    stored = _reshaped(reader, build, flat, like, shape, order)
    if order == sorted(order):
        return stored
    with build.placed():
        back = [order.index(dim) for dim in range(len(order))]
        return linalg.transpose(stored, outs=[_empty(build, like, shape)], permutation=back).results[0]


def finish_cat(program: Program, op: ir.Operation) -> None:
    """Adds the parts that no nest has written."""
    reader, cat = program.reader, program.cats.pop(op.result)
    build, dim, order = Loops(ir.InsertionPoint(op), op.location), op.attributes["dim"].value, cat.order
    whole, offset = _reshaped(reader, build, cat.tensor, op.result, cat.shape, order), 0
    for position, part in enumerate(op.operands):
        if position not in cat.written:
            sizes = [reader.sizes.shape(part)[one] for one in order]
            static = [part.type.shape[one] for one in order]
            dynamic = [build.index(size) for size, known in zip(sizes, static, strict=True) if known < 0]
            if order != sorted(order):
                empty = build(
                    "tensor.empty", ir.RankedTensorType.get(static, part.type.element_type), *dynamic
                )
                with build.placed():
                    part = linalg.transpose(part, outs=[empty], permutation=order).results[0]
            offsets = [offset * (one == dim) for one in order]
            whole = build.slice(part, static, dynamic, offsets, into=whole)
        offset += op.operands[position].type.shape[dim]
    op.result.replace_all_uses_with(result := _view(reader, build, whole, op.result, cat.shape, order))
    reader.sizes.declare(result, cat.shape)
    retire(reader, [op])


def retire(reader: Reader, ops: Iterable[ir.Operation]) -> None:
    """Retires `ops`, and each op on tensors that only they have needed."""
    pending = list(ops)
    reader.retired.update(op.results[0] for op in pending)
    while pending:
        for op in map(defining_op, pending.pop().operands):
            is_pure = (
                op
                and not reader.is_retired(op)
                and op.name.startswith(("linalg.", "tensor.", "flow.tensor."))
            )
            if op and is_pure and op.name != "tensor.dim" and not any(map(reader.users, op.results)):
                reader.retired.add(op.results[0])
                pending.append(op)


@dataclass(frozen=True)
class Domain:
    """The loops of a layer. One that has a size of 1 is just the index 0."""

    op: Structured
    loops: list[Index]

    @classmethod
    def of(cls, reader: Reader, op: Structured) -> Domain:
        return cls(op, [axis_of(size) for size in reader.extents(op)])

    @property
    def indices(self) -> list[Index]:
        return self.op.indices(self.op.output, self.loops)

    @property
    def parallel(self) -> list[Axis]:
        return axes_in(self.indices)
