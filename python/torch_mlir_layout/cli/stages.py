"""Takes a model through reading, the passes and lowering, as a command line asks."""

from argparse import Namespace
from contextlib import suppress

from torch_mlir import ir

from .. import lowering, passes
from ..failures import CompileError
from ..hosts import IREE, host_of
from ..importer.files import read_model
from ..importer.iree import in_torch_mlir
from ..importer.model import ModelFile
from ..importer.sizes import Sizes
from ..mlir.modules import clone, public_functions
from ..mlir.stages import stage
from ..options import native_options
from ..report import Report
from ..runner import Engine
from ..runner.function import CompiledFunction
from ..runner.iree_compiler import FLAG_SETS, compile_module
from ..runner.vmfb import to_vmfb
from ..system.files import check_output_spares
from ..verification.trials import load_checked


def read(arguments: Namespace, *, fix_sizes: bool) -> ModelFile:
    check_output_spares(
        arguments.output, [arguments.file, arguments.target_file, *dict(arguments.input).values()]
    )
    sizes = Sizes(dict(arguments.shape), arguments.dynamic_size) if fix_sizes else Sizes()
    model = read_model(arguments.file, arguments.lowering, sizes)
    check_output_spares(arguments.output, model.data_files)
    # IREE decomposes for itself, and keeps whole some ops that torch-mlir would not.
    arguments.raw |= host_of(model.module) is IREE
    return model


def optimize(module: ir.Module, arguments: Namespace) -> Report:
    if not arguments.raw:
        lowering.to_backend(module, output_type=arguments.lowering)
    with stage("folding permutes", module.context):
        options = native_options(
            arguments.target,
            arguments.absorb,
            arguments.pointwise_ops,
            arguments.channels_last_io,
            dict(arguments.input_layout),
            dict(arguments.output_layout),
            arguments.int32_inputs,
            fast_math=arguments.fast_math,
            lowered_to=None if host_of(module) is IREE else arguments.output_type,
        )
        return passes.run_passes(module, arguments.target, options, ())


def in_backend_form(module: ir.Module, arguments: Namespace) -> ir.Module:
    """Of a module that has been optimised."""
    is_left_raw = arguments.raw and arguments.output_type != "raw"
    return lowering.to_backend(module, output_type=arguments.lowering) if is_left_raw else module


def lower(module: ir.Module, arguments: Namespace) -> ir.Module:
    in_backend_form(module, arguments)
    advice = size_advice(module)
    try:
        return lowering.lower(module, arguments.output_type, max_rank=arguments.target.max_rank)
    except CompileError as error:
        raise CompileError(error.stage, error.cause + advice) from None


def lowered_as_read(module: ir.Module, arguments: Namespace) -> dict[str, CompiledFunction]:
    original = lowering.to_backend(clone(in_torch_mlir(module, arguments.seed)))
    # Where it can, it takes the target's lowering too, so that the rounding of that cancels.
    if arguments.engine != "tosa":
        with suppress(CompileError):
            original = lowering.lower(clone(original), arguments.output_type)
    return load_checked(original, host_engine(arguments))


def size_advice(module: ir.Module) -> str:
    dynamic = any(
        "?" in str(kind) for function in public_functions(module).values() for kind in function.type.inputs
    )
    return "; the model has dynamic sizes, which --shape or --dynamic-size can fix" if dynamic else ""


def host_engine(arguments: Namespace) -> Engine:
    """What runs the model as it was read. Arm's tools refuse much of what the stock lowering gives."""
    return "jit" if arguments.engine == "tosa" else arguments.engine


def binary_of(module: ir.Module, declared: ir.Module, arguments: Namespace) -> bytes:
    """A .vmfb file. `declared` is `module` as it was before lowering."""
    flags = FLAG_SETS["default"] if arguments.target.iree_flags is None else arguments.target.iree_flags
    return compile_module(module, flags) if host_of(module) is IREE else to_vmfb(module, declared, flags)
