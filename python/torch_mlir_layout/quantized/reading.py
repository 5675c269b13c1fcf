"""Brings the quantized ops of ONNX and of PT2E, in raw torch IR, into the form of fake quantization."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from torch_mlir import ir

from ..mlir.builder import Builder, replace_op
from ..mlir.constants import DTYPES
from ..mlir.modules import defining_op, find_ops, name_of
from ..mlir.torch_ops import Op, Tensor, Unreadable, read_value, tensor_type
from . import FAKE_QUANTIZE, ROUNDING, SCALES_BY_CHANNEL
from .qparams import QParams

_PT2E = "quantized_decomposed."
_QUANTIZES = ("onnx.QuantizeLinear", f"{_PT2E}quantize_per_")
_DEQUANTIZES = ("onnx.DequantizeLinear", f"{_PT2E}dequantize_per_")
_LAYERS = {"onnx.QLinearConv": "onnx.Conv", "onnx.QLinearMatMul": "onnx.MatMul"}
# ONNX Runtime's quantizer runs these on the integers. They give the same on the floats.
_MOVE_NAMES = (
    "Concat DepthToSpace Expand Flatten Gather Identity MaxPool Pad Reshape Resize Slice SpaceToDepth Split "
    "Squeeze Tile Transpose Unsqueeze"
)
_MOVES = {f"onnx.{name}" for name in _MOVE_NAMES.split()}
_REARRANGE = (
    *("onnx.Reshape", "onnx.Transpose", "aten.permute", "aten.transpose.int"),
    *("aten.view", "aten._unsafe_view", "aten.reshape", "aten.clone", "aten.contiguous"),
)
_BYTES = ("si8", "ui8")
_ONNX_FLOAT = 1


class _Mapping(NamedTuple):
    """How a quantize or a dequantize maps floats to integers. The arrays broadcast against those."""

    scale: np.ndarray
    zero_point: np.ndarray
    low: int
    high: int


def fake_quantize(function: ir.Operation) -> None:
    """It leaves alone a function in which no dequantize reads what a quantize to bytes has written."""
    if ROUNDING in function.attributes or not _has_quantized_activations(_ops_of(function)):
        return
    if find_ops(function, f"torch.{FAKE_QUANTIZE}"):  # The model's own need not be those of int8.
        return
    with function.context, function.location:
        is_onnx = any(op.name.startswith("onnx.") for op in _ops_of(function))
        function.attributes[ROUNDING] = ir.StringAttr.get("divides" if is_onnx else "multiplies")
        for op in _ops_of(function):
            if op.name in _LAYERS:
                with suppress(Unreadable):
                    _between_quantizes(op)
        floats: dict[ir.Value, tuple[ir.Value, QParams]] = {}
        for op in _ops_of(function):
            with suppress(Unreadable):
                _visit(op, floats)
        for op in reversed(_ops_of(function)):
            is_ours = op.name.startswith((*_QUANTIZES, *_DEQUANTIZES)) or op.name in (*_MOVES, FAKE_QUANTIZE)
            is_pure = is_ours or op.name in ("onnx.Constant", "vtensor.literal")
            if is_pure and not any(list(result.uses) for result in op.operation.results):
                op.operation.erase()


def _is_known(tensor: Tensor) -> bool:
    return tensor.constant is not None


def _ops_of(function: ir.Operation) -> list[Op]:
    return [Op(op.operation) for op in function.regions[0].blocks[0].operations]


def _has_quantized_activations(ops: Sequence[Op]) -> bool:
    written: set[ir.Value] = set()
    for op in ops:
        reads = any(operand in written for operand in list(op.operation.operands)[:1])
        if reads and (op.name.startswith(_DEQUANTIZES) or op.name in _LAYERS):
            return True
        with suppress(Unreadable):
            quantizes = op.name.startswith(_QUANTIZES) and not op[0].is_constant and _qparams(op)
            if quantizes or op.name in _LAYERS or (reads and op.name in _MOVES):
                written.update(op.operation.results)
    return False


def _visit(op: Op, floats: dict[ir.Value, tuple[ir.Value, QParams]]) -> None:
    """`floats` has, for each tensor of integers so far, the floats that it stands for."""
    build = Builder.before(op.operation)
    if op.name.startswith((*_QUANTIZES, *_DEQUANTIZES)) and op[0].is_constant:
        _fold(op)
    elif op.name.startswith(_QUANTIZES) and (qparams := _qparams(op)):
        x = op[0].value
        floats[op.result.value] = x if _is_rounded(x, qparams) else rounded(build, x, qparams), qparams
        if defining_op(op[0].value):
            # Integers that the function returns are then those that the layer before has rounded to.
            op.operation.operands[0] = floats[op.result.value][0]
    elif op.name.startswith(_DEQUANTIZES) and (qparams := _qparams(op)):
        value, written = floats.get(op[0].value, (None, qparams))
        if value is not None and written[:2] == qparams[:2]:
            op.result.value.replace_all_uses_with(value)
        else:
            after = Builder.after(op.operation)
            again = rounded(after, op.result.value, QParams(*qparams[:2]))
            op.result.value.replace_all_uses_except(again, after.created[-1])
    elif op.name == "onnx.Mul" and all(one.dtype == "f32" and _is_known(one) for one in op.operands):
        # The scale of a bias may be given as a product.
        op.result.value.replace_all_uses_with(literal(build, op[0].constant * op[1].constant, "f32"))
    elif op.name in _MOVES and op.operation.operands[0] in floats:
        _move_floats(op, floats)


def _is_rounded(value: ir.Value, qparams: QParams) -> bool:
    """Quantizers round again after each step of a shuffle, which would hide it from the rewrites."""
    while (op := defining_op(value)) and name_of(op) in _REARRANGE:
        value = op.operands[0]
    return op is not None and name_of(op) == FAKE_QUANTIZE and QParams.of(Op(op)) == qparams


def rounded(build: Builder, value: ir.Value, qparams: QParams) -> ir.Value:
    return build(f"torch.{FAKE_QUANTIZE}", value.type, value, *map(build.torch_constant, qparams))


def literal(build: Builder, values: np.ndarray, dtype: str) -> ir.Value:
    elements = np.asarray(values, DTYPES[dtype], order="C")
    value = ir.DenseElementsAttr.get(elements, type=build.type(dtype), shape=elements.shape)
    return build("torch.vtensor.literal", tensor_type(elements.shape, dtype), value=value)


def _mapping(op: Op) -> _Mapping | None:
    """None unless it is made of constants, and the floats are float32."""
    floats, integers = (op[0], op.result)[:: 1 if op.name.startswith(_QUANTIZES) else -1]
    if floats.dtype != "f32" or integers.dtype not in (*_BYTES, "si32") or op.get("block_size"):
        return None
    if op.get("precision", 0) not in (0, _ONNX_FLOAT) or op.name.endswith(("_token", "_group")):
        return None
    scale, zero = (one.constant if isinstance(one, Tensor) else one for one in (op[1], op[2] or 0))
    limits = np.iinfo(DTYPES[integers.dtype])
    if op.name.startswith("onnx."):
        axis, low, high = op.get("axis", 1), limits.min, limits.max
    else:
        axis, low, high = op.operands[3:6] if "channel" in op.name else (0, *op.operands[3:5])
    if not all(isinstance(one, np.ndarray | int | float) for one in (scale, zero, axis, low, high)):
        return None

    def spread(numbers: Any, dtype: type) -> np.ndarray:
        flat: np.ndarray = np.ravel(numbers).astype(dtype)
        trailing = [1] * (integers.rank - 1 - axis % max(integers.rank, 1))
        return flat[0] if (flat == flat[0]).all() else flat.reshape(-1, *trailing)

    mapping = _Mapping(spread(scale, np.float32), spread(zero, np.int64), low, high)
    return mapping if (np.isfinite(mapping.scale) & (mapping.scale > 0)).all() else None


def _qparams(op: Op) -> QParams | None:
    """None unless the whole tensor has one scale and one zero point, for bytes."""
    dtype = (op.result if op.name.startswith(_QUANTIZES) else op[0]).dtype
    mapping = _mapping(op) if dtype in _BYTES else None
    if not mapping or mapping.scale.ndim or mapping.zero_point.ndim:
        return None
    zero, low, high = (int(number) - 128 * (dtype == "ui8") for number in mapping[1:])
    return QParams(float(mapping.scale), zero, low, high) if -128 <= low <= zero <= high < 128 else None


def _fold(op: Op) -> None:
    if not (mapping := _mapping(op)) or (values := op[0].constant) is None:
        return
    if op.name.startswith(_DEQUANTIZES):
        values = (values - mapping.zero_point).astype(np.float32) * mapping.scale
    else:
        steps = values / mapping.scale if op.name.startswith("onnx.") else values * (1 / mapping.scale)
        values = np.clip(np.rint(steps).astype(np.float64) + mapping.zero_point, mapping.low, mapping.high)
    if mapping.scale.ndim:
        op.operation.parent.attributes[SCALES_BY_CHANNEL] = ir.UnitAttr.get()
    # The location of a weight gives its name.
    build = Builder(ir.InsertionPoint(op.operation), op[0].value.location)
    op.result.value.replace_all_uses_with(literal(build, values, op.result.dtype))


def _move_floats(op: Op, floats: dict[ir.Value, tuple[ir.Value, QParams]]) -> None:
    build, operands = Builder.before(op.operation), list(op.operation.operands)
    qparams = floats[operands[0]][1]
    for index in range(len(operands) if op.name == "onnx.Concat" else 1):
        if operands[index] not in floats or floats[operands[index]][1] != qparams:
            return
        operands[index] = floats[operands[index]][0]
    if op.name == "onnx.Resize" and op.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        return
    if op.name == "onnx.Pad" and op.get("mode", "constant") == "constant":
        if (fill := op[2].constant if op[2] else 0) is None:
            return
        number = qparams.dequantize(np.ravel(fill).astype(int)[0] - 128 * (op[0].dtype == "ui8"))
        operands[2:3] = [literal(build, number, "f32")]
    if any(result.dtype != op[0].dtype for result in op.results):
        return
    types = [tensor_type(result.shape, "f32") for result in op.results]
    attributes = {key: op.operation.attributes[key] for key in op.operation.attributes}
    moved = build.create("torch.operator", types, *operands, **attributes)
    for old, new in zip(op.operation.results, moved.results, strict=True):
        floats[old] = rounded(build, new, qparams) if op.name == "onnx.Resize" else new, qparams


def _between_quantizes(layer: Op) -> None:
    """Makes a QLinear op the plain one, on dequantized operands."""
    build, values = Builder.before(layer.operation), list(layer.operation.operands)
    is_convolution, bias = layer.name == "onnx.QLinearConv", layer[8]
    if not all(_is_known(layer[index]) for index in (1, 2, 4, 5, 6, 7)) or layer[1].dtype != "f32":
        return
    if layer[1].constant.size > 1 or max(layer[4].rank, layer[5].rank) > 1:
        return

    def onnx_op(name: str, kind: str, *operands: ir.Value, **attributes: Any) -> ir.Value:
        named = {f"torch.onnx.{key}": value for key, value in attributes.items()}
        return build("torch.operator", kind, *operands, name=f'"{name}"', **named)

    def dequantized(integers: ir.Value, *mapping: ir.Value, axis: int = 0) -> ir.Value:
        kind = tensor_type(read_value(integers).shape, "f32")
        return onnx_op("onnx.DequantizeLinear", kind, integers, *mapping, axis=f"{axis} : si64")

    operands = [dequantized(*values[:3]), dequantized(*values[3:6], axis=0 if is_convolution else -1)]
    if bias:
        scales = np.broadcast_to(np.ravel(layer[1].constant * layer[4].constant), bias.shape)
        operands.append(dequantized(bias.value, literal(build, scales, "f32")))
    attributes = {key: layer.operation.attributes[f"torch.onnx.{key}"] for key in layer.attributes}
    result = onnx_op(_LAYERS[layer.name], tensor_type(layer.result.shape, "f32"), *operands, **attributes)
    kind = str(layer.result.value.type)
    replace_op(layer.operation, onnx_op("onnx.QuantizeLinear", kind, result, *values[6:8]))


def quantized_functions(module: ir.Operation) -> list[ir.Operation]:
    """Those that have any quantized op."""
    functions = find_ops(module, "func.func")
    names = (*_QUANTIZES, *_LAYERS)
    return [one for one in functions if any(name_of(op).startswith(names) for op in find_ops(one, "torch."))]
