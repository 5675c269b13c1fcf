"""`compile`, `build` and `export`: from a model to a module, a function or a program."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any, get_args, overload

import torch_mlir

from .compiler import Compiled, compile_model, compile_together, count_steps, for_output
from .importer import Model, read
from .options import IREE_INPUT, PYTORCH, OptimizerKeywords, Options, output_type_name
from .report.wording import layouts_in_words
from .runner import Engine, check_threads, choose_function
from .runner.function import CompiledFunction
from .system.progress import steps
from .targets import LOWERINGS, as_target
from .verification.trials import Checks

if TYPE_CHECKING:
    from torch.export import ExportedProgram

    from .importer import ExampleArgs, Source

# The pipeline takes these keywords, and the reader all others.
_OF_THE_PIPELINE = (*OptimizerKeywords.__annotations__, "fold_permutes", "backend_legal_ops", "quantized_io")
_OF_THE_STOCK_STAGES = ("allow_non_finites", "verbose", "enable_ir_printing")
_OF_A_WHOLE_FILE = (*_OF_THE_PIPELINE, *_OF_THE_STOCK_STAGES, "layout_target", "verify_tolerance")


def compile(
    model: Source,
    example_args: ExampleArgs = (),
    output_type: str | Enum = "torch",
    *,
    verify: bool | Engine = False,
    **keywords: Any,
) -> torch_mlir.ir.Module:
    """Read `model`, take out needless data movement, and lower it to `output_type`.

    Args:
        model: An `nn.Module`, an `ExportedProgram`, an `onnx.ModelProto`, a module of torch IR, or the path
            of an ONNX, .pt2 or MLIR file. It is not changed.
        example_args: A tensor or a sequence of arguments. Only an `nn.Module` needs them.
        output_type: "raw", "torch", "linalg-on-tensors", "tosa" or "stablehlo"; or "iree", which gives the
            module that iree-compile takes, in IREE's own bindings, with a loop nest for each layer.
        verify: Run the result, compare it with eager PyTorch or ONNX Runtime, and print the largest error to
            standard error. True uses IREE for linalg if it is installed, and otherwise torch-mlir's JIT.
            "jit", "iree" and "tosa" name an engine.
        verify_tolerance: The relative error that `verify` allows. The default goes by dtype.
        fold_permutes: Whether to run the layout optimiser. Channel shuffles are decomposed either way.
        quantized_io: For TOSA, take and return the int8 of a quantized model in place of its floats.
        layout_target: The back end to plan for. The default is the preset that goes with `output_type`.

    It also takes the `OptimizerKeywords`, and those of `importer.read`.

    Raises:
        ValueError: An option has an unknown value.
        CompileError: A stage failed; the message names it and the op.
        VerificationError: With `verify`, the results differ from the reference's.
    """
    output_type = output_type_name(output_type, IREE_INPUT)
    if verify not in (False, True, *get_args(Engine)):
        raise ValueError(f"unknown verify {verify!r}; expected True, False, jit, iree or tosa")
    options = _options(output_type, keywords, explains=False)
    if verify == "tosa" and options.target.base != "tosa":
        raise ValueError(f'verify="tosa" cannot run {output_type}')
    return _compile(model, example_args, options, verify, keywords).output


@overload
def build(
    model: Source, example_args: ExampleArgs = (), threads: int = 1, *, verify: bool = True, **keywords: Any
) -> CompiledFunction: ...
@overload
def build(
    model: Mapping[str, Any], *, threads: int = 1, verify: bool = True, **keywords: Any
) -> dict[str, CompiledFunction]: ...
def build(
    model: Any, example_args: ExampleArgs = (), threads: int = 1, *, verify: bool = True, **keywords: Any
) -> Any:
    """Compile `model` with IREE for this CPU, and return it as a function that runs on `threads` threads.

    The other arguments and the errors are those of `compile`. `verify` runs the very binary; if the
    reference cannot run, it says so.

    `model` may be a dict from names to models, or to tuples of a model, its example arguments and a dict of
    its keywords. It then returns a function for each name, all in one binary with one copy of the weights.
    """
    check_threads(threads)
    output_type = LOWERINGS[as_target(keywords.get("layout_target") or "linalg").base]
    options = _options(output_type, keywords, explains=False, vmfb=True)
    functions = _compile(model, example_args, options, _flag(verify), keywords, threads).functions
    for function in functions.values():
        function.reset()  # The verification has moved its state.
    return functions if isinstance(model, Mapping) else functions[choose_function(functions, None)]


def export(
    model: Source, example_args: ExampleArgs = (), *, verify: bool = False, **keywords: Any
) -> ExportedProgram:
    """Take needless data movement out of `model`, and return it as a program that needs only PyTorch.

    The arguments and the errors are those of `compile`. `verify` runs the program in eager PyTorch.
    """
    return _compile(
        model, example_args, _options(PYTORCH, keywords), _flag(verify), keywords
    ).exported.program


def install() -> None:
    """Define `torch_mlir.compile` as this package's `compile`, for this process."""
    torch_mlir.compile = compile


def _options(output_type: str, keywords: dict[str, Any], **fixed: Any) -> Options:
    """Takes the keywords of the pipeline out of `keywords`."""
    names = _OF_THE_PIPELINE + _OF_THE_STOCK_STAGES * (output_type != PYTORCH)
    given = {name: keywords.pop(name) for name in names if name in keywords}
    return Options.of(output_type, keywords.pop("layout_target", None), **given, **fixed)


def _flag(verify: bool) -> bool:
    if verify not in (False, True):
        raise ValueError(f"unknown verify {verify!r}; expected True or False")
    return verify


def _compile(
    source: Source,
    examples: ExampleArgs,
    options: Options,
    verify: bool | Engine,
    keywords: dict[str, Any],
    threads: int = 1,
) -> Compiled:
    tolerance = keywords.pop("verify_tolerance", None)
    engine = verify if isinstance(verify, str) else None
    checks = Checks(engine, tolerance, is_required=not options.vmfb) if verify else None
    is_shown = bool(checks) or options.vmfb
    if isinstance(source, Mapping) and options.vmfb:
        if len(examples):
            raise TypeError("each of several models takes its own example arguments, in a tuple with it")
        models = {name: _read_entry(entry, options, keywords) for name, entry in source.items()}
        with steps(count_steps(options, checks, len(models)), is_shown=is_shown) as step:
            compiled = compile_together(models, options, checks, step, threads)
    else:
        model = read(source, examples, output_type=str(options.lowering), **keywords)
        # The importer's module may have other functions.
        function = keywords.get("func_name", "main") if "fx_importer" in keywords else None
        with steps(count_steps(options, checks), is_shown=is_shown) as step:
            compiled = compile_model(model, for_output(model, options), checks, step, function, threads)
    if "auto" in (*options.input_layouts.values(), *options.output_layouts.values()):
        print(layouts_in_words(compiled.report), file=sys.stderr)
    if words := str(compiled.quantization):
        print(words, file=sys.stderr)
    if checks:
        print(compiled.verdict, file=sys.stderr)
    return compiled


def _read_entry(entry: Any, options: Options, shared: Mapping[str, Any]) -> Model:
    match entry if isinstance(entry, tuple) else (entry,):
        case (model, examples, dict(own)):
            if common := sorted(own.keys() & _OF_A_WHOLE_FILE):
                raise TypeError(f"{common[0]} holds for all models of a file, so give it to build itself")
            return read(model, examples, output_type=str(options.lowering), **{**shared, **own})
        case (_,) | (_, _) as given:
            return read(*given, output_type=str(options.lowering), **shared)
    raise TypeError("expected a model, or a tuple of a model, its example arguments and a dict of keywords")
