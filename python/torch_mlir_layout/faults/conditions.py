"""Tells whether an op is of the form that a row of the table is about."""

import math

from .ops import Op, Tensor

_BYTES = ("ui8", "si8", "si16")
# They are the same on signed and on unsigned bytes, and TOSA has them for both.
_MOVE_BITS = (
    *(
        "view",
        "reshape",
        "_unsafe_view",
        "permute",
        "transpose",
        "t",
        "slice",
        "select",
        "cat",
        "flip",
        "squeeze",
    ),
    *(
        "unsqueeze",
        "broadcast_to",
        "expand",
        "flatten",
        "unflatten",
        "clone",
        "contiguous",
        "repeat",
        "where",
    ),
    *("index", "index_select", "gather", "embedding", "constant_pad_nd", "size", "to", "copy", "as_strided"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"),
)
_TAKE_INT8 = ("clamp", "relu", "max_pool2d", "convolution", "mm", "matmul", "bmm")


def _family(op: Op) -> str:
    return op.name.split(".")[1]


def resizes_static_sizes(op: Op) -> bool:
    return None not in op[0].shape[2:] + op.result.shape[2:]


def wraps_or_crops(op: Op) -> bool:
    return op.get("mode", "constant") != "constant" or (
        op[1].constant is not None and (op[1].constant < 0).any()
    )


def crops(op: Op) -> bool:
    return isinstance(op[1], list) and any(isinstance(width, int) and width < 0 for width in op[1])


def steps_backwards(op: Op) -> bool:
    return op[4] is not None and op[4].constant is not None and (op[4].constant < 0).any()


def pads_unevenly(op: Op) -> bool:
    pads = op.get("pads", [])
    return (
        pads[: len(pads) // 2] != pads[len(pads) // 2 :]
        or op.get("auto_pad", "NOTSET") != "NOTSET"
        or op.get("output_shape")
    )


def is_not_plain_int8(op: Op) -> bool:
    parameters = [operand for operand in op.operands[1:] if operand is not None]
    plain = all(operand.is_constant and math.prod(operand.shape) == 1 for operand in parameters)
    return not plain or len(parameters) < 2 or {op[0].dtype, op.result.dtype} != {"si8", "f32"}


def casts_uint8(op: Op) -> bool:
    source, result = op[0], op.result
    return (source.dtype == "ui8" and result.dtype not in ("ui8", "si8", "i1")) or (
        source.is_float and result.dtype == "ui8"
    )


def computes_on_bytes(op: Op) -> bool:
    if _family(op) in _MOVE_BITS or not any(
        "i8>" in str(value.type) or "i16>" in str(value.type) for value in op.operation.operands
    ):
        return False
    dtypes = {tensor.dtype for tensor in op.tensors}
    if any(dtype.startswith("!torch.q") for dtype in dtypes) or not isinstance(op.result, Tensor):
        return False
    takes_int8 = _family(op) in _TAKE_INT8 and op.name != "aten.clamp.Tensor"
    return "ui8" in dtypes or (not dtypes.isdisjoint(_BYTES) and not takes_int8)


def may_meet_nan(op: Op) -> bool:
    return op.result.is_float


def divides_inexactly(op: Op) -> bool:
    """The reciprocal of a power of two is exact."""
    scale = op[1].constant
    return scale is None or any(math.frexp(value)[0] != 0.5 for value in scale.flat)


def tiles_past_rank_6(op: Op) -> bool:
    repeats = op[1] if isinstance(op[1], list) else op[1].constant if isinstance(op[1], Tensor) else None
    return (
        repeats is not None and 0 not in repeats and op.result.rank + sum(count != 1 for count in repeats) > 6
    )
