"""Computes a function of TOSA on integers, wherever its fake quantizes allow. See docs/quantized.md."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from torch_mlir import ir

from ...mlir.locations import place_of
from ...mlir.modules import defining_op, find_ops
from ...mlir.stages import run_pipeline
from ...mlir.state import state_names
from ...quantized import ROUNDING, SCALES_BY_CHANNEL
from ...quantized.facts import Quantization
from ...quantized.qparams import QParams
from .evaluation import MOVES, short_name
from .forms import Forms
from .ops import NeedsFloats, Ops, dtype_of


def compute_on_integers(module: ir.Operation, quantized_io: bool, has_floats: bool) -> None:
    """Raises `ValueError` if either flag asks for more than the model's own scales give."""
    functions = [op for op in find_ops(module, "func.func") if ROUNDING in op.attributes]
    if quantized_io and not functions:
        raise ValueError(
            "quantized_io needs a model of static sizes whose activations are quantized to 8 bits, "
            "by ONNX Runtime's static quantizer or by PT2E"
        )
    for function in functions:
        with function.context, function.location:
            ends = _Function(function, quantized_io).rewrite()
        if ends.float_ops and not has_floats:
            raise ValueError(f"the chip has no floats, but {ends.floats_in_words}")
    if functions:
        run_pipeline(module, "lowering to tosa", "func.func(canonicalize,cse)")


class _Function:
    def __init__(self, function: ir.Operation, quantized_io: bool) -> None:
        self._function, self._body = function, function.regions[0].blocks[0]
        *self._old, self._end = (op.operation for op in self._body.operations)
        self._divides = function.attributes[ROUNDING].value == "divides"
        # A state stays in floats, as its first value is.
        states = len(state_names(function.opview))
        self._arguments = list(self._body.arguments)[: -states or None] if quantized_io else []
        self._results = len(self._end.operands) - states if quantized_io else 0
        self._inputs: dict[ir.Value, tuple[ir.Value, QParams]] = {}
        self._forms = Forms(self._end, self._quantize)

    def _quantize(self, build: Ops, value: ir.Value, qparams: QParams) -> ir.Value:
        if value not in self._arguments or value in self._inputs:
            return build.quantize(value, qparams, self._divides)
        # This cast stands in for the new argument.
        self._inputs[value] = build.cast(value, "i8"), qparams
        return self._inputs[value][0]

    def rewrite(self) -> Quantization:
        forms, outputs = self._forms, {}
        for op in self._old:
            forms.visit(op)
        for index, value in enumerate(list(self._end.operands)[: self._results]):
            if (table := forms.tables.get(value)) and table.qparams:
                self._end.operands[index], outputs[index] = (
                    forms.to_bytes(value, table.qparams),
                    table.qparams,
                )
        old = {value for op in self._old for value in op.results} - forms.constants.keys()
        live = self._keep_what_is_needed()
        floats = [op for op in live if not old.isdisjoint(op.results) and _computes_floats(op)]
        names = (f"{op.name}{place_of(str(op.location)).clause}" for op in floats)
        ends = Quantization(self._retype_arguments(), outputs, tuple(dict.fromkeys(names)))
        kind = ir.FunctionType.get(self._body.arguments.types, [value.type for value in self._end.operands])
        self._function.attributes["function_type"] = ir.TypeAttr.get(kind)
        for name in {ROUNDING, SCALES_BY_CHANNEL}.intersection(self._function.attributes):
            del self._function.attributes[name]
        ends.write(self._function)
        return ends

    def _retype_arguments(self) -> dict[int, QParams]:
        found = {}
        for index, argument in enumerate(self._arguments):
            readers = [use.owner.operation.results[0] for use in argument.uses if use.owner.results]
            stand_in, qparams = self._inputs.get(argument, (None, None))
            if stand_in and qparams and stand_in in readers:
                if len(list(argument.uses)) > 1:
                    raise ValueError(
                        f"quantized_io cannot take argument {index}, which is also read otherwise"
                    )
                argument.set_type(stand_in.type)
                found[index] = qparams
        return found

    def _from_integers(self, value: ir.Value) -> ir.Value:
        """The same tensor, from the last integers before it."""
        forms, table = self._forms, self._forms.tables.get(value)
        if value in forms.constants and (op := defining_op(value)) and short_name(op) == "fake_quantize":
            return forms.builder(value).const(forms.constants[value], "float32")
        if table and table.qparams:
            return forms.builder(value).dequantize(forms.to_bytes(value, table.qparams), table.qparams)
        if table and dtype_of(value) == "i8":
            return forms.builder(value).table(table.source, table.entries)
        if table and dtype_of(value) == "i1":
            build = forms.builder(value)
            return build.cast(build.table(table.source, table.entries.astype("int8")), "i1")
        with suppress(NeedsFloats):
            return forms.kernels[value].to_floats() if value in forms.kernels else value
        return value

    def _keep_what_is_needed(self) -> list[ir.Operation]:
        """Puts the ops that the results need in order, erases the others, and returns the first."""
        replaced: dict[ir.Value, ir.Value] = {}

        def producers(op: ir.Operation) -> Iterator[ir.Operation]:
            for user in find_ops(op):
                for index, value in enumerate(list(user.operands)):
                    if value not in replaced:
                        replaced[value] = self._from_integers(value)
                    user.operands[index] = replaced[value]
                    producer = defining_op(replaced[value])
                    if producer and producer.parent == self._function:
                        yield producer

        live, seen, stack = [], set(), [(self._end, producers(self._end))]
        while stack:
            if (op := next(stack[-1][1], None)) is None:
                live.append(stack.pop()[0])
            elif op.results[0] not in seen:
                seen.add(op.results[0])
                stack.append((op, producers(op)))
        dead = [op.operation for op in self._body.operations if op.results and op.results[0] not in seen]
        for op in reversed(dead):
            op.erase()
        for op in live[:-1]:
            op.move_before(self._end)
        return live[:-1]


def _computes_floats(op: ir.Operation) -> bool:
    types = (getattr(value.type, "element_type", None) for value in (*op.operands, *op.results))
    return short_name(op) not in MOVES and any(isinstance(kind, ir.FloatType) for kind in types)
