"""The stages from imported IR to lowered IR, in order. Every way in runs a slice of them.

`importer` reads the model before them, and `compiler.py` finishes and verifies the result. Stages import
what they need as they run: torch-layout-opt starts without NumPy, and IREE's users without torch-mlir.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from . import faults
from ._extension import native
from .failures import CompileError, first_line
from .guards.onnx import guard_onnx_ops
from .guards.operands import guard_sizes, guard_values
from .guards.scalars import drop_guards
from .hosts import IREE, host_of
from .mlir.locations import place_of
from .mlir.modules import clone, replace_body
from .mlir.names import Names
from .mlir.passes import Step, native_steps
from .mlir.stages import has_onnx_ops, run_pipeline, stage
from .options import PYTORCH, Options
from .pass_names import DECOMPOSE_SHUFFLE, FOLD_PERMUTES, REPAIR
from .targets import Target

if TYPE_CHECKING:
    from torch_mlir import ir

    from .report import Report


@dataclass(frozen=True)
class Stage:
    name: str
    doing: str
    """What an error or a progress bar calls it. `{}` stands for the output type."""
    run: Callable[[ir.Module, Options], Report | None]
    passes: Callable[[Options], list[Step]] | str = ""
    """The stage as MLIR's passes; or the name under which `run` itself is a pass."""
    applies: Callable[[Options], object] = lambda options: True

    def steps(self, options: Options) -> list[Step]:
        if not self.applies(options):
            return []
        if callable(self.passes):
            return self.passes(options)

        def as_pass(module: ir.Module, this_pass: Any) -> None:
            try:
                self.run(module, options)
            except BaseException as error:  # None can unwind through MLIR.
                cause = error.cause if isinstance(error, CompileError) else first_line(error)
                module.operation.location.emit_error(cause)
                this_pass.signal_pass_failure()

        title = self.passes.removeprefix("torch-").title().replace("-", "")
        return [Step(self.passes, add=lambda manager: manager.add(as_pass, title, self.passes))]


def _repair(step: faults.Step, module: ir.Module, options: Options) -> None:
    if step == faults.Step.LOWERING and options.target.base != "linalg":
        drop_guards(module.operation)
    if options.lowering or step == faults.Step.TO_BACKEND:
        faults.repair(module.operation, step, options.lowering, _decompose_repair, options.whole_ops)


def _decompose_repair(module: ir.Module, output_type: str | None) -> None:
    run(module, Options.of(output_type), named("repair", "to-backend"))


def _guard_and_repair(module: ir.Module, options: Options) -> None:
    if options.target.base == "linalg" and options.output_type != PYTORCH:
        guard_onnx_ops(module.operation)
    _repair(faults.Step.TO_BACKEND, module, options)


def _repair_all(module: ir.Module, options: Options) -> None:
    for step in faults.Step:
        _repair(step, module, replace(options, backend_legal_ops=()))


def _record_signs(module: ir.Module, options: Options) -> None:
    from .mlir.signature import record_signs

    record_signs(module.operation)


def _guard(module: ir.Module, options: Options) -> None:
    if options.target.base == "linalg":
        guard_sizes(module.operation)
        guard_values(module.operation)


def decomposition(options: Options, prelus: bool, anchors: tuple[str, ...] = ()) -> list[Step]:
    """With `prelus` it also decomposes those, which the stock pattern gets wrong."""
    settings = native.Options("linalg", "auto", (), False, legal_ops=options.whole_ops)
    settings.disable = options.target.disabled_rewrites
    settings.rewrites_off = [] if prelus else ["decompose-prelu"]
    return native_steps(DECOMPOSE_SHUFFLE, settings, anchors)


def _fake_quantize(module: ir.Module, options: Options) -> None:
    from .quantized.reading import fake_quantize, quantized_functions

    for function in quantized_functions(module.operation) if host_of(module) is not IREE else ():
        # TOSA's integer ops are built for static sizes.
        if options.output_type == PYTORCH or "?" not in str(function.attributes["function_type"]):
            fake_quantize(function)


def _to_backend(module: ir.Module, options: Options) -> None:
    from .lowering import channels_last, stock

    if options.moves_channels_last:
        channels_last.mark_callers(module.operation)
    stock.to_backend(module, options.whole_ops, options.enable_ir_printing)


def _optimize(module: ir.Module, options: Options) -> Report:
    from .report import report_from_native

    names = Names.in_module(module)
    try:
        report = report_from_native(native.fold_permutes(module.operation, options.to_native(names)))
    except ValueError as error:
        if len(error.args) != 3:
            raise
        subject, location, rest = error.args
        raise ValueError(subject + place_of(location).clause + rest) from None
    return replace(report, argument_names=tuple(names.arguments), result_names=tuple(names.results))


def _limits_ops(options: Options) -> object:
    return options.target.ops or options.target.max_transpose_rank or options.target.unsupported_ops


def _fit_to_chip(module: ir.Module, options: Options) -> None:
    from .lowering import custom_ops

    # PyTorch's own implementation of a chip's op takes its tensors as they are written.
    if options.output_type != PYTORCH:
        custom_ops.give_orders(module.operation, options.target)
    # TOSA's lowering and a delegate both compose permutes with their own.
    is_final = options.output_type != "tosa" and not (
        options.output_type == PYTORCH and options.target.delegate_moves_permutes
    )
    _check_ops(module, options.target, limits_transposes=is_final)


def _check_ops(module: ir.Module, target: Target, limits_transposes: bool = True) -> None:
    from .lowering import activations, transpose_rank

    if target.max_transpose_rank and limits_transposes:
        transpose_rank.limit_transposes(module.operation, target.max_transpose_rank)
    if target.unsupported_ops:
        activations.check_supported(module.operation, target.unsupported_ops)


def _keep_custom_ops(module: ir.Module, options: Options) -> None:
    from .lowering.custom_ops import keep_as_custom

    keep_as_custom(module.operation, options.target)


def _lowering(options: Options) -> list[Step]:
    from .lowering import stock

    return stock.lowering(options)


def _lower(module: ir.Module, options: Options) -> None:
    from .lowering.culprits import naming_the_op_left

    with naming_the_op_left(module), stage(f"lowering to {options.output_type}", module.context):
        scatters = f"func.func(convert-torch-to-tmtensor{{{options.lowering_options}}})"
        to_scatters = partial(run_pipeline, module, f"lowering to {options.output_type}", scatters)
        faults.repair_scatters(module.operation, str(options.lowering), to_scatters)
        _run_passes(_lowering, module, options)


def _tidy(module: ir.Module, options: Options) -> None:
    from .lowering import activations, channels_last, integers, linalg, tosa, tosa_limits, tosa_resizes

    channels_last.move_channels_last(module.operation)
    faults.repair_lowered(module.operation, str(options.output_type))
    if tidy := {"tosa": tosa.tidy_tosa, "linalg": linalg.tidy_linalg}.get(options.target.base):
        tidy(module.operation)
    if options.target.base == "tosa":
        integers.compute_on_integers(
            module.operation, options.quantized_io, options.target.has_floats is not False
        )
        tosa_resizes.pad_leading_edges(module.operation)
    _check_ops(module, options.target)
    if options.target.base == "tosa":
        tosa_limits.keep_within_limits(module.operation)
    if options.target.fast_math and options.target.base == "linalg":
        linalg.allow_fast_math(module.operation)
    if options.target.max_rank is not None:
        activations.check_rank(module.operation, options.target.max_rank)


def _check_decomposed_rank(module: ir.Module, failure: CompileError) -> None:
    from .lowering.activations import check_rank
    from .lowering.tosa_limits import HIGHEST_RANK

    try:
        check_rank(module.operation, HIGHEST_RANK)
    except ValueError:
        raise CompileError(failure.stage, f"it has a rank above TOSA's {HIGHEST_RANK}") from None


def _narrow_float64(module: ir.Module, options: Options) -> None:
    from .lowering.tosa_float64 import narrow_or_refuse

    if options.target.base == "tosa":
        narrow_or_refuse(module.operation)


def _run_passes(passes: Callable[[Options], list[Step]], module: ir.Module, options: Options) -> None:
    manager = host_of(module).PassManager("builtin.module", module.context)
    for step in passes(options):
        step.add_to(manager)
    manager.run(module.operation)


def _decomposing(name: str, prelus: bool) -> Stage:
    passes = partial(decomposition, prelus=prelus)
    return Stage(name, "decomposing channel shuffles", partial(_run_passes, passes), passes)


_TO_BACKEND, _LOWERING = "lowering to backend torch IR", "lowering to {}"
STAGES = (
    Stage("fake-quantize", _TO_BACKEND, _fake_quantize, applies=lambda o: o.output_type in ("tosa", PYTORCH)),
    Stage("repair", _TO_BACKEND, _guard_and_repair, REPAIR),
    # Ours come first, or the stock patterns would take these ops.
    _decomposing("decompose", prelus=True),
    Stage("to-backend", _TO_BACKEND, _to_backend),
    # The plan has to see the ops that will be lowered.
    Stage("repair-for-output", _LOWERING, partial(_repair, faults.Step.LOWERING), REPAIR),
    # A slice that starts here may still have shuffles.
    _decomposing("decompose-shuffles", prelus=False),
    Stage("optimize", "folding permutes", _optimize, lambda o: native_steps(FOLD_PERMUTES, o.to_native())),
    Stage("fit-to-chip", "folding permutes", _fit_to_chip, "torch-fit-to-chip", _limits_ops),
    # The optimiser's own ops may meet a fault, and no op is legal for a stock lowering.
    Stage("repair-again", _LOWERING, _repair_all, REPAIR),
    # The plan is made without these checks, which would only pin the layouts of indices.
    Stage("guard", _LOWERING, _guard, "torch-guard-operands"),
    Stage("record-signs", _LOWERING, _record_signs, "torch-record-signs"),
    Stage(
        "keep-custom-ops",
        _LOWERING,
        _keep_custom_ops,
        "torch-keep-custom-ops",
        lambda o: o.target.base == "tosa",
    ),
    Stage("lower", _LOWERING, _lower, _lowering),
    Stage("tidy", _LOWERING, _tidy, "torch-tidy-lowered"),
    Stage("narrow-float64", _LOWERING, _narrow_float64, "torch-narrow-float64"),
)
Slice = tuple[Stage, ...]


def named(*names: str) -> Slice:
    by_name = {one.name: one for one in STAGES}
    return tuple(by_name[name] for name in names)


def between(first: str, last: str) -> Slice:
    start, end = map(STAGES.index, named(first, last))
    return STAGES[start : end + 1]


TO_BACKEND = between("fake-quantize", "repair-for-output")
OPTIMIZE = between("decompose-shuffles", "fit-to-chip")
LOWER = between("repair-again", "narrow-float64")


def route(module: ir.Module, options: Options) -> tuple[Slice, Slice]:
    """The stages that take an imported module to its output: those up to the optimiser, and the rest."""
    before: Slice = ()
    after: Slice = ()
    if options.output_type == PYTORCH or host_of(module) is IREE:
        # Both decompose for themselves, and keep whole some ops that torch-mlir would not.
        before = between("fake-quantize", "to-backend" if has_onnx_ops(module) else "fake-quantize")
        after = TO_BACKEND if options.lowers else ()
    elif options.output_type != "raw":
        before, after = ((), TO_BACKEND) if options.raw else (TO_BACKEND, ())
    return (*before, *OPTIMIZE), (*after, *LOWER * options.lowers)


def as_stock(options: Options) -> tuple[Options, Slice]:
    """What torch-mlir does without the plugin. TOSA's own passes are in its tidying, and count as stock."""
    names = [
        "to-backend",
        *["record-signs", "lower"] * options.lowers,
        *["tidy"] * (options.output_type == "tosa"),
    ]
    return Options.of(options.output_type), named(*names)


def run(module: ir.Module, options: Options, stages: Slice) -> Report | None:
    """Change `module` in place. Returns the optimiser's report, if that is among the stages."""
    if LOWER[0] not in stages:
        return _run_in_turn(module, options, stages)
    report, decomposed = (
        _run_in_turn(module, options, stages[: (start := stages.index(LOWER[0]))]),
        set[str](),
    )
    first: CompileError | None = None
    while True:
        saved = clone(module)
        try:
            _run_in_turn(module, options, stages[start:])
            if first and options.target.base == "tosa":
                _check_decomposed_rank(module, first)
            return report
        except CompileError as error:
            # Only a lowering can tell what it lacks. That op gets PyTorch's own decomposition.
            name = faults.decompose_culprit(saved.operation, error.cause, options.lowering, _decompose_repair)
            if first and name in decomposed:  # Its decomposition has led back to it.
                raise first from None
            if first and not name:
                raise CompileError(
                    first.stage, f"{first.cause}; once that is decomposed, {error.cause}"
                ) from None
            if not name:
                raise
            first, decomposed = first or error, decomposed | {name}
        replace_body(module, saved)


def _run_in_turn(module: ir.Module, options: Options, stages: Slice) -> Report | None:
    report = None
    for one in (one for one in stages if one.applies(options)):
        with stage(one.doing.format(options.lowering), module.context):
            report = one.run(module, options) or report
        if options.verbose:
            print(f"// after {one.name}\n{module}")
    return report


def run_bare(module: ir.Module, options: Options, stages: Slice) -> Report:
    """As `run`, for stages with the optimiser among them, but each raises its own errors."""
    (report,) = filter(None, [one.run(module, options) for one in stages if one.applies(options)])
    return report


def steps_of(stages: Slice, options: Options) -> list[Step]:
    """The same stages as passes, for a pass manager of the user's."""
    return [step for one in stages for step in one.steps(options)]
