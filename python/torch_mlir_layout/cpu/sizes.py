"""Finds the sizes of a block's tensors as products of few unknowns, so that equal sizes are seen to be."""

from collections.abc import Sequence

from iree.compiler import ir
from iree.compiler.dialects import linalg

from ..mlir.builder import Builder
from ..mlir.modules import defining_op
from .indices import Index, Size, divide, product, substitute, terms, variables

_SCALAR_OPS = ("arith.", "math.", "affine.apply", "tensor.dim", "cf.assert")
_SAME_NUMBER = ("arith.index_cast", "util.assume.int")
CASTS = ("tensor.cast", "flow.tensor.tie_shape")
# These are predicates of arith.cmpi.
_EQUAL, _SIGNED_LESS = 0, 2


def is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def evaluate_affine(expression: ir.AffineExpr, operands: Sequence[Index]) -> Index:
    """The map must have dims or symbols, and not both."""
    if isinstance(expression, ir.AffineConstantExpr):
        return int(expression.value)
    if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
        return operands[expression.position]
    left, right = (evaluate_affine(side, operands) for side in (expression.lhs, expression.rhs))
    if isinstance(expression, ir.AffineAddExpr | ir.AffineMulExpr):
        return left + right if isinstance(expression, ir.AffineAddExpr) else left * right
    left += right - 1 if isinstance(expression, ir.AffineCeilDivExpr) else 0
    return divide(left, right)[isinstance(expression, ir.AffineModExpr)]


class Sizes:
    """It moves the block's checks of sizes ahead of its tensors, and then relies on them."""

    def __init__(self, block: ir.Block) -> None:
        self._numbers: dict[ir.Value, Index] = {}
        self._shapes: dict[ir.Value, list[Index]] = {}
        self._equal: dict[Size, Index] = {}
        self._stages = _hoist_scalars(block)
        operations = [op.operation for op in block.operations]
        self._natural = {
            _uncast(size) for op in operations if op.name == "tensor.empty" for size in op.operands
        }
        for op in operations:
            test = op.name == "cf.assert" and defining_op(op.operands[0], "arith.cmpi")
            if test and test.attributes["predicate"].value == _EQUAL:
                self._equate([self.number(side) for side in test.operands], self._stages.get(test.result, -1))

    def number(self, value: ir.Value) -> Index:
        value = _uncast(value)
        if value not in self._numbers:
            found = self._compute(value)
            is_simple = isinstance(found, int) or (found is not None and _is_product(found))
            self._numbers[value] = found if found is not None and is_simple else Size(value)
        return self._known(self._numbers[value])

    def shape(self, tensor: ir.Value) -> list[Index]:
        if tensor.type.has_static_shape:
            return list(tensor.type.shape)
        if tensor not in self._shapes:
            found = self._infer(tensor)
            self._shapes[tensor] = [
                size if size >= 0 else found[dim] if found else self._ask(tensor, dim)
                for dim, size in enumerate(tensor.type.shape)
            ]
        return [self._known(size) for size in self._shapes[tensor]]

    def dynamic(self, tensor: ir.Value) -> list[Index]:
        """The sizes that its type leaves open."""
        return [size for size, known in zip(self.shape(tensor), tensor.type.shape, strict=True) if known < 0]

    def declare(self, tensor: ir.Value, shape: Sequence[Index]) -> None:
        self._shapes[tensor] = list(shape)

    def mixed(self, static: Sequence[int], dynamic: Sequence[ir.Value]) -> list[Index]:
        """A list of sizes, offsets or strides as MLIR holds it, in an attribute and some operands."""
        values = iter(dynamic)
        is_dynamic = ir.ShapedType.is_dynamic_size
        return [self.number(next(values)) if is_dynamic(number) else number for number in static]

    def _known(self, index: Index) -> Index:
        while not self._equal.keys().isdisjoint(variables(index)):
            index = substitute(index, self._equal)
        return index

    def _equate(self, sides: list[Index], stage: int) -> None:
        """Only an unknown that no tensor can use before the check gives way to the other side."""
        for unknown, other in (sides, sides[::-1]):
            if isinstance(unknown, Size) and unknown not in variables(other):
                is_checked_at_once = self._stages.get(unknown.value, -1) == stage
                is_preferred = not isinstance(other, Size) or other.serial < unknown.serial
                if is_checked_at_once and is_preferred and not (isinstance(other, int) and other <= 0):
                    self._equal[unknown] = other
                    return

    def _compute(self, value: ir.Value) -> Index | None:
        if not (op := defining_op(value)) or str(value.type) not in ("index", "i64"):
            return None
        match op.name:
            case "arith.constant":
                return int(op.attributes["value"].value)
            case "tensor.dim" if isinstance(dim := self.number(op.operands[1]), int):
                return self.shape(op.operands[0])[dim]
            case "arith.muli":
                return product(map(self.number, op.operands))
            case "affine.apply" if set(str(op.attributes["map"].value.results[0])) <= set("s0123456789* ()"):
                return evaluate_affine(
                    op.attributes["map"].value.results[0], [*map(self.number, op.operands)]
                )
            case "arith.divsi":
                dividend, divisor = map(self.number, op.operands)
                if _is_product(dividend * -1) or _is_product(divisor * -1):
                    return None
                quotient, remainder = divide(dividend, divisor)
                return quotient if remainder == 0 else None
            case "arith.maxui" if all(type(n) is int and n >= 0 for n in map(self.number, op.operands)):
                return max(map(self.number, op.operands))  # type: ignore[type-var]
            case "arith.select" if self._asks_if_a_size_is_negative(op.operands[0]):
                return self.number(op.operands[2])
        return None

    def _asks_if_a_size_is_negative(self, condition: ir.Value) -> bool:
        """The lowering of a reshape does, in case one is -1."""
        test = defining_op(condition, "arith.cmpi")
        if not test or test.attributes["predicate"].value != _SIGNED_LESS:
            return False
        size, zero = map(self.number, test.operands)
        is_natural = all(atom.value in self._natural for atom in variables(size))  # type: ignore[union-attr]
        return zero == 0 and is_natural and not _is_product(size * -1)

    def _infer(self, tensor: ir.Value) -> list[Index] | None:
        if not (op := defining_op(tensor)):
            return None
        if linalg.get_indexing_maps(op) is not None:
            return self.shape(op.operands[tensor.result_number - len(op.results)])
        match op.name:
            case "tensor.empty":
                return self.mixed(tensor.type.shape, op.operands)
            case "tensor.cast":
                return self.shape(op.operands[0])
            case "flow.tensor.tie_shape":
                return self.mixed(tensor.type.shape, list(op.operands)[1:])
            case "flow.tensor.reshape":
                return self.mixed(tensor.type.shape, op.opview.result_dims)
            case "tensor.insert_slice":
                return self.shape(op.operands[1])
            case "tensor.expand_shape":
                return self.mixed(op.opview.static_output_shape, op.opview.output_shape)
            case "tensor.collapse_shape":
                source = self.shape(op.operands[0])
                return [product(source[dim.value] for dim in group) for group in op.opview.reassociation]
            case "tensor.reshape" if sizes := defining_op(op.operands[1], "tensor.from_elements"):
                return [self.number(size) for size in sizes.operands]
            case "tensor.extract_slice" if tensor.type.rank == op.operands[0].type.rank:
                return self.mixed(op.opview.static_sizes, op.opview.sizes)
        return None

    def _ask(self, tensor: ir.Value, dim: int) -> Size:
        maker = defining_op(tensor)
        point = ir.InsertionPoint.after(maker) if maker else ir.InsertionPoint.at_block_begin(tensor.owner)
        build = Builder(point, tensor.location)
        size = build("tensor.dim", "index", tensor, build("arith.constant", "index", value=f"{dim} : index"))
        self._stages[size] = self._stages.get(tensor, -1)
        self._natural.add(size)
        return Size(size)


def _uncast(number: ir.Value) -> ir.Value:
    while op := defining_op(number, *_SAME_NUMBER):
        source = op.operands[number.result_number]
        if not {str(source.type), str(number.type)} <= {"index", "i64"}:
            break
        number = source
    return number


def _is_product(index: Index) -> bool:
    """Whether it is a positive multiple of some unknowns."""
    return [factor > 0 for _, factor in terms(index)] == [True]


def _hoist_scalars(block: ir.Block) -> dict[ir.Value, int]:
    """Moves each op on scalars as far up as it can go. Returns for each result the last other op it needs.

    IREE also waits for all its dispatches at each check, and so runs faster with none in between.
    """
    stages: dict[ir.Value, int] = {}
    ends: dict[int, ir.Operation] = {}
    for position, op in enumerate([op.operation for op in block.operations]):
        stage = position
        if op.name.startswith(_SCALAR_OPS) and not any(map(is_tensor, op.results)):
            stage = max((stages.get(value, -1) for value in op.operands), default=-1)
            if stage in ends:
                op.move_after(ends[stage])
            elif position:
                op.move_before(block.operations[0])
        ends[stage] = op
        stages.update(dict.fromkeys(op.results, stage))
    return stages
