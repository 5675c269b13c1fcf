"""Takes a function of fake quantizes back to the form that PT2E writes, and that delegates match.

There a quantize and a dequantize lie around every op, and each weight is a dequantize of integers.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch_mlir import ir

from ..mlir.builder import Builder, replace_op
from ..mlir.modules import defining_op, find_ops, name_of
from ..mlir.torch_ops import DTYPE_CODES, Op, Tensor, Unreadable, tensor_type
from ..quantized import FAKE_QUANTIZE, ROUNDING
from ..quantized.qparams import QParams, as_int8, shift_into_int8, weight_scales
from ..quantized.reading import literal, rounded
from .tracer import MOVES, Tracer

# Each entry of their results is an entry of their first operand, or a zero.
_PICK_ENTRIES = {
    *MOVES,
    *("aten.cat", "aten.stack", "aten.select.int", "aten.expand", "aten.broadcast_to", "aten.repeat"),
    *("aten.pixel_shuffle", "aten.pixel_unshuffle", "aten.channel_shuffle", "aten.squeeze", "prims.squeeze"),
    *("aten.max_pool1d", "aten.max_pool2d", "aten.upsample_nearest2d", "aten.upsample_nearest2d.vec"),
}
_LAYERS = ("aten.conv", "aten.linear")
_KEEP_SCALES = ("aten.relu", "aten.hardtanh", "aten.clamp", "aten.clone")
_EXACTING = (
    *("aten.pow.", "aten.floor_divide", "aten.remainder", "aten.fmod"),
    *("aten.eq.", "aten.ne.", "aten.lt.", "aten.le.", "aten.gt.", "aten.ge."),
)


def restore_quantizes(module: ir.Module) -> None:
    for function in find_ops(module.operation, "func.func"):
        if ROUNDING in function.attributes:
            with function.context, function.location:
                _Function(module, function).restore()


def mark_quantized_ops(graph: torch.fx.Graph) -> None:
    """ExecuTorch delegates to an Ethos-U only the ops that have the mark which its own quantizer leaves."""
    nodes = [node for node in graph.nodes if node.op == "call_function"]
    dequantizes = {node for node in nodes if ".dequantize_per_" in str(node.target)}
    quantizes = {node for node in nodes if ".quantize_per_" in str(node.target)}
    reached: set[torch.fx.Node] = set()
    for node in nodes:
        if node not in quantizes and any(x in dequantizes or x in reached for x in node.all_input_nodes):
            reached.add(node)
    reached -= dequantizes
    # ExecuTorch would take an op that reads or writes floats if it had the mark, and then fail.
    marked = {
        node
        for node in reached
        if not (_is_arithmetic(node) and any(map(_is_arithmetic, node.all_input_nodes)))
    }
    while floats := {
        node
        for node in marked
        if any(user not in quantizes and user not in marked for user in node.users)
        or any(x in reached and x not in marked for x in node.all_input_nodes)
    }:
        marked -= floats
    for node in marked:
        node.meta["custom"] = {**node.meta.get("custom", {}), "_arm_annotation_info": {"quantized": True}}


def _is_arithmetic(node: torch.fx.Node) -> bool:
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
    return is_pointwise and not str(node.target).startswith(_KEEP_SCALES)


def _qparams_of(value: ir.Value) -> QParams | None:
    op = defining_op(value, f"torch.{FAKE_QUANTIZE}")
    return op and QParams.of(Op(op))


def _before_moves(value: ir.Value) -> ir.Value:
    while (move := defining_op(value)) and name_of(move) in MOVES:
        value = move.operands[0]
    return value


def _inputs(op: ir.Operation) -> list[ir.Value]:
    items = defining_op(op.operands[0], "torch.prim.ListConstruct")
    return list(items.operands) if items else [op.operands[0]]


def _readers(value: ir.Value) -> list[ir.Operation]:
    users = (use.owner.operation for use in value.uses)
    lists = (
        [*_readers(user.result)] if user.name == "torch.prim.ListConstruct" else [user] for user in users
    )
    return [reader for readers in lists for reader in readers]


def _round_after(value: ir.Value, qparams: QParams) -> None:
    if any(name_of(op) != FAKE_QUANTIZE or QParams.of(Op(op)) != qparams for op in _readers(value)):
        op = defining_op(value)
        point = ir.InsertionPoint.after(op) if op else ir.InsertionPoint.at_block_begin(value.owner)
        new = rounded(build := Builder(point, value.location), value, qparams)
        value.replace_all_uses_except(new, build.created[-1])


class _Function:
    def __init__(self, module: ir.Module, function: ir.Operation) -> None:
        self._body, self._folder = function.regions[0].blocks[0], Tracer(module, {})

    def _ops(self) -> list[ir.Operation]:
        return [op.operation for op in self._body.operations]

    def restore(self) -> None:
        for op in self._ops():
            if name_of(op) == "aten.mean.dim" and _qparams_of(_before_moves(op.operands[0])):
                with suppress(Unreadable):
                    _mean_as_pool(Op(op))
        for op in self._ops():
            if op.results and not op.regions and all(value in self._folder.values for value in op.operands):
                with suppress(ArithmeticError, IndexError, RuntimeError, TypeError, ValueError):
                    self._folder.run(op)
        moves = [
            op for op in self._ops() if name_of(op) in _PICK_ENTRIES and op.result not in self._folder.values
        ]
        # The planner may have moved a rounding away from its layer, which is where a delegate looks for it.
        for op in reversed(moves):
            readers = _readers(op.result)
            if readers and all(name_of(one) == FAKE_QUANTIZE for one in readers):
                (qparams, *others) = {QParams.of(Op(one)) for one in readers}
                for value in [] if others else _inputs(op):
                    if len(_readers(value)) == 1 and not _qparams_of(value):
                        _round_after(value, qparams)
        for op in moves:
            (first, *rest) = set(map(_qparams_of, _inputs(op)))
            if first and not rest:
                _round_after(op.result, first)
        for op in self._ops():
            if op.results and op.results[0] not in self._folder.values:
                with suppress(Unreadable):
                    self._quantize_constants(Op(op))
        for op in self._ops():
            if name_of(op) == FAKE_QUANTIZE and _qparams_of(op.operands[0]) == QParams.of(Op(op)):
                replace_op(op, op.operands[0])
        for op in self._ops():
            if name_of(op) == FAKE_QUANTIZE:
                _as_pair(op)

    def _constant(self, tensor: object) -> np.ndarray | None:
        values = self._folder.values.get(tensor.value) if isinstance(tensor, Tensor) else None
        return values.numpy() if torch.is_tensor(values) and values.dtype == torch.float32 else None

    def _quantize_constants(self, op: Op) -> None:
        activations = [one for one in map(_qparams_of, op.operation.operands) if one]
        if not activations or op.name == FAKE_QUANTIZE:
            return
        constants = [self._constant(one) for one in op.operands]
        if op.name.startswith(_LAYERS) and constants[1] is not None:
            is_transposed = "transpose" in op.name or (op.name == "aten.convolution" and op[6])
            self._quantize_layer(op, activations[0].scale, int(is_transposed))
            return
        for index, values in enumerate(constants):
            if values is not None and (found := as_int8(values)):
                integers, (scale,), zero = found
                # The last bit of an exponent or of a threshold may decide.
                is_same = np.array_equal(QParams(scale, zero).dequantize(integers), values)
                if is_same or not op.name.startswith(_EXACTING):
                    op.operation.operands[index] = _dequantized(op, index, *found)

    def _quantize_layer(self, op: Op, scale: float, axis: int) -> None:
        weight, bias = self._constant(op[1]), self._constant(op[2])
        assert weight is not None
        rows = np.moveaxis(weight, axis, 0)
        biases = np.abs(bias) / scale if bias is not None else np.zeros(len(rows))
        if len(biases) != len(rows):  # A transposed convolution with groups.
            rows, biases = rows.reshape(1, -1), biases.max(keepdims=True)
        # Some quantizers take the lowest entry to -128.
        for most in (127, 128):
            if (scales := weight_scales(rows, biases, most)) is not None:
                steps = np.rint(weight / scales.reshape([-1] + [1] * (weight.ndim - 1 - axis)))
                if shift_into_int8(steps) == 0:
                    op.operation.operands[1] = _dequantized(op, 1, steps, scales, 0, axis)
                    break
        else:
            if not (found := as_int8(weight)):
                return
            op.operation.operands[1], scales = _dequantized(op, 1, *found), found[1]
        if bias is not None and (np.abs(steps := np.rint(bias / (scales * scale))) < 2**31).all():
            op.operation.operands[2] = _dequantized(op, 2, steps, scales * scale, 0, dtype="si32")


def _dequantized(
    op: Op, index: int, integers: np.ndarray, scales: np.ndarray, zero: int, axis: int = 0, dtype: str = "si8"
) -> ir.Value:
    source = _before_moves(op[index].value)
    # The location of a weight gives its name.
    build, named = Builder.before(op.operation), Builder(ir.InsertionPoint(op.operation), source.location)
    limits = np.iinfo(np.int8 if dtype == "si8" else np.int32)
    if len(scales) == 1:
        kind, mapping = "tensor", [*map(build.torch_constant, (float(np.float32(scales[0])), zero))]
    else:
        tensors = literal(build, scales, "f32"), literal(build, np.zeros(len(scales)), "si64")
        kind, mapping = "channel", [*tensors, build.torch_constant(axis)]
    rest = map(build.torch_constant, (limits.min, limits.max, DTYPE_CODES[dtype], None))
    name = f"torch.quantized_decomposed.dequantize_per_{kind}"
    return build(name, op[index].value.type, literal(named, integers, dtype), *mapping, *rest)


def _mean_as_pool(mean: Op) -> None:
    """ExecuTorch fails on a mean that its own quantizer has not decomposed."""
    x, build = mean[0], Builder.before(mean.operation)
    if not (x.is_static and x.rank and mean[1] and all(isinstance(dim, int) for dim in mean[1])):
        return
    first, last = (end(dim % x.rank for dim in mean[1]) for end in (min, max))
    if last - first >= len(mean[1]) or mean.result.dtype != x.dtype:
        return
    outer, inner = math.prod(x.shape[:first]), math.prod(x.shape[last + 1 :])
    if x.rank == 4 and (first, last) == (2, 3):
        shape, kernel = list(x.shape), list(x.shape[2:])
    else:
        kernel = [math.prod(x.shape[first : last + 1]), 1]
        shape = [1, outer, kernel[0], inner]

    def viewed(value: ir.Value, sizes: Sequence[int]) -> ir.Value:
        kind = tensor_type(sizes, x.dtype)
        return (
            value
            if str(value.type) == kind
            else build("torch.aten.view", kind, value, build.torch_ints(sizes))
        )

    settings = (
        *map(build.torch_ints, (kernel, [1, 1], [0, 0])),
        *map(build.torch_constant, (False, True, None)),
    )
    kind = tensor_type([*shape[:2], 1, shape[3] // kernel[1]], x.dtype)
    pooled = build("torch.aten.avg_pool2d", kind, viewed(x.value, shape), *settings)
    replace_op(mean.operation, viewed(pooled, mean.result.shape))


def _as_pair(fake_quantize: ir.Operation) -> None:
    build, name = Builder.before(fake_quantize), "torch.quantized_decomposed.{}_per_tensor".format
    x = fake_quantize.operands[0]
    mapping = [*list(fake_quantize.operands)[1:], build.torch_constant(DTYPE_CODES["si8"])]
    integers = build(name("quantize"), tensor_type(Op(fake_quantize).result.shape, "si8"), x, *mapping)
    replace_op(
        fake_quantize, build(name("dequantize"), x.type, integers, *mapping, build.torch_constant(None))
    )
