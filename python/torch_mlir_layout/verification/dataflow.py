"""Reads off a function's torch IR what its arguments mean, and how near its results can be expected to be."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from torch_mlir import ir

from ..mlir.modules import MAY_ROUND_ACTIVATIONS, defining_op, find_ops, name_of, terminator
from ..mlir.torch_ops import Op, Tensor, Unreadable
from .comparison import tolerance_for

_RANDOM = re.compile(
    r"aten\.(rand|bernoulli|uniform|normal|multinomial|exponential|poisson)|onnx\.(Random|Bernoulli|Multinomial)"
)
_QUANTIZES = re.compile(r"[._]quantize_per_|onnx\.(QuantizeLinear|QLinear|QGemm|DynamicQuantize)")
_FLOATS = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}
_READS_ONLY_SIZES = re.compile(r"onnx\.(Shape|Size|EyeLike)$|_like$|aten\.(new_|_shape_as_tensor)")
_TO_INDICES = re.compile(r"aten\.(to\.|_to_copy|type_as)|prims\.convert_element_type|onnx\.Cast")
_CLAMPS = re.compile(r"aten\.clamp|onnx\.Clip")
_PICKS = ("onnx.TopK", "onnx.ArgMax", "onnx.ArgMin")


@dataclass(frozen=True)
class Dataflow:
    indices: frozenset[int]
    """The arguments that may hold indices, though they are floats."""
    narrowed: frozenset[int]
    """The arguments from which floats are made that become integers of 8 or 16 bits, and may overflow."""
    random: frozenset[int]
    """The results that depend on random numbers, counted from the last as -1, with the state."""
    quantized: frozenset[int]
    """The results, counted so too, for which a rounding error may have grown to a whole step."""
    rounded: frozenset[int]
    """The results, counted so too, that follow a choice among computed floats, which a rounding may tip."""
    picked: frozenset[int]
    """The results, counted so too, that follow an ONNX op which picks entries by their order."""
    tolerance: float
    """That of the least precise float type in which it computes."""

    @classmethod
    def of(cls, function: ir.OpView) -> "Dataflow":
        ops, body = find_ops(function.operation), function.regions[0].blocks[0]
        results = list(terminator(body).operands)

        def results_after(is_source: Callable[[ir.Operation], object]) -> frozenset[int]:
            reached = _after(value for op in ops if is_source(op) for value in op.results)
            return frozenset(i for i, value in enumerate(results, -len(results)) if value in reached)

        def arguments_before(is_end: Callable[[ir.Operation], object]) -> frozenset[int]:
            ends = {value for op in ops if is_end(op) for value in op.results}
            return frozenset(i for i, value in enumerate(body.arguments) if ends and ends & _after([value]))

        types = {str(kind) for op in ops for kind in op.results.types}
        floats = [name for short, name in _FLOATS.items() if any(f",{short}>" in kind for kind in types)]
        if MAY_ROUND_ACTIVATIONS in function.attributes:
            floats.append("float16")
        return cls(
            arguments_before(_makes_indices),
            arguments_before(_may_overflow),
            results_after(_draws),
            results_after(_quantizes_a_result),
            results_after(_rounds_a_result),
            results_after(lambda op: name_of(op) in _PICKS),
            tolerance_for(floats),
        )


def _after(sources: Iterable[ir.Value]) -> set[ir.Value]:
    pending = list(sources)
    reached = set(pending)
    while pending:
        for use in pending.pop().uses:
            # What a region yields is a result of the op around it.
            user = use.owner.operation
            made = set(user.results or user.parent.results) - reached
            reached |= made
            pending += made
    return reached


def _draws(operation: ir.Operation) -> object:
    name = name_of(operation)
    with suppress(Unreadable):
        if name == "onnx.Dropout":
            training = Op(operation)[2]
            return training is not None and (training.constant is None or training.constant.any())
        if name.startswith("aten.") and name.endswith("dropout"):
            return Op(operation)[2] is not False and Op(operation)[1] != 0
    return _RANDOM.match(name)


def _quantizes_a_result(operation: ir.Operation) -> object:
    """An argument is the same on both sides, and so must its integers be."""
    return _QUANTIZES.search(name_of(operation)) and defining_op(operation.operands[0])


def _rounds_a_result(operation: ir.Operation) -> bool:
    if _READS_ONLY_SIZES.search(name_of(operation)):
        return False
    with suppress(Unreadable):
        op = Op(operation)
        return any(isinstance(one, Tensor) and not one.is_float for one in op.results) and any(
            isinstance(one, Tensor) and one.is_float and one.producer and not one.is_constant
            for one in op.operands
        )
    return False


def _may_overflow(operation: ir.Operation) -> bool:
    with suppress(Unreadable):
        if _TO_INDICES.match(name_of(operation)):
            source, result = Op(operation)[0], Op(operation).result
            if isinstance(source, Tensor) and source.is_float and result.dtype.endswith(("i8", "i16")):
                return not (source.producer and _CLAMPS.match(source.producer.name))
    return False


def _makes_indices(operation: ir.Operation) -> object:
    name = name_of(operation)
    with suppress(Unreadable):
        if _TO_INDICES.match(name):
            source, result = Op(operation)[0], Op(operation).result
            return isinstance(source, Tensor) and source.is_float and result.is_index
    return re.search(r"roi_?(align|pool)", name, re.IGNORECASE)
