"""Repairs that keep the op, and change only what it reads. They need no trace."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from ..hosts import host_of
from .conditions import counts_up_to, may_be_negative, one_position_along
from .ops import Op, Tensor, read_value

if TYPE_CHECKING:
    from torch_mlir import ir

# c10::ScalarType
_CODES = {
    "ui8": 0,
    "si8": 1,
    "si16": 2,
    "si32": 3,
    "si64": 4,
    "f16": 5,
    "f32": 6,
    "f64": 7,
    "i1": 11,
    "bf16": 15,
}
_OUT_OF_BOUNDS = "a write is out of bounds; if it is to a cache, that is full"
_GIVE_BOOLEANS = ("eq", "ne", "lt", "le", "gt", "ge", "any", "all")


class _Editor:
    def __init__(self, op: Op) -> None:
        self._op, self._ir = op.operation, host_of(op.operation).ir
        self.made: list[ir.Operation] = []

    def create(self, name: str, kind: ir.Type | str, operands: list[ir.Value], value: str = "") -> ir.Value:
        with self._op.location, self._ir.InsertionPoint(self._op):
            kind = self._ir.Type.parse(kind) if isinstance(kind, str) else kind
            attributes = {"value": self._ir.Attribute.parse(value)} if value else {}
            self.made.append(
                self._ir.Operation.create(f"torch.{name}", [kind], operands, attributes).operation
            )
        return self.made[-1].result

    def check(self, condition: ir.Value, message: str) -> None:
        with self._op.location, self._ir.InsertionPoint(self._op):
            attributes = {"message": self._ir.StringAttr.get(message)}
            self._ir.Operation.create("torch.runtime.assert", [], [condition], attributes)

    def integer(self, value: int) -> ir.Value:
        return self.create("constant.int", "!torch.int", [], f"{value} : i64")

    def resized(self, name: str, value: ir.Value, shape: Sequence[Any]) -> ir.Value:
        """By a view or a broadcast."""
        sizes = self.create("prim.ListConstruct", "!torch.list<int>", list(map(self.integer, shape)))
        return self.create(name, f"!torch.vtensor<{list(shape)},{read_value(value).dtype}>", [value, sizes])

    def size(self, tensor: Tensor, dim: int) -> ir.Value:
        if known := tensor.shape[dim]:
            return self.integer(known)
        return self.create("aten.size.int", "!torch.int", [tensor.value, self.integer(dim)])

    def type_with(self, tensor: Tensor, dtype: str) -> ir.Type:
        return self._ir.Type.parse(
            str(tensor.value.type).removesuffix(f"{tensor.dtype}>") + f"{dtype}>", self._op.context
        )

    def cast(self, tensor: Tensor, dtype: str) -> ir.Value:
        no, none = (
            self.create("constant.bool", "!torch.bool", [], "false"),
            self.create("constant.none", "!torch.none", []),
        )
        return self.create(
            "aten.to.dtype",
            self.type_with(tensor, dtype),
            [tensor.value, self.integer(_CODES[dtype]), no, no, none],
        )

    def cast_operands(self, operands: list[Any], dtypes: Mapping[str, str]) -> None:
        def converted(tensor: Tensor) -> ir.Value:
            return self.cast(tensor, dtypes[tensor.dtype]) if tensor.dtype in dtypes else tensor.value

        for index, operand in enumerate(operands):
            if isinstance(operand, Tensor):
                self._op.operands[index] = converted(operand)
            elif isinstance(operand, list) and operand and all(isinstance(item, Tensor) for item in operand):
                self._op.operands[index] = self.create(
                    "prim.ListConstruct", "!torch.list<vtensor>", list(map(converted, operand))
                )


def widened(wider: Mapping[str, str], op: Op) -> list[ir.Operation]:
    """Compute in the `wider` dtypes, and cast the results back."""
    editor, operation = _Editor(op), op.operation
    operands, results = op.operands, op.results
    editor.cast_operands(operands, wider)
    # A reduction's last operand may name the dtype of its result.
    if hasattr(type(operation.opview), "dtype") and type(operands[-1]) is int and op.result.dtype in wider:
        operation.operands[len(operands) - 1] = editor.integer(_CODES[wider[op.result.dtype]])
    last = operation
    for result in results:
        dtype = "i1" if op.family in _GIVE_BOOLEANS else wider.get(getattr(result, "dtype", ""))
        if dtype is None or dtype == result.dtype:
            continue
        narrow = editor.cast(result, result.dtype)
        narrow.owner.move_after(last)
        last = narrow.owner
        result.value.replace_all_uses_except(narrow, last.operation)
        result.value.set_type(editor.type_with(result, dtype))
    return [*editor.made, operation]


def promoted(op: Op) -> list[ir.Operation]:
    """Cast each operand to the dtype of the result."""
    editor = _Editor(op)
    editor.cast_operands(op.operands, {dtype: op.result.dtype for dtype in _CODES.keys() - {op.result.dtype}})
    return [*editor.made, op.operation]


def with_one_dynamic_size(op: Op) -> list[ir.Operation]:
    """Merge the operand's dims from its first dynamic one to its last."""
    editor, shape = _Editor(op), op[0].shape
    first, *_, last = (dim for dim, size in enumerate(shape) if size is None)
    sizes = ",".join(map(str, (*shape[:first], "?", *shape[last + 1 :])))
    operands = [op[0].value, editor.integer(first), editor.integer(last)]
    op.operation.operands[0] = editor.create(
        "aten.flatten.using_ints", f"!torch.vtensor<[{sizes}],{op[0].dtype}>", operands
    )
    return editor.made


def counting_from_the_start(op: Op) -> list[ir.Operation]:
    """Add the size of its dim to each negative index."""
    editor, indices = _Editor(op), []
    for dim, index in enumerate(op[1]):
        value = index.value
        if may_be_negative(index):
            size = editor.size(op[0], dim)
            negative = editor.create(
                "aten.lt.Scalar", editor.type_with(index, "i1"), [value, editor.integer(0)]
            )
            wrapped = editor.create("aten.add.Scalar", value.type, [value, size, editor.integer(1)])
            value = editor.create("aten.where.self", value.type, [negative, wrapped, value])
        indices.append(value)
    op.operation.operands[1] = editor.create("prim.ListConstruct", "!torch.list<vtensor>", indices)
    return [op.operation]


def checking_bounds(op: Op) -> list[ir.Operation]:
    """Stop at an index outside its dim. It is clamped too, since IREE may stop only after the write."""
    editor = _Editor(op)
    counting_from_the_start(op)
    indices = []
    for dim, (given, index) in enumerate(zip(op[1], Op(op.operation)[1], strict=True)):
        value = index.value
        if may_be_negative(given):
            last = editor.create("aten.sub.int", "!torch.int", [editor.size(op[0], dim), editor.integer(1)])
            value = editor.create("aten.clamp", value.type, [value, editor.integer(0), last])
            inside = editor.create("aten.eq.Tensor", editor.type_with(index, "i1"), [value, index.value])
            holds = editor.create("aten.all", "!torch.vtensor<[],i1>", [inside])
            editor.check(editor.create("aten.Bool.Tensor", "!torch.bool", [holds]), _OUT_OF_BOUNDS)
        indices.append(value)
    op.operation.operands[1] = editor.create("prim.ListConstruct", "!torch.list<vtensor>", indices)
    if (along := one_position_along(op)) is None:
        return [op.operation]
    # A slice needs no list of indices, and IREE reads it from text, which it cannot a scatter.
    start = editor.create("aten.item", "!torch.int", [Op(op.operation)[1][along].value])
    end = editor.create("aten.add.int", "!torch.int", [start, editor.integer(1)])
    operands = [op[0].value, op[2].value, editor.integer(along), start, end, editor.integer(1)]
    op.result.value.replace_all_uses_with(editor.create("aten.slice_scatter", op.result.value.type, operands))
    op.operation.erase()
    return []


def writing_rows(op: Op) -> list[ir.Operation]:
    """List the position of each row that is written. A row spans the last dims that are written whole."""
    editor, (x, indices, values) = _Editor(op), op.operands[:3]
    picked = [max(sizes) for sizes in zip_longest(*(index.shape[::-1] for index in indices), fillvalue=1)][
        ::-1
    ]
    row = list(x.shape[len(indices) :])
    shapes = [[1] * (len(picked) - index.rank) + list(index.shape) for index in indices]
    while (
        len(shapes) > 1
        and counts_up_to(indices[len(shapes) - 1], size := x.shape[len(shapes) - 1])
        and [shape[-1:] for shape in shapes] == [[1]] * (len(shapes) - 1) + [[size]]
    ):
        row.insert(0, picked.pop())
        shapes = [shape[:-1] for shape in shapes[:-1]]

    def listed(value: ir.Value, row: list[int]) -> ir.Value:
        whole = editor.resized("aten.broadcast_to", value, picked + row)
        return editor.resized("aten.view", whole, [math.prod(picked), *row])

    positions = [
        listed(editor.resized("aten.view", i.value, s), []) for i, s in zip(indices, shapes, strict=False)
    ]
    op.operation.operands[1] = editor.create("prim.ListConstruct", "!torch.list<vtensor>", positions)
    op.operation.operands[2] = listed(values.value, row)
    return [op.operation]


def with_a_float(op: Op) -> list[ir.Operation]:
    """In place of the integer that is its second operand."""
    op.operation.operands[1] = _Editor(op).create("constant.float", "!torch.float", [], f"{op[1]}.0 : f64")
    return []


def swapped(op: Op) -> list[ir.Operation]:
    operands = op.operation.operands
    operands[0], operands[1] = operands[1], operands[0]
    return []
