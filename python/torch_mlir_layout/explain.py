"""Plans a model, and lowers it with and without the plugin only to count the copies that are left."""

import time
from dataclasses import replace

from torch_mlir import ir

from . import pipeline
from .failures import CompileError
from .importer.iree import in_torch_mlir
from .lowering.copies import count_copies
from .mlir.modules import clone
from .options import Options
from .report import Report
from .report.facts import Lowered, Outcome
from .system.progress import Step
from .system.supervisor import Crash, call_in_child

# Without our repairs the stock passes never end on some ops. They get this many times as long as ours took.
_PATIENCE, _LEAST_SECONDS = 10, 10


def explain(module: ir.Module, options: Options, step: Step) -> Report:
    start = time.monotonic()
    original, (planning, lowering) = clone(module), pipeline.route(module, options)
    step("planning layouts")
    report = pipeline.run(module, options, planning)
    assert report
    step("lowering the optimised model")
    ours = _outcome(module, options, lowering)
    step("lowering with the stock passes")
    stock = _outcome(
        original, *pipeline.as_stock(options), _LEAST_SECONDS + _PATIENCE * (time.monotonic() - start)
    )
    return replace(report, lowered=Lowered(str(options.output_type), stock, ours))


def _outcome(module: ir.Module, options: Options, stages: pipeline.Slice, seconds: float = 0) -> Outcome:
    """The module stays as it is. A lowering that crashes is one more that fails."""

    def lower() -> Outcome:
        try:
            pipeline.run(lowered := in_torch_mlir(module), options, stages)
        except (CompileError, ValueError) as error:
            return Outcome({}, str(error))
        return Outcome(count_copies(lowered))

    # The child would wait for threads that only the parent has.
    module.context.enable_multithreading(False)
    try:
        return call_in_child(lower, seconds)
    except Crash as crash:
        return Outcome({}, f"torch-mlir crashed ({crash})")
