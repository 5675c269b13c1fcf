"""ONNX's Loop and Scan, and its recurrent layers at a dynamic length, as `torch.prim.Loop`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ...hosts import host_of
from ...mlir.builder import Builder
from ...mlir.torch_ops import DTYPE_CODES, Op, Tensor, read_value, tensor_type
from ..fault import CannotRepair
from .editing import END, Editor, Int, Shape, edited

if TYPE_CHECKING:
    from torch_mlir import ir

MOST_UNROLLED = 2048
"""A recurrent layer of more steps becomes a loop."""
Body = Callable[[Editor, Int, list[Tensor]], list[Tensor]]
"""It takes the number of the iteration and the carried tensors, and gives those of the next."""


@edited
def loop(edit: Editor, op: Op) -> list[Tensor]:
    block = op.operation.regions[0].blocks[0]
    (number, condition, *states), (goes_on, *given) = _tensors(block.arguments), _results_of(block)
    firsts = [
        _narrowed(edit, x, state.shape)
        for x, state in zip(_tensors(op.operation.operands[2:]), states, strict=True)
    ]
    count = END if op[0] is None else edit.integer("aten.item", op[0]).at_least(0)
    is_counted = op[0] is not None and (op[1] is None or _is_true(op[1])) and _is_true(goes_on, condition)
    is_regular = is_counted and all(x.is_static for x in given)
    stacks = [_stack(edit, count if is_counted else 0, entry) for entry in given[len(states) :]]

    def body(edit: Editor, index: Int, carried: list[Tensor]) -> list[Tensor]:
        counters = _full(edit, number.shape, number.dtype, index), _full(edit, condition.shape, "i1", 1)
        goes_on, *new = _inline(edit, block, [*counters, *carried[: len(states)]])
        for at in range(len(states), len(new)):
            stack = _resized(edit, carried[at], None if is_counted else index + 1, new[at])
            new[at] = _put(edit, stack, index, new[at])
        return new if is_regular else [*new, goes_on]

    return _repeat(
        edit, count, [*firsts, *stacks], body, None if is_regular else op[1] or _full(edit, [], "i1", 1)
    )


@edited
def scan(
    edit: Editor,
    op: Op,
    *,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Tensor]:
    block, operands = op.operation.regions[0].blocks[0], _tensors(op.operation.operands)
    arguments, kept = _tensors(block.arguments), len(operands) - num_scan_inputs
    firsts = [_narrowed(edit, x, state.shape) for x, state in zip(operands[:kept], arguments, strict=False)]
    sequences = []
    for index, x in enumerate(operands[kept:]):
        x = edit.move(x, scan_input_axes[index] % x.rank, 0) if scan_input_axes else x
        sequences.append(edit.flip(x, 0) if scan_input_directions and scan_input_directions[index] else x)
    count = edit.size(sequences[0], 0)
    for x in sequences[1:]:
        edit.require("eq", edit.size(x, 0), count, "the inputs of a Scan differ in length")

    entries = _results_of(block)[kept:]
    always = None if all(entry.is_static for entry in entries) else _full(edit, [], "i1", 1)

    def body(edit: Editor, index: Int, carried: list[Tensor]) -> list[Tensor]:
        new = _inline(edit, block, [*carried[:kept], *(edit.select(x, 0, index) for x in sequences)])
        for at in range(kept, len(new)):
            new[at] = _put(edit, _resized(edit, carried[at], None, new[at]), index, new[at])
        return new if always is None else [*new, always]

    results = _repeat(
        edit, count, [*firsts, *(_stack(edit, count, entry) for entry in entries)], body, always
    )
    for index, x in enumerate(results[kept:]):
        x = edit.flip(x, 0) if scan_output_directions and scan_output_directions[index] else x
        results[kept + index] = edit.move(x, 0, scan_output_axes[index] % x.rank) if scan_output_axes else x
    return results


@edited
def recurrent(
    edit: Editor, op: Op, *, direction: str = "forward", layout: int = 0, **_of_a_step: Any
) -> list[Tensor]:
    """Each iteration is the op itself on one step of one direction, which `recurrent.unrolled` then takes."""
    x, *states = (
        t and edit.move(t, layout, 0) for t in (op[0], op[5], op[6])[: 2 + (op.name == "onnx.LSTM")]
    )
    count, batch, width = edit.size(x, 0), edit.size(x, 1), edit.size(op[2], 2)
    shape = 1, x.shape[1], op[2].shape[2]
    attributes: dict[str, Any] = {key: op.operation.attributes[key] for key in op.operation.attributes}
    attributes["torch.onnx.layout"] = "0 : si64"

    def run(side: int) -> list[Tensor]:
        def body(edit: Editor, index: Int, carried: list[Tensor]) -> list[Tensor]:
            time = edit.size(x, 0) - 1 - index if side or direction == "reverse" else index
            hidden, cell = (*carried[1:], None)[:2]
            inputs = (
                edit.unsqueeze(edit.select(x, 0, time), 0),
                *(op[at] for at in range(1, 5)),
                hidden,
                cell,
                op[7],
            )
            step = edit.build.create(
                "torch.operator",
                [tensor_type((1, *shape), x.dtype), *(state.value.type for state in carried[1:])],
                *map(edit.value, (*inputs, _full(edit, [], "si32", time))),
                regions=0,
                **attributes | {"torch.onnx.only_direction": f"{side} : si64"},
            )
            output, *new = _tensors(step.results)
            return [_put(edit, carried[0], time, edit.select(output, 0, 0)), *new]

        zeros = _full(edit, shape, x.dtype, 0, [1, batch, width])
        firsts = [
            zeros if state is None else edit.cast(edit.slice(state, 0, side, side + 1), shape)
            for state in states
        ]
        outputs = _full(edit, (x.shape[0], *shape), x.dtype, 0, [count, 1, batch, width])
        return _repeat(edit, count, [outputs, *firsts], body)

    runs = [run(side) for side in range(1 + (direction == "bidirectional"))]
    outputs, *lasts = (_cat(edit, parts, parts[0].rank - 3) for parts in zip(*runs, strict=True))
    return [edit.move(outputs, 2 * layout, 0), *(edit.move(last, layout, 0) for last in lasts)]


def _repeat(
    edit: Editor, count: Int | int, firsts: list[Tensor], body: Body, begins: Tensor | None = None
) -> list[Tensor]:
    """With `begins` the loop may end early and its tensors change size; `body` gives last whether it goes on.

    torch-mlir lowers a loop by its count alone if its first condition is a constant, and otherwise by its
    condition alone. So the second kind counts for itself, and its conditions are tensors, which do not fold.
    Only that kind keeps a size dynamic whose first value is known.
    """

    def holds(edit: Editor, condition: Tensor, index: Int | int) -> ir.Value:
        is_within = edit.integer("aten.Int.bool", edit.op("aten.lt.int", "!torch.bool", index, count))
        both = edit.tensor(
            "aten.logical_and", condition.shape, "i1", condition, _full(edit, [], "i1", is_within)
        )
        return edit.op("aten.Bool.Tensor", "!torch.bool", both)

    carried = [*(x.value for x in firsts), *([] if begins is None else [edit.value(0)])]
    operands = edit.value(count), edit.value(True) if begins is None else holds(edit, begins, 0), *carried
    kinds = [value.type for value in carried]
    operation = edit.build.create("torch.prim.Loop", kinds, *operands, regions=1)
    arguments = [edit.build.type("!torch.int"), *kinds]
    block = operation.regions[0].blocks.append(*arguments, arg_locs=[operation.location] * len(arguments))
    inner = Editor(Builder(host_of(operation).ir.InsertionPoint(block), operation.location))
    index = Int(inner, block.arguments[0 if begins is None else len(carried)])
    new = body(inner, index, _tensors(block.arguments[1 : 1 + len(firsts)]))
    nexts = [_narrowed(inner, x, first.shape) for x, first in zip(new, firsts, strict=False)]
    ending = (True, *nexts) if begins is None else (holds(inner, new[-1], index + 1), *nexts, index + 1)
    inner.build.create("torch.prim.Loop.condition", [], *map(inner.value, ending))
    edit.build.created += inner.build.created
    return _tensors(operation.results[: len(firsts)])


def _inline(edit: Editor, block: ir.Block, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Moves the ops of an ONNX op's graph to where `edit` builds, and gives its results."""
    for old, new in zip(_tensors(block.arguments), arguments, strict=True):
        old.value.replace_all_uses_with(_narrowed(edit, new, old.shape).value)
    mark = edit.value(None).owner
    for operation in list(block.operations)[:-1]:
        operation.move_before(mark)
    return _results_of(block)


def _narrowed(edit: Editor, x: Tensor, shape: Shape) -> Tensor:
    """No inference has checked the sizes that a body declares for its inputs, so the run does."""
    for dim, (size, declared) in enumerate(zip(x.shape, shape, strict=False)):
        if size is None and declared is not None:
            edit.require(
                "eq", edit.size(x, dim), declared, "a loop's body gets another size than it declares"
            )
    return edit.cast(x, shape)


def _tensors(values: Sequence[ir.Value]) -> list[Tensor]:
    tensors = list(map(read_value, values))
    if not all(isinstance(x, Tensor) for x in tensors):
        raise CannotRepair("it carries a value that is no tensor")
    return tensors


def _results_of(block: ir.Block) -> list[Tensor]:
    return _tensors(list(block.operations)[-1].operands)


def _is_true(condition: Tensor, known: Tensor | None = None) -> bool:
    """Whether the condition is a constant that holds, or is `known`."""
    while (producer := condition.producer) and producer.name == "onnx.Identity":
        condition = producer[0]
    if known is not None and condition.value == known.value:
        return True
    return condition.constant is not None and bool(condition.constant.all())


def _full(
    edit: Editor, shape: Shape, dtype: str, fill: Int | int, sizes: Sequence[Int | int | None] = ()
) -> Tensor:
    """A dynamic size is 1, unless `sizes` gives it."""
    if dtype not in DTYPE_CODES:
        raise CannotRepair(f"it has a tensor of {dtype}")
    sizes = list(sizes or (1 if size is None else size for size in shape))
    return edit.tensor("aten.full", shape, dtype, sizes, fill, DTYPE_CODES[dtype], None, None, None)


def _stack(edit: Editor, count: Int | int, entry: Tensor) -> Tensor:
    """Only an iteration can tell the dynamic sizes of an entry, so the stack starts without them."""
    return _full(edit, (None, *entry.shape), entry.dtype, 0, [count, *(size or 0 for size in entry.shape)])


def _resized(edit: Editor, stack: Tensor, count: Int | None, entry: Tensor) -> Tensor:
    """The stack, with room for such entries, and for `count` of them if that is given."""
    if count is None and entry.is_static:
        return stack
    widths: list[Int | int] = [0, 0 if count is None else count - edit.size(stack, 0)]
    for dim, size in enumerate(entry.shape):
        widths[:0] = 0, edit.size(entry, dim) - edit.size(stack, dim + 1) if size is None else 0
    return edit.tensor("aten.constant_pad_nd", stack.shape, stack.dtype, stack, widths, 0)


def _put(edit: Editor, stack: Tensor, index: Int, entry: Tensor) -> Tensor:
    row = edit.unsqueeze(entry, 0)
    return edit.tensor("aten.slice_scatter", stack.shape, stack.dtype, stack, row, 0, index, index + 1, 1)


def _cat(edit: Editor, parts: Sequence[Tensor], dim: int) -> Tensor:
    shape = *parts[0].shape[:dim], len(parts), *parts[0].shape[dim + 1 :]
    listed = edit.build.torch_list("vtensor", [part.value for part in parts])
    return edit.tensor("aten.cat", shape, parts[0].dtype, listed, dim)
