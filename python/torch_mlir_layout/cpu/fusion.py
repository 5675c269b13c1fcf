"""Takes the ops after a layer into its nest, and puts the nest's results in their place."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce

from iree.compiler import ir

from ..mlir.modules import defining_op, terminator
from .expressions import BITS, Node, Padded, Position, loads_in, walk
from .indices import Axis, Index, NoMatch, delinearize, lane_stride, linearize, product, variables
from .kernel import Result
from .program import Cat
from .reader import RESHAPES, Indices, Reader, Scope, Structured, element_type
from .sizes import is_tensor

_MOST_OPS = 64
_MOST_TENSORS = 12


@dataclass(frozen=True)
class Entry:
    """The entry of a tensor that a nest computes at one point of its loops."""

    value: ir.Value
    indices: Indices
    node: Node
    narrowest: int
    """The bits of the narrowest tensor that it can be computed from, with constants alone."""

    @classmethod
    def of(cls, value: ir.Value, indices: Indices, node: Node) -> Entry:
        return cls(value, indices, node, BITS[node.type])

    @property
    def op(self) -> ir.Operation:
        return self.value.owner.operation


def fits_vectors(node: Node, axis: Axis, lanes: int, stop: Sequence[Node] = ()) -> bool:
    """Whether it can be computed for vectors along `axis`."""
    return all(
        axis not in variables(*one.indices)
        if isinstance(one, Padded)
        else lane_stride(one.index, axis, lanes) is not None
        for one in walk(node, stop=stop)
        if isinstance(one, Padded | Position)
    )


def follow(reader: Reader, first: Entry, scope: Scope, axis: Axis, lanes: int) -> list[Entry]:
    """The ops that a nest can take in, in order, up to the first user that it cannot."""
    entries, block = {first.value: first}, first.op.block
    while len(entries) < _MOST_OPS:
        taken = {entry.op for entry in entries.values()}
        users = {_in_block(user, block) for value in entries for user in reader.users(value) - taken}
        op = _first(users)
        entry = None
        with suppress(NoMatch):
            entry = op and _next_entry(reader, op, entries, scope)
        nodes = [one.node for one in entries.values()]
        if not entry or not fits_vectors(entry.node, axis, lanes, nodes):
            break
        tensors = {load.source for load in loads_in(entry.node, *nodes) if isinstance(load.source, ir.Value)}
        if len(tensors) > _MOST_TENSORS:
            break
        entries[entry.value] = entry
    return list(entries.values())


def _first(ops: Collection[ir.Operation]) -> ir.Operation | None:
    return reduce(lambda a, b: a if a.is_before_in_block(b) else b, ops) if ops else None


def _in_block(op: ir.Operation, block: ir.Block) -> ir.Operation:
    while op.block != block and op.parent.parent:
        op = op.parent
    return op if op.block == block else terminator(block)


def _next_entry(
    reader: Reader, op: ir.Operation, entries: dict[ir.Value, Entry], scope: Scope
) -> Entry | None:
    if op.name in RESHAPES and (source := entries.get(op.operands[0])):
        has_sizes = (
            op.result.type.has_static_shape
            or op.name != "tensor.reshape"
            or defining_op(op.operands[1], "tensor.from_elements")
        )
        if not has_sizes:
            return None
        return Entry(
            op.result, reader.reshape(op, source.indices, is_forward=True), source.node, source.narrowest
        )
    structured = reader.structured(op)
    if not structured or any(step.name == "tensor.extract" for step in structured.steps):
        return None
    if (loops := bind_loops(reader, structured, entries, scope.along)) is None:
        return None
    indices = structured.indices(structured.output, loops)
    if structured.reduced:
        is_along = variables(*(loops[loop] for loop in structured.reduced)) & {*scope.axes, scope.along}  # type: ignore[misc]
        if is_along != {scope.along} or scope.along in variables(*indices) or len(structured.inputs) > 1:
            return None
    node = reader.compute(
        structured,
        loops,
        lambda value, at: entries[value].node if value in entries else reader.read(value, at, scope),
    )
    varying = {value for value in structured.inputs if is_tensor(value) and not reader.is_constant(value)}
    only = entries.get(varying.pop()) if len(varying) == 1 and not structured.reduced else None
    return Entry(structured.result, indices, node, min(BITS[node.type], only.narrowest if only else 64))


def bind_loops(
    reader: Reader, op: Structured, entries: dict[ir.Value, Entry], spare: Axis | None
) -> list[Index] | None:
    """The indices of its loops at which it reads the `entries`. Loops that they lack run along `spare`."""
    extents = reader.extents(op)
    loops: dict[int, Index] = {loop: 0 for loop, size in enumerate(extents) if size == 1}
    for position, value in enumerate(op.op.operands):
        if value in entries:
            for loop, index, size in zip(
                op.loops(position), entries[value].indices, value.type.shape, strict=True
            ):
                if size != 1 and (loop is None or loops.setdefault(loop, index) != index):
                    return None
            if len({*op.loops(position)} - {None}) < sum(loop is not None for loop in op.loops(position)):
                return None
    # Two tensors that run along one axis in different loops, as in `s[:, None] + s`, meet only on a diagonal.
    spans = [set(op.loops(position)) for position, value in enumerate(op.op.operands) if value in entries]
    for axis in variables(*loops.values()):
        along = {loop for loop, index in loops.items() if axis in variables(index)}
        if isinstance(axis, Axis) and not any(along <= span for span in spans):
            return None
    if free := [loop for loop in range(op.count) if loop not in loops]:
        sizes = [extents[loop] for loop in free]
        if not spare or spare in variables(*loops.values()) or spare.size != product(sizes):
            return None
        loops |= zip(free, delinearize(spare, sizes), strict=True)
    return [loops[loop] for loop in range(op.count)]


@dataclass(frozen=True)
class Output:
    """A tensor that a nest stores, with its dims in `order`; or the part of a cat that it is."""

    entry: Entry
    order: list[int]
    shape: Indices
    address: Index
    result: Result
    cat: ir.Operation | None = None


def choose_outputs(
    reader: Reader, entries: list[Entry], cats: dict[ir.Value, Cat], axis: Axis, lanes: int
) -> tuple[list[Entry], list[Output]]:
    """Keeps the most ops whose results can be stored as vectors, and are no wider than they need be."""
    for end in range(len(entries), 0, -1):
        taken = {entry.op for entry in entries[:end]}
        needed = [(entry, users) for entry in entries[:end] if (users := reader.users(entry.value) - taken)]
        if any(entry.narrowest < BITS[entry.node.type] for entry, _ in needed):
            continue
        results: dict[object, Result] = {}
        with suppress(NoMatch):
            outputs = partial(_outputs, reader, entries[end - 1].op, cats, results, axis, lanes)
            return entries[:end], [one for pair in needed for one in outputs(*pair)]
    raise NoMatch("its results do not lie side by side")


def _outputs(
    reader: Reader,
    last: ir.Operation,
    cats: dict[ir.Value, Cat],
    results: dict[object, Result],
    axis: Axis,
    lanes: int,
    entry: Entry,
    users: set[ir.Operation],
) -> list[Output]:
    shape, kind, outputs = reader.sizes.shape(entry.value), element_type(entry.value), []

    def address(indices: Indices, sizes: Indices, order: list[int]) -> Index | None:
        found = linearize([indices[dim] for dim in order], [sizes[dim] for dim in order])
        return found if axis not in variables(found) or lane_stride(found, axis, lanes) == 1 else None

    dims = list(range(len(shape)))
    orders = (dims, *([*dims[:last], *dims[last + 1 :], last] for last in dims))
    order = next((order for order in orders if address(entry.indices, shape, order) is not None), None)
    if order is None:
        raise NoMatch
    candidates = [user for user in users if user.name == "tensor.concat" and user.block == entry.op.block]
    cat = _first(candidates)
    if cat and cat not in results and (part := _part_of_cat(cat, entry, shape)):
        earlier = cats.get(cat.result)
        # A layer that comes first may have a dispatch that comes later, at the end of its epilogue.
        is_ready = not earlier or (earlier.order == order and earlier.tensor.owner.is_before_in_block(last))
        whole = earlier.shape if earlier else part[1]
        if is_ready and (within := address(part[0], whole, order)) is not None:
            results[cat] = Result(kind, product(whole), earlier.tensor if earlier else None)
            outputs.append(Output(entry, order, whole, within, results[cat], cat))
            if users == {cat}:
                return outputs
    own = address(entry.indices, shape, order)
    assert own is not None
    result = results.setdefault((entry.node, own), Result(kind, product(shape)))
    return [*outputs, Output(entry, order, shape, own, result)]


def _part_of_cat(cat: ir.Operation, entry: Entry, shape: Indices) -> tuple[Indices, Indices] | None:
    """The entry's indices in the cat, and the cat's shape."""
    dim, parts = cat.attributes["dim"].value, list(cat.operands)
    sizes = [part.type.shape[dim] for part in parts]
    if min(sizes) < 0 or parts.count(entry.value) > 1:
        return None
    indices, whole = list(entry.indices), list(shape)
    indices[dim], whole[dim] = indices[dim] + sum(sizes[: parts.index(entry.value)]), sum(sizes)
    return indices, whole
