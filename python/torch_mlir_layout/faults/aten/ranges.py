"""Ranges whose length only a run can tell."""

from typing import Any

from ...mlir.torch_ops import DTYPE_CODES, Op, RunTime, Tensor
from ..onnx.editing import Editor, Int, edited


def _as_float(edit: Editor, number: Any) -> Any:
    if not isinstance(number, RunTime):
        return float(number)
    is_float = str(number.value.type) == "!torch.float"
    return number.value if is_float else edit.op("aten.Float.Scalar", "!torch.float", number.value)


def _count(edit: Editor, span: Any, step: Any) -> Int:
    return edit.integer("aten.ceil.float", edit.op("aten.div.float", "!torch.float", span, step)).at_least(0)


def _progression(edit: Editor, result: Tensor, start: Any, step: Any, count: Int) -> Tensor:
    def vector(name: str, dtype: str, *operands: Any) -> Tensor:
        return edit.tensor(f"aten.{name}", [None], dtype, *operands)

    def cast(x: Tensor, dtype: str) -> Tensor:
        return vector("to.dtype", dtype, x, DTYPE_CODES[dtype], False, False, None)

    wide = "f64" if result.is_float else "si64"
    places = cast(
        vector("arange.start_step", "si64", 0, count, 1, DTYPE_CODES["si64"], None, None, None), wide
    )
    return cast(vector("add.Scalar", wide, vector("mul.Scalar", wide, places, step), start, 1), result.dtype)


@edited
def arange_of_floats(edit: Editor, op: Op) -> list[Tensor]:
    start, end, step = (_as_float(edit, number) for number in op.operands[:3])
    count = _count(edit, edit.op("aten.sub.float", "!torch.float", end, start), step)
    return [_progression(edit, op.result, start, step, count)]


@edited
def onnx_range(edit: Editor, op: Op, *, stash_type: int = 1) -> list[Tensor]:
    kind = "!torch.float" if op.result.is_float else "!torch.int"
    start, end, step = (edit.op("aten.item", kind, one) for one in op.operands)
    if op.result.is_float:
        # ONNX Runtime subtracts the ends in their own type, and divides in float64.
        span = edit.op(
            "aten.item", kind, edit.tensor("aten.sub.Tensor", op[0].shape, op[0].dtype, op[1], op[0], 1)
        )
        edit.check(edit.op("aten.ne.float_int", "!torch.bool", step, 0), "a Range has a step of 0")
        return [_progression(edit, op.result, start, step, _count(edit, span, step))]
    first, last = Int(edit, start), Int(edit, end)
    if op[2].constant is not None and op[2].constant > 0 and op.result.dtype == "si64":
        return [
            edit.tensor(
                "aten.arange.start_step", [None], "si64", start, last.at_least(first), step, *[None] * 4
            )
        ]
    edit.require("ne", whole := Int(edit, step), 0, "a Range has a step of 0")
    # IREE may stop only after the division.
    count = edit.integer("aten.floordiv.int", first - last, whole + whole.compared("eq", 0)) * -1
    return [_progression(edit, op.result, start, step, count.at_least(0))]
