"""Casts and quantization."""

import torch

from ..builder import Builder
from ..program import Unsuitable, Value
from .registry import from_schema, recipe

_CAST_TARGETS = (torch.float64, torch.float32, torch.float16, torch.int64, torch.int32, torch.bool)
_INT8 = {"quant_min": -128, "quant_max": 127}


def _require_finite(x: Value) -> None:
    if not all((tensor.abs() < 1e6).all() for tensor in x.tensors if tensor.is_floating_point()):
        raise Unsuitable("the integer for a NaN or a huge float is undefined")


@recipe("to.dtype to.dtype_layout to.device to.prim_Device _to_copy prims::convert_element_type")
@recipe("to.other type_as _cast_Float _cast_Long")
def cast(b: Builder, op: str, x: Value) -> list[Value]:
    dtype = b.random.choice(_CAST_TARGETS)
    if not dtype.is_floating_point or "Long" in op:
        _require_finite(x)
    if op in ("aten.to.other", "aten.type_as"):
        return b.call(op, x, b.operand(b.random.choice((x.sizes, [2])), dtype))
    return b.call(op, x, dtype=dtype, **{"device": torch.device("cpu")} if "evice" in op else {})


def _channel_parameters(b: Builder, x: Value, zero_dtype: torch.dtype) -> tuple[Value, Value, int]:
    axis = b.static_axis(x) % x.rank
    count = [x.shape[axis]]
    scales = (b.draw_indices(count, 8) + 1) / 16
    return b.literal(scales), b.literal(b.draw_indices(count, 5).to(zero_dtype)), axis


@recipe("fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask")
def fake_quantize(b: Builder, op: str, x: Value) -> list[Value]:
    _require_finite(x)
    return b.call(op, x, 0.125, 3, **_INT8)


@recipe("fake_quantize_per_tensor_affine.tensor_qparams")
@recipe("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams")
def fake_quantize_by_tensors(b: Builder, op: str, x: Value) -> list[Value]:
    _require_finite(x)
    scale, zero = b.literal(torch.tensor([0.125])), b.literal(torch.tensor([3], dtype=torch.int32))
    return b.call(op, x, scale, zero, fake_quant_enabled=b.literal(torch.tensor([1])), **_INT8)


@recipe("fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask")
def fake_quantize_channels(b: Builder, op: str, x: Value) -> list[Value]:
    _require_finite(x)
    return b.call(op, x, *_channel_parameters(b, x, torch.int32), **_INT8)


@recipe("quantize_per_tensor quantize_per_channel int_repr dequantize.self dequantize.tensor")
@recipe("_make_per_tensor_quantized_tensor _make_per_channel_quantized_tensor")
def quantize(b: Builder, op: str, x: Value) -> list[Value]:
    """A quantized tensor can be neither an argument nor a result, so each op comes in a round trip."""
    _require_finite(x)
    if x.dtype != torch.float32 or 0 in x.shape:
        raise Unsuitable("only float32 data quantizes")
    unit = "channel" if "channel" in op or ("per_tensor" not in op and b.chance(0.3)) else "tensor"
    parameters = _channel_parameters(b, x, torch.int64) if unit == "channel" else (0.125, 3)
    quantized = b.one(f"aten.quantize_per_{unit}", x, *parameters, torch.qint8)
    if "_make" in op or "int_repr" in op:
        integers = b.one("aten.int_repr", quantized)
        quantized = b.one(f"aten._make_per_{unit}_quantized_tensor", integers, *parameters)
    return b.call(op if "dequantize" in op else "aten.dequantize.self", quantized)


@recipe("quantized_decomposed::quantize_per_tensor quantized_decomposed::dequantize_per_tensor")
@recipe("quantized_decomposed::quantize_per_tensor.tensor quantized_decomposed::dequantize_per_tensor.tensor")
@recipe("quantized_decomposed::quantize_per_channel quantized_decomposed::dequantize_per_channel")
def quantize_decomposed(b: Builder, op: str, x: Value) -> list[Value]:
    _require_finite(x)
    if "channel" in op:
        parameters = _channel_parameters(b, x, torch.int64)
    else:
        parameters = (0.125, 3)
        if op.endswith(".tensor"):
            parameters = tuple(b.literal(torch.tensor(number)) for number in parameters)
    integers = b.one(op.replace(".dequantize", ".quantize"), x, *parameters, **_INT8, dtype=torch.int8)
    return b.call(op.replace(".quantize", ".dequantize"), integers, *parameters, **_INT8, dtype=torch.int8)


@recipe("empty_like")
def uninitialised(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call("aten.zeros_like", from_schema(b, op, x)[0])


@recipe("real imag view_as_real")
def of_complex(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, b.one("aten.complex", x, b.one("aten.sin", x)))


@recipe("complex polar")
def to_complex(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call("aten.imag", from_schema(b, op, x)[0])
