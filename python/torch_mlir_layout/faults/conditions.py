"""Tells whether an op is of the form that a row of the table is about."""

import math

from .ops import Op, Tensor

# They do the same on signed and on unsigned bytes, and on booleans.
_MOVE_BITS = {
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
    *(
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
        "bitwise_not",
        "item",
        "Int",
        "Float",
        "scatter",
        "index_put",
    ),
    *("slice_scatter", "numel", "dim", "int_repr", "_make_per_tensor_quantized_tensor", "dequantize"),
    "_make_per_channel_quantized_tensor",
}
_MOST_FOLLOWED = 64
_LARGEST = {"f16": 65504, "bf16": 3.38e38, "f32": 3.4e38, "f64": 3.4e38}


def _computes_on(op: Op, *dtypes: str) -> bool:
    if op.family in _MOVE_BITS or not any(
        str(value.type).endswith(dtypes, 0, -1) for value in op.operation.operands
    ):
        return False
    return isinstance(op.result, Tensor) and not any(
        tensor.dtype.startswith("!torch.q") for tensor in op.tensors
    )


def computes_on_uint8(op: Op) -> bool:
    return _computes_on(op, "ui8") and op.name != "aten.clamp"


def computes_on_bytes(op: Op) -> bool:
    """TOSA has integer kernels for int8, and clamps and pools it."""
    takes_int8 = (
        op.family in ("relu", "max_pool2d", "convolution", "mm", "matmul", "bmm") or op.name == "aten.clamp"
    )
    return _computes_on(op, "ui8", *() if takes_int8 else ("si8", "si16"))


def casts_uint8(op: Op) -> bool:
    source, result = op[0], op.result
    return (
        result.dtype not in ("ui8", "si8", "i1")
        if source.dtype == "ui8"
        else source.is_float and result.dtype == "ui8"
    )


def computes_on_booleans(op: Op) -> bool:
    return all(operand.dtype == "i1" for operand in op.operands if isinstance(operand, Tensor))


def has_halves(op: Op) -> bool:
    return op[0].dtype in ("f16", "bf16")


def has_a_number_beyond_half(op: Op) -> bool:
    return (
        op.result.dtype == "f16"
        and isinstance(op[1], int | float)
        and op[1] != 0
        and not 2**-14 <= abs(op[1]) <= _LARGEST["f16"]
    )


def mixes_dtypes(op: Op) -> bool:
    return len({tensor.dtype for tensor in op.tensors}) > 1


def may_be_nan(tensor: Tensor) -> bool:
    if not tensor.is_float or (producer := tensor.producer) is None:
        return tensor.is_float
    if producer.name == "aten.to.dtype":
        return may_be_nan(producer[0])
    if producer.name == "prim.NumToTensor.Scalar" and isinstance(producer[0], int | float):
        return math.isnan(producer[0])
    return bool(tensor.rank) or tensor.constant is None or math.isnan(tensor.constant)


def may_be_negative(index: Tensor) -> bool:
    """Indices that come from no argument and no literal are those of a decomposition, which are in range."""
    pending = [index]
    seen: set[object] = set()
    while pending and len(seen) < _MOST_FOLLOWED:
        tensor = pending.pop()
        if (producer := tensor.producer) is None:
            return True
        if (
            tensor.is_constant
            and not tensor.is_float
            and (tensor.constant is None or (tensor.constant < 0).any())
        ):
            return True
        seen.add(tensor.value)
        pending += [
            operand
            for operand in producer.tensors
            if operand.value not in seen and operand.value not in list(producer.operation.results)
        ]
    return bool(pending)


def has_negative_indices(op: Op) -> bool:
    return all(index.dtype in ("si32", "si64") for index in op[1]) and any(map(may_be_negative, op[1]))


def only_the_first_may_be_nan(op: Op) -> bool:
    return may_be_nan(op[0]) and not may_be_nan(op[1])


def clamps_at_the_largest_float(op: Op) -> bool:
    largest = _LARGEST.get(op.result.dtype, math.inf)
    return any(isinstance(bound, float) and largest <= abs(bound) < math.inf for bound in op.operands[1:])


def is_empty(op: Op) -> bool:
    return op.result.is_static and 0 in op.result.shape


def crops(op: Op) -> bool:
    return isinstance(op[1], list) and any(isinstance(width, int) and width < 0 for width in op[1])


def scatters_into_a_part(op: Op) -> bool:
    x, dim, index, source = op.operands[:4]
    return dim < 0 or any(
        None not in (size, other) and size != other
        for axis, (size, whole, given) in enumerate(zip(index.shape, x.shape, source.shape, strict=False))
        for other in ((given,) if axis == dim % x.rank else (given, whole))
    )


def resizes_static_sizes(op: Op) -> bool:
    return None not in op[0].shape[2:] + op.result.shape[2:] and (op[2] is None or op[2].is_constant)


def pads_otherwise_than_with_a_constant(op: Op) -> bool:
    mode, pads = op.get("mode", "constant"), op[1].constant
    return mode == "wrap" or (pads is not None and (mode != "constant" or (pads < 0).any()))


def steps_backwards(op: Op) -> bool:
    """Exporters reverse a whole list of pads so, which torch-mlir gets right, and can then compute ahead."""
    if op[4] is None or not all(operand is None or operand.is_constant for operand in op.operands[1:]):
        return False
    cuts = zip(*(op[index].constant for index in (1, 2, 4)), strict=False)
    return any(step < 0 and not (start == step == -1 and end < -(2**30)) for start, end, step in cuts)


def pads_unevenly(op: Op) -> object:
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


def is_quantized_to_uint8(op: Op) -> bool:
    return not {op[0].dtype, op.result.dtype}.isdisjoint(("ui8", "!torch.quint8"))


def divides_inexactly(op: Op) -> bool:
    """The reciprocal of a power of two is exact."""
    scale = op[1].constant
    return scale is None or any(math.frexp(value)[0] != 0.5 for value in scale.flat)


def resizes_oddly(op: Op) -> bool:
    """Otherwise than bilinearly by whole factors, for which the lowering to linalg has one loop."""
    if not resizes_static_sizes(op):
        return False
    plain = {
        "mode": "linear",
        "antialias": 0,
        "exclude_outside": 0,
        "keep_aspect_ratio_policy": "stretch",
        "axes": None,
    }
    return not (
        (op[0].rank, op[0].dtype, op[0].shape[:2]) == (4, "f32", op.result.shape[:2])
        and all(
            op.get(name, "nearest" if name == "mode" else value) == value for name, value in plain.items()
        )
        and op.get("coordinate_transformation_mode", "half_pixel")
        in ("half_pixel", "pytorch_half_pixel", "align_corners")
        and all(
            new % old == 0 and old > 1 for old, new in zip(op[0].shape[2:], op.result.shape[2:], strict=True)
        )
        and (op[2] is None or not (op[2].constant % 1).any())
    )


def pools_with_an_overhang(op: Op) -> object:
    return op.get("ceil_mode") and None not in op[0].shape[2:] + op.result.shape[2:]


def pools_with_a_dilation(op: Op) -> bool:
    """The importer appends the dilations to the strides, where only the lowering to linalg looks for them."""
    return max(op.get("dilations") or [1]) > 1


def strides_over_a_dynamic_size(op: Op) -> bool:
    """The lowering crops what the last window leaves over, which it computes from a size of -2**63."""
    dilations = op[4] if op.family == "max_pool2d" else [1, 1]
    windows = zip(
        op[0].shape[-2:], *(values * 2 for values in (op[1], op[2] or op[1], op[3], dilations)), strict=False
    )
    return any(
        size is None
        and stride > 1
        and (
            op[5 if op.family == "max_pool2d" else 4]
            or (2**63 + 2 * pad - (taps - 1) * dilation - 1) % stride
        )
        for size, taps, stride, pad, dilation in windows
    )


def merges_dynamic_sizes(op: Op) -> bool:
    return op[0].shape.count(None) > 1 and op.result.shape.count(None) == 1


def adapts_unevenly_or_in_3d(op: Op) -> bool:
    return len(op[1]) == 3 or any(old % new for old, new in zip(op[0].shape[::-1], op[1][::-1], strict=False))


def broadcasts_a_write(op: Op) -> bool:
    x, indices, values = op.operands[:3]
    is_plain = all(tensor.is_static for tensor in op.tensors) and all(
        index.dtype in ("si32", "si64") for index in indices
    )
    return is_plain and any(values.shape != index.shape + x.shape[len(indices) :] for index in indices)


def counts_up_to(index: Tensor, size: int) -> bool:
    """Whether it is `arange(size)`, but for dims of size 1."""
    producer = index.producer
    while producer and producer.family in ("unsqueeze", "view"):
        producer = producer[0].producer
    return bool(
        producer and producer.name == "aten.arange.start_step" and producer.operands[:3] == [0, size, 1]
    )


def skips_a_dim_between_indices(op: Op) -> bool:
    dims = [dim for dim, index in enumerate(op[1]) if index is not None]
    return all(op[1][dim].dtype in ("si32", "si64") for dim in dims) and dims[-1] - dims[0] >= len(dims)


def one_position_along(write: Op) -> int | None:
    """The dim of which an `index_put` overwrites one position, with all of every other dim."""
    x, indices, values, accumulates = write.operands
    if accumulates is not False or len(indices) != x.rank or not x.is_static:
        return None
    others = [
        dim
        for dim, (index, size) in enumerate(zip(indices, x.shape, strict=True))
        if not (counts_up_to(index, size) and index.shape == (size, *[1] * (x.rank - 1 - dim)))
    ]
    if len(others) != 1 or not set(indices[dim := others[0]].shape) <= {1}:
        return None
    return dim if values.shape == (*x.shape[:dim], 1, *x.shape[dim + 1 :]) else None
