"""Reads the entries of a block's tensors as expressions, through views, pads and pointwise ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from iree.compiler import ir
from iree.compiler.dialects import linalg

from .._extension import native
from ..mlir.constants import DTYPES
from ..mlir.modules import defining_op, find_ops
from .constants import is_constant
from .expressions import BITS, Apply, Constant, Load, Node, Padded, Position, Reduce, Scalar, apply, walk
from .indices import Axis, Index, NoMatch, delinearize, divide, is_within, linearize, product, variables
from .sizes import CASTS, Sizes, evaluate_affine, is_tensor

RESHAPES = (*CASTS, "tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape", "flow.tensor.reshape")
NEUTRAL = {"arith.addf": 0.0, "arith.maximumf": -np.inf, "arith.minimumf": np.inf, "arith.addi": 0}
NEUTRAL |= {"arith.andi": -1, "arith.ori": 0}
"""The ops that a nest can reduce by, each with the value that changes nothing."""
_INDEX_ARITHMETIC = ("arith.addi", "arith.subi")
# A longer chain of inlined ops would only make a kernel slow to compile.
_DEEPEST = 24

Indices = Sequence[Index]


@dataclass(frozen=True)
class Scope:
    """The loops of a nest, which tell whether an op would be computed more often within it."""

    axes: frozenset[Axis] | None = None
    """Without any, it takes in only views and constants."""
    along: Axis | None = None
    """The axis of the reductions that it takes in."""
    nodes: dict[tuple[ir.Value, tuple[Index, ...]], Node] = field(default_factory=dict)


def element_type(value: ir.Value) -> str:
    kind = str(value.type.element_type if is_tensor(value) else value.type)
    if kind not in BITS:
        raise NoMatch(f"it holds numbers of the type {kind}")
    return kind


@cache
def _loop_of(expression: str) -> int | None:
    return int(expression[1:]) if expression[1:].isdigit() and expression[0] == "d" else None


class Structured:
    """An op of linalg, as its loops and its body. Only one of its results may be used."""

    def __init__(self, op: ir.Operation, maps: Sequence[ir.AffineMapAttr]) -> None:
        self.op, self.body = op, op.regions[0].blocks[0]
        self.maps = [list(one.value.results) for one in maps]
        self.result = next((result for result in op.results if any(result.uses)), op.results[0])
        self.output = len(self.inputs) + self.result.result_number
        self.count = maps[0].value.n_dims
        self.reduced = [loop for loop in range(self.count) if loop not in self.loops(self.output)]
        self.steps = [step.operation for step in self.body.operations][:-1]

    @property
    def inputs(self) -> list[ir.Value]:
        return list(self.op.operands)[: -len(self.op.results)]

    @classmethod
    def of(cls, op: ir.Operation | None) -> Structured | None:
        maps = op and op.name.startswith("linalg.") and op.results and linalg.get_indexing_maps(op)
        return cls(op, maps) if op and maps and sum(any(one.uses) for one in op.results) <= 1 else None

    def loops(self, operand: int) -> list[int | None]:
        """For each dim of an operand, the loop that it follows, if that is just one."""
        return [_loop_of(str(expression)) for expression in self.maps[operand]]

    def indices(self, operand: int, loops: Indices) -> list[Index]:
        return [evaluate_affine(expression, loops) for expression in self.maps[operand]]


class Reader:
    def __init__(self, block: ir.Block, retired: set[ir.Value]) -> None:
        self.sizes = Sizes(block)
        self.retired = retired
        """The results of ops that nothing needs any more. They stay to the end, so no address is reused.

        An op itself makes no lasting key, since its hash changes with its operands.
        """
        self._structured: dict[ir.Value, Structured | None] = {}
        self._is_constant: dict[ir.Value, bool] = {}
        self._arrays: dict[ir.Attribute, np.ndarray | None] = {}
        self._depth = 0

    def structured(self, op: ir.Operation | None) -> Structured | None:
        if not op or not len(op.results):
            return None
        if op.results[0] not in self._structured:
            self._structured[op.results[0]] = Structured.of(op)
        return self._structured[op.results[0]]

    def users(self, value: ir.Value) -> set[ir.Operation]:
        owners = (use.owner.operation for use in value.uses)
        return {op for op in owners if not self.is_retired(op)}

    def is_retired(self, op: ir.Operation) -> bool:
        return not self.retired.isdisjoint(op.results)

    def extents(self, op: Structured) -> list[Index]:
        """The size of each loop. It is static if any operand has it so, and else the result's."""
        found: dict[int | None, Index] = {}
        for operand in reversed(range(len(op.maps))):
            value = op.op.operands[operand]
            for loop, size in zip(
                op.loops(operand), self.sizes.shape(value) if op.maps[operand] else (), strict=True
            ):
                if loop not in found or isinstance(size, int):
                    found[loop] = size
        return [found[loop] for loop in range(op.count)]

    def is_constant(self, value: ir.Value) -> bool:
        pending = [value]
        while pending:
            op = defining_op(pending[-1])
            is_pure = op and (op.name.startswith(("tensor.", "linalg.", "arith.")) or self._literal(op))
            sources = _sources(op) if op and is_pure else []
            if unknown := [source for source in sources if source not in self._is_constant]:
                pending += unknown
            else:
                self._is_constant[pending.pop()] = bool(is_pure) and all(map(self._is_constant.get, sources))
        return self._is_constant[value]

    def read(self, tensor: ir.Value, indices: Indices, scope: Scope) -> Node:
        key = (tensor, tuple(indices))
        if key not in scope.nodes:
            op, node = defining_op(tensor), None
            self._depth += 1
            try:
                node = self._look_into(op, tensor, indices, scope) if op and self._depth < _DEEPEST else None
            except NoMatch:
                pass
            finally:
                self._depth -= 1
            # IREE computes once whatever else depends on weights alone.
            if node is None or (self.is_constant(tensor) and _computes(node) and not is_constant(node)):
                node = Load(element_type(tensor), linearize(indices, self.sizes.shape(tensor)), tensor)
            scope.nodes[key] = node
        return scope.nodes[key]

    def _look_into(self, op: ir.Operation, tensor: ir.Value, indices: Indices, scope: Scope) -> Node | None:
        if op.name in RESHAPES:
            return self.read(op.operands[0], self.reshape(op, indices, is_forward=False), scope)
        if literal := self._literal(op):
            return self._read_literal(literal, tensor, indices)
        if op.name == "tensor.extract_slice":
            offsets, steps, indices = self._slice(op, tensor, indices)
            within = [offset + step * i for offset, step, i in zip(offsets, steps, indices, strict=True)]
            return self.read(op.operands[0], within, scope)
        if op.name == "tensor.pad" and not len(op.opview.low):
            fill = op.regions[0].blocks[0].operations[0].operands
            if len(op.regions[0].blocks[0].operations) == 1 and fill[0].owner != op.regions[0].blocks[0]:
                shifted = [index - low for index, low in zip(indices, op.opview.static_low, strict=True)]
                return self._read_padded(op.operands[0], shifted, [], _scalar(fill[0]), scope)
        if op.name == "tensor.insert_slice" and op.operands[0].type.rank == tensor.type.rank:
            offsets, steps, _ = self._slice(op, tensor, indices)
            around = self.read(op.operands[1], indices, scope)
            if isinstance(around, Constant) and all(isinstance(n, int) for n in (*offsets, *steps)):
                parts = [
                    divide(i - first, step) for i, first, step in zip(indices, offsets, steps, strict=True)
                ]
                between = [remainder for _, remainder in parts]
                return self._read_padded(op.operands[0], [i for i, _ in parts], between, around, scope)
        structured = self.structured(op)
        if structured and (loops := self._loops_to_inline(structured, indices, scope)) is not None:
            return self.compute(structured, loops, lambda value, within: self.read(value, within, scope))
        return None

    def _slice(
        self, op: ir.Operation, tensor: ir.Value, indices: Indices
    ) -> tuple[Indices, Indices, Indices]:
        """Its offsets and strides, and `indices` with a 0 for each dim that the slice drops."""
        view, kept = op.opview, list(zip(tensor.type.shape, indices, strict=True))
        steps = self.sizes.mixed(view.static_strides, view.strides)
        if not all(isinstance(step, int) and step > 0 for step in steps):
            raise NoMatch("a slice has no fixed step")
        if len(kept) < len(steps):
            indices = [kept.pop(0)[1] if kept and kept[0][0] == size else 0 for size in view.static_sizes]
        return self.sizes.mixed(view.static_offsets, view.offsets), steps, indices

    def _read_padded(
        self, source: ir.Value, indices: Indices, zeros: Indices, fill: Node, scope: Scope
    ) -> Node:
        bounds = [*zip(indices, self.sizes.shape(source), strict=True), *((index, 1) for index in zeros)]
        conditions = tuple(condition for condition in bounds if not is_within(*condition))
        inside = self.read(source, indices, scope)
        return Padded(fill.type, conditions, operands=(inside, fill)) if conditions else inside

    def reshape(self, op: ir.Operation, indices: Indices, is_forward: bool) -> list[Index]:
        """Takes the indices of an entry from a reshape's operand to its result, or back."""
        shapes = [self.sizes.shape(op.operands[0]), self.sizes.shape(op.result)]
        known, wanted = shapes if is_forward else shapes[::-1]
        if op.name in CASTS:
            return list(indices)
        if not op.name.endswith(".reshape") and known and wanted:
            groups = [[dim.value for dim in group] for group in op.opview.reassociation]
            if len(known) > len(wanted):
                return [linearize([indices[d] for d in dims], [known[d] for d in dims]) for dims in groups]
            pairs = zip(indices, groups, strict=True)
            return [part for index, dims in pairs for part in delinearize(index, [wanted[d] for d in dims])]
        result: list[Index] = []
        while wanted:
            ends = ((i, j) for i in range(1, len(known)) for j in range(1, len(wanted)))
            i, j = next(
                ((i, j) for i, j in ends if product(known[:i]) == product(wanted[:j])),
                (len(known), len(wanted)),
            )
            result += delinearize(linearize(indices[:i], known[:i]), wanted[:j])
            indices, known, wanted = indices[i:], known[i:], wanted[j:]
        return result

    def _literal(self, op: ir.Operation) -> ir.Operation | None:
        """The op whose attribute holds the values, for a constant or for the load of a constant global."""
        if op.name != "util.global.load":
            return op if op.name == "arith.constant" else None
        module = op.parent
        while module.name != "builtin.module":
            module = module.parent
        held = ir.SymbolTable(module)[op.attributes["global"].value].operation
        return held if "initial_value" in held.attributes and "is_mutable" not in held.attributes else None

    def _read_literal(self, literal: ir.Operation, tensor: ir.Value, indices: Indices) -> Node | None:
        value = literal.attributes["value" if literal.name == "arith.constant" else "initial_value"]
        kind = element_type(tensor)
        if isinstance(value, ir.DenseElementsAttr) and value.is_splat:
            return Constant(kind, value.get_splat_value().value)
        if kind in ("i1", "index"):
            return None
        if value not in self._arrays:
            holder = ir.Operation.create(
                "arith.constant", [tensor.type], attributes={"value": value}, loc=literal.location, ip=False
            )
            data = native.literal_bytes(holder)
            self._arrays[value] = np.frombuffer(data, DTYPES[kind]) if data else None
        array = self._arrays[value]
        return None if array is None else Load(kind, linearize(indices, tensor.type.shape), array)

    def _loops_to_inline(self, op: Structured, indices: Indices, scope: Scope) -> list[Index] | None:
        """The indices of the op's loops, unless it is better computed once and stored."""
        loops = dict(zip(op.loops(op.output), indices, strict=True))
        used, is_constant = variables(*indices), self.is_constant(op.result)
        extents = [self.extents(op)[loop] for loop in op.reduced]
        if op.steps and not is_constant:
            # Bytes are what a quantized layer wants to find in memory.
            if scope.axes is None or not scope.axes <= used or element_type(op.result) == "i8":
                return None
            if len(self.users(op.result)) > 1 and (op.reduced or not self._is_conversion(op)):
                return None
        if op.reduced:
            along = Axis(product(extents)) if is_constant else scope.along
            if along is None or along in used or along.size != product(extents) or len(op.inputs) > 1:
                return None
            loops |= zip(op.reduced, delinearize(along, extents), strict=True)
        return [loops[loop] for loop in range(op.count)]

    def _is_conversion(self, op: Structured) -> bool:
        """Whether it is cheap, and reads at most one tensor that is no weight."""
        large = [
            value
            for value in op.inputs
            if is_tensor(value) and value.type.rank and not self.is_constant(value)
        ]
        is_cheap = all(
            step.name.startswith(("arith.ext", "arith.sub", "arith.mul")) or "tofp" in step.name
            for step in op.steps
        )
        return is_cheap and len(large) <= 1

    def compute(self, op: Structured, loops: Indices, read: Callable[[ir.Value, Indices], Node]) -> Node:
        """The entry of the op's result. `read` gives those of its operands."""
        arguments = list(op.body.arguments)

        @cache
        def node_of(value: ir.Value) -> Node:
            if value in arguments:
                position = arguments.index(value)
                operand = op.op.operands[position]
                return read(operand, op.indices(position, loops)) if is_tensor(operand) else _scalar(operand)
            step = defining_op(value)
            if step is None or step not in op.steps or step.name == "arith.constant":
                return _scalar(value)
            if step.name == "linalg.index":
                return Position("index", loops[step.attributes["dim"].value])
            if step.name == "tensor.extract":
                within = [_as_index(node_of(index)) for index in list(step.operands)[1:]]
                return self.read(step.operands[0], within, Scope())
            return _apply(step, tuple(map(node_of, step.operands)))

        if not all(
            step.name.startswith(("arith.", "math.", "linalg.index", "tensor.extract")) for step in op.steps
        ):
            raise NoMatch("it has a check, or an op that is no arithmetic")
        yielded = op.body.operations[len(op.steps)].operands[op.result.result_number]
        if not op.reduced:
            return node_of(yielded)
        combiner, total = defining_op(yielded, *NEUTRAL), arguments[op.output]
        parts = [value for value in combiner.operands if value != total] if combiner else []
        if not combiner or len(parts) != 1 or _depends_on(parts[0], arguments[len(op.inputs) :], op.steps):
            raise NoMatch("it is no sum, maximum or minimum")
        reduced = [loops[loop] for loop in op.reduced]
        axes = sorted(
            (one for one in variables(*reduced) if isinstance(one, Axis)), key=lambda one: one.serial
        )
        whole = Reduce(element_type(total), combiner.name, tuple(axes), operands=(node_of(parts[0]),))
        start = node_of(total)
        is_neutral = isinstance(start, Constant) and start.value == NEUTRAL[combiner.name]
        return whole if is_neutral else apply(combiner.name, whole, start)


def _sources(op: ir.Operation) -> list[ir.Value]:
    """Its operands, and what its body reads from outside."""
    ops = find_ops(op)
    own = {value for one in ops for region in one.regions for block in region for value in block.arguments}
    own.update(value for one in ops for value in one.results)
    return [value for one in ops for value in one.operands if value not in own]


def _computes(node: Node) -> bool:
    return any(isinstance(one, Apply | Reduce) for one in walk(node))


def _scalar(value: ir.Value) -> Node:
    op = defining_op(value, "arith.constant")
    return (
        Constant(element_type(value), op.attributes["value"].value)
        if op
        else Scalar(element_type(value), value)
    )


def _as_index(node: Node) -> Index:
    if isinstance(node, Constant):
        return int(node.value)
    if type(node) is Position:
        return node.index
    if isinstance(node, Apply) and node.name in _INDEX_ARITHMETIC:
        left, right = map(_as_index, node.operands)
        return left + right if node.name == "arith.addi" else left - right
    raise NoMatch("it gathers")


def _apply(step: ir.Operation, operands: tuple[Node, ...]) -> Node:
    is_division = "div" in step.name or "rem" in step.name
    # A lane beyond the end of a row holds a zero, and so would end the process.
    if len(step.results) > 1 or (
        is_division and "f" not in operands[0].type and not isinstance(operands[1], Constant)
    ):
        raise NoMatch("it divides integers")
    attributes = {name: step.attributes[name] for name in step.attributes}
    return Apply(element_type(step.result), step.name, attributes, operands=operands)


def _depends_on(value: ir.Value, arguments: Sequence[ir.Value], steps: Sequence[ir.Operation]) -> bool:
    step = defining_op(value)
    return value in arguments or (
        step is not None
        and step in steps
        and any(_depends_on(one, arguments, steps) for one in step.operands)
    )
