"""Plans a model, and lowers it with and without the plugin only to count the copies and the nests."""

import time
from contextlib import suppress
from dataclasses import replace

from torch_mlir import ir

from . import pipeline
from .cpu import to_iree
from .cpu.compiler import all_flags, compiler_path
from .failures import CompileError
from .importer.iree import in_torch_mlir
from .lowering.copies import count_copies
from .mlir.modules import clone
from .options import Options
from .quantized.facts import Quantization
from .report import Report
from .report.facts import Layer, Lowered, Outcome
from .system.progress import Step
from .system.supervisor import Crash, call_in_child
from .targets import LOWERINGS, Target

# Without our repairs the stock passes never end on some ops. They get this many times as long as ours took.
_PATIENCE, _LEAST_SECONDS = 10, 10


def explain(module: ir.Module, options: Options, step: Step) -> Report:
    start = time.monotonic()
    original, (planning, lowering) = clone(module), pipeline.route(module, options)
    step("planning layouts")
    report = pipeline.run(module, options, planning)
    assert report
    step("lowering the optimised model")
    ours, layers = _outcome(module, options, lowering, schedules=_goes_to_a_cpu(options))
    report = (
        replace(report, layers_error=layers) if isinstance(layers, str) else replace(report, layers=layers)
    )
    step("lowering with the stock passes")
    stock, _ = _outcome(
        original, *pipeline.as_stock(options), _LEAST_SECONDS + _PATIENCE * (time.monotonic() - start)
    )
    return replace(report, lowered=Lowered(str(options.output_type), stock, ours))


def _goes_to_a_cpu(options: Options) -> bool:
    with suppress(ImportError):
        if options.output_type == LOWERINGS["linalg"] and compiler_path():
            from .cpu.machine import machine_for

            return machine_for(all_flags(options.target.iree_flags or ())) is not None
    return False


def _layers(lowered: ir.Module, target: Target) -> tuple[Layer, ...] | str:
    """Or else why the CPU back end fails, which leaves the rest of the report standing."""
    try:
        layers = to_iree(lowered, target).layers
    except CompileError as error:
        return str(error)
    return tuple(
        Layer(one.op, one.place.layer, one.place.source, one.nest or None, None if one.nest else one.reason)
        for one in layers
    )


def _outcome(
    module: ir.Module, options: Options, stages: pipeline.Slice, seconds: float = 0, schedules: bool = False
) -> tuple[Outcome, tuple[Layer, ...] | str | None]:
    """The module stays as it is. A lowering that crashes is one more that fails."""

    def lower() -> tuple[Outcome, tuple[Layer, ...] | str | None]:
        try:
            pipeline.run(lowered := in_torch_mlir(module), options, stages)
        except (CompileError, ValueError) as error:
            return Outcome({}, str(error)), None
        outcome = Outcome(
            count_copies(lowered), quantization=found if str(found := Quantization.of(lowered)) else None
        )
        return outcome, _layers(lowered, options.target) if schedules else None

    # The child would wait for threads that only the parent has.
    module.context.enable_multithreading(False)
    try:
        return call_in_child(lower, seconds)
    except Crash as crash:
        return Outcome({}, f"torch-mlir crashed ({crash})"), None
