"""The steps of a check that touch MLIR. Each takes and returns plain data, to run in the sandbox."""

import gc
import itertools
import re
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from random import Random

import numpy as np
import onnx
from torch_mlir import ir
from torch_mlir.extras import onnx_importer

from e2e.compiled import lowered_with_float64, run_slice, with_shuffles_decomposed
from e2e.movement import Movement, measure
from torch_mlir_layout import CompileError, Report, compile, lowering, optimize, pipeline, runner
from torch_mlir_layout._extension import native
from torch_mlir_layout.compiler import compile_model
from torch_mlir_layout.failures import first_line
from torch_mlir_layout.fx_importer import to_numpy
from torch_mlir_layout.importer import read
from torch_mlir_layout.importer.pytorch.tensors import from_numpy
from torch_mlir_layout.mlir.modules import new_context
from torch_mlir_layout.mlir.names import Names
from torch_mlir_layout.mlir.stages import run_pipeline
from torch_mlir_layout.options import PYTORCH, Options
from torch_mlir_layout.targets import LOWERINGS

from .interpreter import Interpreter
from .lowered import Lowered
from .oddities import Oddness, spoiled

Runs = list[list[np.ndarray]]
"""The arguments, or the results, of each run of a program."""

_ONNX_TO_BACKEND = "torch-onnx-to-torch-backend-pipeline"
_NEEDS_A_TRACE_AND_A_GUARD = """<ir_version: 10, opset_import: ["": 21]>
    main (float[N] x, int64[1] i) => (float[1] y) { s = Sign(x) y = Gather(s, i) }"""
_PARSES_PER_CONTEXT = 500
_LONGEST_SCATTER_ON_THE_JIT = 2000
_parses = itertools.count()


@dataclass(frozen=True)
class Optimized:
    text: str
    before: Movement
    after: Movement
    report: Report
    settled: bool
    """Whether a second run changed nothing."""


@lru_cache(maxsize=1)
def _context(generation: int) -> ir.Context:
    """A context is slow to make but never frees a constant, so each serves for a while."""
    context = new_context()
    context.enable_multithreading(False)
    # Only a pass loads these dialects, and the module that is parsed next may be in them.
    passes = "func.func(convert-torch-to-stablehlo,convert-torch-to-tmtensor)"
    run_pipeline(ir.Module.parse("", context), "loading dialects", passes)
    return context


def _next_context() -> ir.Context:
    return _context(next(_parses) // _PARSES_PER_CONTEXT)


def _parse(text: str) -> ir.Module:
    return ir.Module.parse(text, _next_context())


def warm_up() -> None:
    """Load what the steps load on first use, which each new sandbox would otherwise load again."""
    import_module("onnx.reference")
    model = onnx.parser.parse_model(_NEEDS_A_TRACE_AND_A_GUARD)
    runner.load(compile(model, output_type=LOWERINGS["linalg"]))
    # Otherwise each full collection walks all of PyTorch's objects, and copies their pages in a child.
    gc.freeze()


def check_parses(text: str) -> None:
    """The dialect's verifiers refuse a few calls that eager PyTorch takes."""
    try:
        _parse(text)
    except ir.MLIRError as error:
        raise CompileError("parsing", first_line(error)) from None


def import_onnx(model: bytes, convert_only: bool, target: str = "linalg") -> str:
    """The model as `convert-torch-onnx-to-torch` leaves it, or as backend IR."""
    info = onnx_importer.ModelInfo(onnx.load_from_string(model))
    module = info.create_module(context=_next_context())
    onnx_importer.NodeImporter.define_function(info.main_graph, module.operation).import_all()
    if not convert_only:
        return str(lowering.to_backend(module, output_type=LOWERINGS[target]))
    run_slice(module, pipeline.named("repair"), LOWERINGS[target])
    run_pipeline(module, "converting ONNX", "func.func(convert-torch-onnx-to-torch)")
    return str(module)


def to_backend(text: str, target: str = "linalg") -> str:
    return str(lowering.to_backend(_parse(text), output_type=LOWERINGS[target]))


def decompose(text: str) -> str:
    """The stock decomposition. Ours takes only the shuffles, whose stock ops contradict their types."""
    module = with_shuffles_decomposed(_parse(text))
    run_pipeline(module, "decomposing", "func.func(torch-decompose-complex-ops)")
    return str(module)


@dataclass(frozen=True, kw_only=True)
class _AtAnySize(Options):
    """The rewrites for large tensors fire on small ones too, as do those for the layers of linalg."""

    seed: str = ""

    def to_native(self, names: Names | None = None) -> native.Options:
        options = super().to_native(names)
        options.min_matmul_multiplications = options.min_pinned_norm_bytes = 0
        options.min_channels_last_work = 0
        if self.target.base == "linalg" and not self.target.absorb:
            random = Random(self.seed)
            options.moves_channels_last = random.random() < 0.8
            options.matmul_gain = random.choice([0, 0, 2, 1000])
        return options


def optimize_twice(text: str, target: str, absorb: str, any_size: bool = False) -> Optimized:
    # The names of resources depend on what the context has seen before.
    seed = str(re.findall(r"torch\.aten\.\w+|\[[\d,?]*\]", text))
    options = (
        _AtAnySize.of("torch", target, absorb=absorb, seed=seed)
        if any_size
        else Options.of("torch", target, absorb=absorb)
    )
    module = _parse(text)

    def run() -> Report:
        return pipeline.run_bare(module, options, pipeline.OPTIMIZE)

    before = measure(module)
    report = run()
    module.operation.verify()
    once, after = str(module), measure(module)
    run()
    return Optimized(once, before, after, report, str(module) == once)


def spoil(text: str, oddness: Oddness, seed: int) -> str:
    return str(spoiled(_parse(text), oddness, seed))


def optimize_or_refuse(text: str, target: str, absorb: str) -> str:
    """On odd IR the result must verify, and a refusal must say where, and change nothing."""
    module = _parse(text)
    before = str(module)
    try:
        report = optimize(module, target=target, absorb=absorb)
    except ir.MLIRError as error:
        assert error.error_diagnostics, "a refusal names no place"
        assert str(module) == before, "a refusal changed the module"
        return before
    module.operation.verify()
    report.to_json()
    return str(module)


def interpret(text: str, inputs: Runs, function: str = "main") -> Runs:
    interpreter = Interpreter(_parse(text))
    return [list(map(to_numpy, interpreter.call(function, list(map(from_numpy, run))))) for run in inputs]


def round_trip(text: str, inputs: Runs, target: str, absorb: str) -> Runs:
    """Optimise for PyTorch, and run the program that comes back."""
    function = compile_model(
        read(_parse(text)), Options.of(PYTORCH, target, absorb=absorb)
    ).exported.as_function()
    try:
        return [list(function(*run)) for run in inputs]
    except Exception as error:
        # A slice of a dynamic dim is traced for the sizes at which it is not clamped, and refuses the others.
        if "Guard failed" in str(error):
            raise CompileError("calling the exported program", first_line(error)) from None
        raise


def lower(text: str, target: str, form: str) -> Lowered:
    """Run the stock passes that come after ours."""
    module = _parse(text)
    if form == "raw" and "torch.onnx_meta" in text:
        run_pipeline(module, "converting ONNX", _ONNX_TO_BACKEND)
    elif form == "raw":
        lowering.to_backend(module, output_type=LOWERINGS[target])
    return Lowered.of(lowered_with_float64(module, LOWERINGS[target]), target)


def compile_and_run(text: str, inputs: Runs) -> Runs:
    # The JIT copies the whole tensor for each entry that a scatter of TOSA writes.
    is_slow = "tosa.scatter" in text and any(x.size > _LONGEST_SCATTER_ON_THE_JIT for x in inputs[0])
    function = runner.load(_parse(text), engine="tosa" if is_slow else "jit")
    return [list(function(*run)) for run in inputs]


def run_on_iree(model: str | bytes, inputs: Runs, absorb: str, flags: str) -> Runs:
    """Takes raw torch IR or an ONNX file the way that a user's model goes."""
    source = _parse(model) if isinstance(model, str) else onnx.load_from_string(model)
    module = compile(source, output_type=LOWERINGS["linalg"], absorb=absorb)
    function = runner.load(module, engine="iree", iree_flags=["--iree-opt-level=O3"] * (flags == "O3"))
    return [list(function(*run)) for run in inputs]
