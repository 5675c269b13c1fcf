"""Computes TOSA's ops with NumPy, for weights and for the entries of tables."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch_mlir import ir

from ...mlir.constants import DTYPES
from ...mlir.modules import text_of
from ...quantized.qparams import QParams
from ..custom_ops import DOMAIN
from .ops import dtype_of

_SAME_NAME = "add abs ceil cos exp floor greater greater_equal equal log maximum minimum reciprocal sin tanh"
_LOGICAL = [f"{kind}_{word}" for kind in ("bitwise", "logical") for word in ("and", "or", "xor", "not")]
_POINTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in (*_SAME_NAME.split(), *_LOGICAL)},
    "sub": np.subtract,
    "mul": np.multiply,
    "pow": np.power,
    "negate": np.negative,
    "select": np.where,
    "identity": np.asarray,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
MOVES = ("reshape", "transpose", "slice", "tile", "reverse", "concat", "pad", "gather")


def short_name(op: ir.Operation) -> str:
    is_ours = op.name == "tosa.custom" and text_of(op.attributes["domain_name"]) == DOMAIN
    return text_of(op.attributes["operator_name"]) if is_ours else op.name.removeprefix("tosa.")


def qparams_of(fake_quantize: ir.Operation) -> QParams:
    return QParams(*json.loads(text_of(fake_quantize.attributes["implementation_attrs"]))[1:])


def is_pointwise(op: ir.Operation) -> bool:
    name = short_name(op)
    if name in ("mul", "negate"):  # Those of integers have shifts and zero points.
        return dtype_of(op.result) == "f32"
    return name in _POINTWISE or name in ("cast", "clamp", "fake_quantize")


def inputs_of(op: ir.Operation) -> list[ir.Value]:
    """The operands whose entries a pointwise op reads."""
    return list(op.operands)[: {"mul": 2, "negate": 1}.get(short_name(op))]


def pointwise(op: ir.Operation, operands: Sequence[np.ndarray]) -> np.ndarray:
    name, x, dtype = short_name(op), operands[0], np.dtype(DTYPES[dtype_of(op.result)])
    with np.errstate(all="ignore"):
        if name == "fake_quantize":
            x = qparams_of(op).dequantize(qparams_of(op).quantize(x))
        elif name == "clamp":
            x = np.clip(x, op.attributes["min_val"].value, op.attributes["max_val"].value)
        elif name != "cast":
            x = _POINTWISE[name](*operands)
        elif dtype.kind == "i" and x.dtype.kind == "f":
            x = np.rint(x.astype(np.float64)).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.asarray(x).astype(dtype)


def moved(op: ir.Operation, operands: Sequence[np.ndarray]) -> np.ndarray:
    """`op` is one of `MOVES`."""
    x, shape = operands[0], op.result.type.shape
    match short_name(op):
        case "reshape":
            return x.reshape(shape)
        case "transpose":
            return x.transpose(list(op.attributes["perms"]))
        case "slice":
            return x[
                tuple(slice(first, first + size) for first, size in zip(operands[1], shape, strict=True))
            ]
        case "tile":
            return np.tile(x, operands[1])
        case "reverse":
            return np.flip(x, op.attributes["axis"].value)
        case "concat":
            return np.concatenate(operands, op.attributes["axis"].value)
        case "pad":
            return np.pad(x, operands[1].reshape(-1, 2), constant_values=operands[2].item())
    return np.take_along_axis(x, operands[1][..., None].clip(0, x.shape[1] - 1), 1)
