"""Checks one program, and tells the plugin's faults from those of the stock pipeline."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar, get_args

import torch

from torch_mlir_layout import CompileError
from torch_mlir_layout.exporter.interpreter import InterpreterError

from . import eager, steps
from .emit import emit
from .emit_onnx import emit_onnx
from .lowered import Lowered, buys_speed_with_copies, misprediction
from .oddities import Oddness
from .oracle import Oracle
from .program import Program
from .sandbox import DEADLINE, Crash, OutOfTime, Sandbox

TARGETS = ("linalg", "tosa", "stablehlo")
ABSORB_LEVELS = ("none", "auto", "all")
FORMS = ("raw", "backend")
ODDNESSES = get_args(Oddness)
# A step hangs only if it also misses a deadline that is so many times as long.
_PATIENCE = 3

Code = TypeVar("Code", str, Lowered)
Blame = Literal["plugin", "wrong", "crash", "stock", "unsupported"]
FAILURES = ("plugin", "wrong", "crash")
"""A user would meet these, so they fail a run."""


@dataclass(frozen=True)
class Settings:
    form: str = "raw"
    target: str = "linalg"
    absorb: str = "all"
    compiled: bool = False
    """Whether to lower the program with and without the passes, compare the two, and run ours on the JIT."""
    oddness: Oddness | None = None
    """How to spoil the program before it is optimised. It is then never compiled."""
    seed: int = 0
    any_size: bool = False
    """Whether the rewrites that are meant for large tensors take small ones too."""
    exported: bool = False
    """Whether to give it back to PyTorch too, and run that."""
    iree_flags: str | None = None
    """The name of a set of flags. With it, the only check is that the program is right on IREE."""


@dataclass(frozen=True)
class Fault:
    blame: Blame
    """If the unoptimised program fails too: for wrong values once compiled "wrong"; for a clean refusal
    "unsupported"; for what only the interpreter gets wrong "stock"; and otherwise "crash", which may be a
    hang, a failed call or an error that is no refusal."""
    step: str
    detail: str

    @property
    def kind(self) -> tuple[str, str, str]:
        """What must stay the same while a program shrinks."""
        return self.blame, self.step, re.sub(r"[^a-zA-Z]+", " ", self.detail)[:40]

    def __str__(self) -> str:
        return f"{self.step}: {self.detail}"


@dataclass
class Verdict:
    fault: Fault | None = None
    optimized: steps.Optimized | None = None
    lowered: Lowered | None = None
    source: str = ""
    """The IR that the optimiser was given."""
    rewritten: bool = False
    interpreted: bool = False
    compiled: bool = False
    rescued: bool = False
    """Whether it lowers only with the passes."""
    exported: bool = False
    on_iree: bool = False


class _StepFailed(Exception):
    def __init__(self, detail: str, refused: bool = False) -> None:
        super().__init__(detail)
        self.detail, self.refused = detail, refused


class Checker:
    def __init__(self, deadline: float = DEADLINE) -> None:
        # The first call of a prim imports for seconds, which each child after a crash would do again.
        eager.execute("prims.collapse", [torch.ones(1), 0, 0])
        self._sandbox, self._deadline = Sandbox(deadline), deadline

    def __enter__(self) -> "Checker":
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.close()

    def check(self, program: Program, settings: Settings) -> Verdict:
        verdict = Verdict()
        verdict.fault = self._first_fault(program, settings, verdict)
        return verdict

    def check_both_orders(self, program: Program) -> Fault | None:
        """Before or after the stock decomposition, our passes must keep the values that it gives alone.

        Where those are wrong, which is a stock fault, our passes may put them right.
        """
        oracle = Oracle(program)

        def optimized(text: str) -> str:
            return self.step(steps.optimize_twice, text, "linalg", "all").text

        try:
            source = self._import(program, "raw", "linalg")
            decomposed = self.step(steps.decompose, source)
            alone = self.step(steps.interpret, decomposed, oracle.inputs)
        except _StepFailed as failure:
            return _stock_fault("decomposing", failure)
        orders = {
            "ours first": lambda: self.step(steps.decompose, optimized(source)),
            "ours last": lambda: optimized(decomposed),
        }
        for order, passes in orders.items():
            try:
                results = self.step(steps.interpret, passes(), oracle.inputs)
                detail = oracle.disagreement(results) and oracle.disagreement(results, alone)
            except _StepFailed as failure:
                detail = failure.detail
            if detail:
                return Fault("plugin", order, detail)
        misread = oracle.disagreement(alone)
        return Fault("stock", "misreading", misread) if misread else None

    def _import(self, program: Program, form: str, target: str) -> str:
        if program.is_onnx:
            return self.step(steps.import_onnx, emit_onnx(program), form == "raw", target)
        source = emit(program)
        self.step(steps.check_parses, source)
        return self.step(steps.to_backend, source, target) if form == "backend" else source

    def _first_fault(self, program: Program, settings: Settings, verdict: Verdict) -> Fault | None:
        oracle = Oracle(program)
        # Decomposed or compiled, a random op draws other numbers than in eager PyTorch.
        if any(node.is_random for node in program.nodes):
            settings = replace(settings, form="raw", compiled=False, exported=False)
        if settings.compiled and settings.iree_flags and not settings.oddness:
            return self._fault_on_iree(program, oracle, settings, verdict)
        try:
            verdict.source = self._import(program, settings.form, settings.target)
            if settings.oddness:
                verdict.source = self.step(steps.spoil, verdict.source, settings.oddness, settings.seed)
        except _StepFailed as failure:
            return _stock_fault("importing", failure)
        if settings.oddness:
            return self._fault_on_odd_ir(oracle, settings, verdict)
        return self._fault_on_sound_ir(oracle, settings, verdict)

    def _fault_on_iree(
        self, program: Program, oracle: Oracle, settings: Settings, verdict: Verdict
    ) -> Fault | None:
        model = emit_onnx(program) if program.is_onnx else emit(program)
        try:
            verdict.source = self._import(program, "raw", "linalg")
        except _StepFailed as failure:
            return _stock_fault("importing", failure)
        try:
            options = settings.absorb, settings.iree_flags
            _compare(oracle, self.step(steps.run_on_iree, model, oracle.inputs, *options))
        except _StepFailed as failure:
            return _stock_fault("running on IREE", failure)
        verdict.compiled = verdict.on_iree = True
        return None

    def _fault_on_odd_ir(self, oracle: Oracle, settings: Settings, verdict: Verdict) -> Fault | None:
        try:
            text = self.step(steps.optimize_or_refuse, verdict.source, settings.target, settings.absorb)
        except _StepFailed as failure:
            return Fault("plugin", "optimising", failure.detail)
        verdict.rewritten = text != verdict.source
        return self._interpret(oracle, verdict, text) if settings.oddness == "vague" else None

    def _fault_on_sound_ir(self, oracle: Oracle, settings: Settings, verdict: Verdict) -> Fault | None:
        options = settings.target, settings.absorb, settings.any_size
        try:
            optimized = self.step(steps.optimize_twice, verdict.source, *options)
        except _StepFailed as failure:
            return Fault("plugin", "optimising", failure.detail)
        verdict.optimized, verdict.rewritten = optimized, optimized.after != optimized.before

        fault = self._interpret(oracle, verdict, optimized.text)
        if fault and fault.blame == "plugin":
            return fault
        if broken := _broken_promise(optimized, settings, oracle.is_static):
            return Fault("plugin", "optimising", broken)
        if settings.exported and not fault and (wrong := self._round_trip(oracle, settings, verdict)):
            return wrong
        # What the interpreter cannot run, or reads otherwise than the lowering does, may still compile.
        return self._compile(oracle, settings, verdict) if settings.compiled else fault

    def _round_trip(self, oracle: Oracle, settings: Settings, verdict: Verdict) -> Fault | None:
        """`torch.export` refuses some programs, such as those whose sizes depend on their values."""
        options = settings.target, settings.absorb
        try:
            _compare(oracle, self.step(steps.round_trip, verdict.source, oracle.inputs, *options))
        except _StepFailed as failure:
            return None if failure.refused else Fault("plugin", "exporting", failure.detail)
        verdict.exported = True
        return None

    def _compile(self, oracle: Oracle, settings: Settings, verdict: Verdict) -> Fault | None:
        def lower(text: str) -> Lowered:
            return self.step(steps.lower, text, settings.target, settings.form)

        def run(lowered: Lowered) -> None:
            _compare(oracle, self.step(steps.compile_and_run, lowered.text, oracle.inputs))

        lowering, running = f"lowering to {settings.target}", f"running through {settings.target}"
        try:
            stock = lower(verdict.source)
        except _StepFailed:
            return self._rescue(lower, run, verdict, lowering)
        try:
            ours = stock if verdict.optimized.text == verdict.source else lower(verdict.optimized.text)
        except _StepFailed as failure:
            return Fault("plugin", lowering, failure.detail)
        verdict.lowered = ours
        # In raw IR an op such as einsum hides permutes, which a plan may separate from their inverses.
        exact = oracle.is_static and settings.form == "backend"
        if worse := ours.worse_than(stock, in_bytes=exact):
            return Fault("plugin", lowering, worse)
        fault = _differential(running, run, stock, ours)
        verdict.compiled = fault is None
        if not fault and exact and settings.target == "tosa":
            wrong = misprediction(verdict.optimized.report, ours.movement, verdict.optimized.text)
            return Fault("plugin", "predicting", wrong) if wrong else None
        return fault

    def _rescue(
        self, lower: Callable[[str], Lowered], run: Callable[[Lowered], None], verdict: Verdict, lowering: str
    ) -> Fault | None:
        """Where only our output lowers, a wrong value counts against the plugin."""
        try:
            verdict.lowered = lower(verdict.optimized.text)
        except _StepFailed as failure:
            return _stock_fault(lowering, failure)
        verdict.rescued = True
        try:
            run(verdict.lowered)
        except _StepFailed as failure:
            return Fault(
                "unsupported" if failure.refused else "plugin", "running a rescued program", failure.detail
            )
        verdict.compiled = True
        return None

    def _interpret(self, oracle: Oracle, verdict: Verdict, optimized: str) -> Fault | None:
        def interpret(text: str) -> None:
            _compare(oracle, self.step(steps.interpret, text, oracle.inputs))

        fault = _differential("interpreting", interpret, verdict.source, optimized)
        verdict.interpreted = fault is None
        return fault

    def step(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call one of `steps` where it can crash or hang. One that is only slow gets a second try."""
        try:
            with suppress(OutOfTime):
                return self._sandbox.call(_reporting_errors, function, *arguments)
            with closing(Sandbox(_PATIENCE * self._deadline)) as patient:
                return patient.call(_reporting_errors, function, *arguments)
        except Crash as crash:
            raise _StepFailed(str(crash)) from None


def _reporting_errors(function: Callable[..., Any], *arguments: Any) -> Any:
    """MLIR's own exceptions cannot be pickled, so only their text leaves the sandbox."""
    try:
        return function(*arguments)
    except Exception as error:
        refused = isinstance(error, CompileError | InterpreterError)
        raise _StepFailed(" ".join(str(error).split())[:300], refused) from None


def _compare(oracle: Oracle, results: steps.Runs) -> None:
    if disagreement := oracle.disagreement(results):
        raise _StepFailed(disagreement)


def _differential(
    step: str, attempt: Callable[[Code], object], source: Code, optimized: Code
) -> Fault | None:
    try:
        attempt(optimized)
    except _StepFailed as failure:
        try:
            attempt(source)
        except _StepFailed:
            return _stock_fault(step, failure)
        return Fault("plugin", step, failure.detail)
    return None


def _stock_fault(step: str, failure: _StepFailed) -> Fault:
    if failure.refused or step in ("interpreting", "decomposing"):
        return Fault("unsupported" if failure.refused else "stock", step, failure.detail)
    return Fault("wrong" if failure.detail.startswith("result") else "crash", step, failure.detail)


def _broken_promise(optimized: steps.Optimized, settings: Settings, static: bool) -> str | None:
    if not optimized.settled:
        return "a second run changed the module"
    reported = optimized.report.bytes_before, optimized.report.bytes_after
    # For TOSA, and for layers with their channels last, the report also counts the lowering's permutes.
    lowering_permutes = settings.target == "tosa" or "channels-last-layers" in optimized.report.rewrites
    counts_permutes = static and not lowering_permutes
    if counts_permutes and reported[1] != optimized.after.bytes:
        return f"the report counts {reported[1]} bytes left, not {optimized.after.bytes}"
    # Which dynamic plan is cheaper depends on the sizes assumed, so there the report's own figures count.
    before, after = (optimized.before.bytes, optimized.after.bytes) if counts_permutes else reported
    # A gather may have become the permute that it was.
    raised = optimized.report.copies_before["gather"].bytes - optimized.report.copies_after["gather"].bytes
    # The lowering to StableHLO cannot transpose quantized integers, so their permutes move to the floats.
    if settings.target == "stablehlo" and "quantize" in optimized.text:
        return None
    if after > before + max(raised, 0) and not buys_speed_with_copies(optimized.report):
        return f"bytes moved rose from {before} to {after}"
    return None
