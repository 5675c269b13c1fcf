"""Takes a model that has been read through the pipeline, finishes it for one output, and verifies it."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np
from torch_mlir import ir

from . import pipeline
from .cpu import Scheduled
from .cpu.compiler import compile_module, compiler_path
from .failures import CompileError, VerificationError
from .hosts import IREE, host_of
from .importer import Model
from .importer.iree import check_weights_are_inside, in_torch_mlir
from .importer.model import Original
from .mlir.linking import linked, rename_function
from .mlir.modules import find_ops, name_of, public_functions
from .options import PYTORCH, Options
from .quantized.facts import Quantization
from .report import Report
from .runner import choose_function
from .runner.compiling import for_iree
from .runner.function import CompiledFunction
from .runner.tosa import to_flatbuffer
from .runner.vmfb import functions_in
from .system.progress import Step
from .targets import LOWERINGS
from .verification.boundary import Boundary
from .verification.checking import check
from .verification.comparison import Difference
from .verification.custom_ops import has_custom_ops, load_with_pytorchs_kernels
from .verification.samples import Wishes
from .verification.trials import Checks, NoReference, Trials, load_checked, run_reference

if TYPE_CHECKING:
    from .exporter import Exported

_ATTENTION = "aten.scaled_dot_product_attention"


@dataclass
class Compiled:
    """A model after the pipeline. Each finished form is made when it is first asked for."""

    model: Model
    options: Options
    report: Report
    function: str | None = None
    """The one that goes back to PyTorch, if there are several."""
    threads: int = 1
    """Those that its binary runs on."""
    differences: Mapping[str, Difference] | None = None
    """The largest error of each function that was verified."""
    remarks: list[str] = field(default_factory=list)
    """What a verification has left out, and why."""

    @property
    def module(self) -> ir.Module:
        return self.model.module

    @property
    def verdict(self) -> str:
        if not self.differences:
            return "; ".join(self.remarks) or "nothing was run, and --verify checks the values"
        largest = reduce(operator.or_, self.differences.values())
        return "; ".join([f"results match {self.model.reference.name}, {largest}", *self.remarks])

    def schedule(self, is_timed: bool = False) -> Scheduled:
        return for_iree(self.module, self.options.target, is_timed)

    @cached_property
    def output(self) -> ir.Module:
        """The module of the output type that was asked for."""
        return self.schedule().module if self.options.schedules else self.module

    @cached_property
    def binary(self) -> bytes:
        """The content of a .vmfb file."""
        return compile_module(self.output, ())

    @property
    def flatbuffer(self) -> bytes:
        """The content of a .tosa file."""
        return to_flatbuffer(self.module, choose_function(public_functions(self.module), self.function))

    @cached_property
    def functions(self) -> dict[str, CompiledFunction]:
        """Those of the binary."""
        return functions_in(self.binary, self.threads)

    @cached_property
    def exported(self) -> Exported:
        from .exporter import give_back  # It imports PyTorch, which takes seconds.

        target, origin = self.options.target, self.model.origin
        return give_back(self.module, self.report, target, self.boundary, origin, self.function)

    def load(self, checks: Checks) -> dict[str, CompiledFunction]:
        """The very file or program, if there is one and it can run here."""
        options, is_irees = self.options, host_of(self.module) is IREE
        if options.output_type == PYTORCH:
            return {
                choose_function(public_functions(self.module), self.function): self.exported.as_function()
            }
        if options.schedules:
            try:
                check_weights_are_inside(self.module)
                if self.functions:
                    return self.functions
            except ValueError as error:
                self.remarks.append(f"the same IR was run for this processor in its place, since {error}")
        module = in_torch_mlir(self.module, checks.wishes.seed)
        if is_irees:
            pipeline.run(module, options, pipeline.route(self.module, options)[1])
        if has_custom_ops(module):
            return load_with_pytorchs_kernels(module, checks.engine or "jit", options.target)
        if checks.engine == "iree":
            return self._load_here(module)
        if checks.engine is None and (options.schedules or options.output_type == LOWERINGS["linalg"]):
            try:
                return self._load_here(module)
            except (CompileError, ValueError) as error:
                self.remarks.append(f"it ran on the JIT, since {error}")
            except ImportError:
                pass
        return load_checked(module, checks.engine or "jit")

    def _load_here(self, module: ir.Module) -> dict[str, CompiledFunction]:
        """The target's flags may name another processor."""
        target = replace(self.options.target, iree_flags=None)
        return functions_in(compile_module(for_iree(module, target).module, ()))

    @property
    def boundary(self) -> Boundary:
        layouts = self.report.input_layouts, self.report.output_layouts
        return Boundary(self.options.channels_last_io, *layouts, self.quantization)

    @property
    def quantization(self) -> Quantization:
        is_known = self.function in public_functions(self.module)
        return Quantization.of(self.module, self.function if is_known else None)


def for_output(model: Model, options: Options) -> Options:
    """A module of IREE's may hold what only IREE can lower, so it is written as torch IR."""
    if host_of(model.module) is not IREE or not options.lowers:
        return options
    if not options.schedules:
        raise ValueError(
            f"only IREE reads this model, so it cannot be lowered to {options.output_type}; "
            "use the output type iree or torch, which iree-compile takes"
        )
    return replace(options, output_type="torch")


def count_steps(options: Options, checks: Checks | None, models: int = 1) -> int:
    """How often `compile_model` or `compile_together` calls its `step`."""
    return (2 + bool(checks)) * models + options.vmfb + bool(checks)


def compile_model(
    model: Model,
    options: Options,
    checks: Checks | None = None,
    step: Step = lambda name: None,
    function: str | None = None,
    threads: int = 1,
) -> Compiled:
    """Change the model's module in place. With `checks`, raise `VerificationError` unless it is right."""
    compiled, trials = _through_the_pipeline(model, options, checks, step, function, threads)
    return _finished(compiled, [(compiled.model, trials)], checks, step)


def compile_together(
    models: Mapping[str, Model], options: Options, checks: Checks | None, step: Step, threads: int = 1
) -> Compiled:
    """Like `compile_model`, to one module with a function of each name. They share their equal weights."""
    parts = []
    for name, model in models.items():
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)):
            raise ValueError(f"a function's name is a letter and then letters, digits or _, not {name!r}")
        if host_of(model.module) is IREE:
            raise ValueError(f"only IREE reads {name}, so it cannot share a file with another model")
        old = choose_function(public_functions(model.module), None)
        for module in (
            model.module,
            *([model.reference.module] if isinstance(model.reference, Original) else []),
        ):
            rename_function(module, old, name)
        parts.append(_through_the_pipeline(model, options, checks, step, None, threads))
    if not parts:
        raise ValueError("there is no model to compile")
    first, module = parts[0][0], linked([compiled.module for compiled, _ in parts])
    remarks = list(dict.fromkeys(remark for compiled, _ in parts for remark in compiled.remarks))
    whole = replace(first, model=replace(first.model, module=module), remarks=remarks)
    return _finished(whole, [(compiled.model, trials) for compiled, trials in parts], checks, step)


def _through_the_pipeline(
    model: Model, options: Options, checks: Checks | None, step: Step, function: str | None, threads: int
) -> tuple[Compiled, Trials]:
    if options.schedules:
        compiler_path()  # It says how to install IREE, before the slow part.
    goes_back = options.output_type == PYTORCH
    if goes_back:
        check_weights_are_inside(model.module)
        model = replace(model, module=in_torch_mlir(model.module))
        function = choose_function(public_functions(model.module), function)
    trials: Trials = {}
    remarks = []
    if checks:
        # This comes first, so that arguments which cannot be used are refused before the slow part.
        step(f"running {model.reference.name}")
        try:
            trials = run_reference(model, checks, function, options)
        except NoReference as error:
            if checks.is_required:
                raise
            remarks.append(f"nothing was run, since {error}")
    if any(calls.dataflow.random for calls in trials.values()):
        remarks.append("what depends on random numbers, as on a dropout in training mode, was not compared")
    planning, lowering = pipeline.route(model.module, options)
    step("planning layouts")
    if options.schedules and host_of(model.module) is IREE:
        _decompose_attention(model.module, options)
    report = pipeline.run(model.module, options, planning)
    assert report
    compiled = Compiled(model, options, report, function, threads, remarks=remarks)
    step("tracing" if goes_back else f"lowering to {options.output_type}")
    if goes_back:
        _ = compiled.exported
    elif host_of(model.module) is not IREE:  # IREE lowers its own modules.
        pipeline.run(model.module, options, lowering)
    return compiled, trials


def _finished(
    compiled: Compiled, calls: Sequence[tuple[Model, Trials]], checks: Checks | None, step: Step
) -> Compiled:
    if compiled.options.vmfb:
        step("compiling with IREE")
        _ = compiled.binary
    if not (checks and any(trials for _, trials in calls)):
        return compiled
    step("running the optimised model")
    functions, differences = None, dict[str, Difference]()
    for model, trials in calls:
        try:
            functions = functions or compiled.load(checks)
            differences |= check(functions, trials, model, compiled.boundary, checks.tolerance)
        except NoReference as error:
            compiled.remarks.append(f"nothing was run, since {error}")
        except VerificationError as error:
            if layer := _first_wrong_layer(model, compiled.options, checks, error.arguments):
                error.args = (f"{error}; the first op that differs is {layer}",)
            raise
    compiled.differences = differences
    return compiled


def _decompose_attention(module: ir.Module, options: Options) -> None:
    """IREE would lower it to an op of its own, which gets no nest. Its other ops stay as they are."""
    names = {name_of(op) for op in find_ops(module.operation, "torch.aten.")}
    if _ATTENTION in names:
        target = options.target.merged(legal_ops=sorted(names - {_ATTENTION}))
        pipeline.run(module, replace(options, target=target), pipeline.named("repair-for-output"))


def _first_wrong_layer(
    model: Model, options: Options, checks: Checks, arguments: Sequence[np.ndarray]
) -> str:
    """Compile the model again with every layer as a result. That may hide the fault, or fail."""
    if not (model.layers and arguments):
        return ""
    try:
        every = replace(model.layers(arguments), layers=None)
        compile_model(every, replace(options, output_layouts={}), replace(checks, wishes=Wishes()))
    except VerificationError as error:
        return "" if error.result is None else next(iter(every.result_names[error.result :]), "")
    except Exception:  # The mismatch is what has to be reported.
        pass
    return ""
