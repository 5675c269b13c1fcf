"""What each subcommand of `torch-layout` does. Each writes to `output`, and returns the exit status."""

import operator
import shutil
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import IO

from torch_mlir import ir

from .. import lowering, opt
from ..failures import CompileError, plain
from ..hosts import IREE, host_of
from ..lowering.activations import float64_in_tosa
from ..lowering.copies import count_copies
from ..mlir.modules import clone, public_functions
from ..mlir.stages import stage
from ..mlir.state import state_names
from ..passes import optimize
from ..report import Report
from ..report.facts import Lowered, Outcome
from ..report.table import to_table
from ..report.wording import copies_in_words, layouts_in_words
from ..runner import Engine
from ..runner.function import CompiledFunction
from ..system.files import check_output_spares
from ..system.progress import steps
from ..verification.trials import load_checked
from .checking import check, run_reference
from .iree_files import in_torch_mlir
from .lowered import outcome_of
from .model_file import ModelFile
from .reading import read_model
from .sizes import Sizes


def bin_dir(arguments: Namespace, output: IO[bytes]) -> int:
    return _write(output, str(opt.bin_dir()))


def explain(arguments: Namespace, output: IO[bytes]) -> int:
    output_type = arguments.output_type
    with steps(4) as step:
        step("reading the model")
        module = _read(arguments, fix_sizes=True).module
        original = clone(module)
        step("planning layouts")
        report = _optimize(module, arguments)
        step("lowering with the stock passes")
        stock = outcome_of(
            original,
            lambda module: lowering.lower_as_stock(lowering.to_backend_as_stock(module), output_type),
        )
        step("lowering the optimised model")
        ours = outcome_of(
            module, lambda module: lowering.lower(_in_backend_form(module, arguments), output_type)
        )
    if ours.error:
        ours = replace(ours, error=ours.error + _size_advice(module))
    report = replace(report, lowered=Lowered(output_type, stock, ours))

    if arguments.format:
        text = {"json": report.to_json, "dot": report.to_dot, "svg": report.to_svg}[arguments.format]()
    elif arguments.output == "-" and sys.stdout.isatty():
        text = to_table(report, width=shutil.get_terminal_size().columns, color=True)
    else:
        text = report.to_table()
    _write(output, text)
    if excess := _excess(ours, arguments.max_permutes, arguments.max_bytes):
        print(f"torch-layout: over the limit: {plain(excess)}", file=sys.stderr)
    return 1 if excess else 0


def verify(arguments: Namespace, output: IO[bytes]) -> int:
    with steps(4) as step:
        step("reading the model")
        # The other lowerings can run with the sizes left dynamic, which tests more.
        model = _read(arguments, fix_sizes=arguments.output_type == "tosa")
        step(f"running {model.reference_name}")
        trials = run_reference(model, arguments, partial(_lowered_as_read, model.module, arguments))
        step("planning layouts")
        report = _optimize(model.module, arguments)
        step("running the optimised model")
        differences = check(
            _lower(in_torch_mlir(model.module, arguments.seed), arguments), trials, report, arguments
        )
    lines = [
        f"{plain(name)}: results match{f' {model.oracle.name}' if model.oracle else ''}, {difference}"
        for name, difference in differences.items()
    ]
    return _write(
        output, "\n".join([f"Permutes: {report.permutes_before} -> {report.permutes_after}", *lines])
    )


def compile(arguments: Namespace, output: IO[bytes]) -> int:
    with steps(6 if arguments.verify else 4) as step:
        step("reading the model")
        model = _read(arguments, fix_sizes=True)
        module, reference = model.module, model.reference_name
        is_for_iree = host_of(module) is IREE
        if is_for_iree and arguments.output_type not in ("raw", "torch"):
            raise ValueError(
                f"only IREE reads {arguments.file}, so it cannot be lowered to {arguments.output_type}; "
                "use --output-type torch, which iree-compile takes"
            )
        if arguments.verify:
            step(f"running {reference}")
            trials = run_reference(
                model,
                arguments,
                lambda: load_checked(in_torch_mlir(module, arguments.seed), _host_engine(arguments)),
            )
        step("planning layouts")
        report = _optimize(module, arguments)
        step(f"lowering to {arguments.output_type}")
        if not is_for_iree:
            _lower(module, arguments)
        if arguments.output_type in ("raw", "torch"):
            summary = f"permutes {report.permutes_before} -> {report.permutes_after}"
        else:
            summary = copies_in_words(count_copies(module))
        if layouts := layouts_in_words(report):
            summary += f"; {layouts}"
        if arguments.output_type == "tosa" and (caveat := float64_in_tosa(module.operation)):
            summary += f"; {plain(caveat)}"
        if state := [
            name for function in public_functions(module).values() for name in state_names(function)
        ]:
            summary += f"; its state is {plain(', '.join(state))}"
        if arguments.verify:
            step("running the optimised model")
            differences = check(in_torch_mlir(module, arguments.seed), trials, report, arguments)
            largest = reduce(operator.or_, differences.values())
            summary += f"; results match {reference}, {largest}"
        else:
            summary += "; nothing was run, and --verify checks the values"
        step("writing")
        if arguments.emit_bytecode or arguments.output.lower().endswith(".mlirbc"):
            module.operation.write_bytecode(output)
        else:
            module.operation.print(file=output, binary=True)
        output.flush()
    print(f"Compiled to {arguments.output_type}: {summary}", file=sys.stderr)
    return 0


def _read(arguments: Namespace, *, fix_sizes: bool) -> ModelFile:
    check_output_spares(
        arguments.output, [arguments.file, arguments.target_file, *dict(arguments.input).values()]
    )
    sizes = Sizes(dict(arguments.shape), arguments.dynamic_size) if fix_sizes else Sizes()
    model = read_model(arguments.file, arguments.lowering, sizes)
    check_output_spares(arguments.output, model.data_files)
    # IREE decomposes for itself, and keeps whole some ops that torch-mlir would not.
    arguments.raw |= host_of(model.module) is IREE
    return model


def _optimize(module: ir.Module, arguments: Namespace) -> Report:
    if not arguments.raw:
        lowering.to_backend(module, output_type=arguments.lowering)
    with stage("folding permutes", module.context):
        return optimize(
            module,
            target=arguments.target,
            absorb=arguments.absorb,
            pointwise_ops=arguments.pointwise_ops,
            channels_last_io=arguments.channels_last_io,
            input_layouts=dict(arguments.input_layout),
            output_layouts=dict(arguments.output_layout),
            int32_inputs=arguments.int32_inputs,
        )


def _in_backend_form(module: ir.Module, arguments: Namespace) -> ir.Module:
    """Of a module that has been optimised."""
    is_left_raw = arguments.raw and arguments.output_type != "raw"
    return lowering.to_backend(module, output_type=arguments.lowering) if is_left_raw else module


def _lower(module: ir.Module, arguments: Namespace) -> ir.Module:
    _in_backend_form(module, arguments)
    advice = _size_advice(module)
    try:
        return lowering.lower(module, arguments.output_type, max_rank=arguments.target.max_rank)
    except CompileError as error:
        raise CompileError(error.stage, error.cause + advice) from None


def _lowered_as_read(module: ir.Module, arguments: Namespace) -> dict[str, CompiledFunction]:
    original = lowering.to_backend(clone(in_torch_mlir(module, arguments.seed)))
    # Where it can, it takes the target's lowering too, so that the rounding of that cancels.
    if arguments.engine != "tosa":
        with suppress(CompileError):
            original = lowering.lower(clone(original), arguments.output_type)
    return load_checked(original, _host_engine(arguments))


def _size_advice(module: ir.Module) -> str:
    dynamic = any(
        "?" in str(kind) for function in public_functions(module).values() for kind in function.type.inputs
    )
    return "; the model has dynamic sizes, which --shape or --dynamic-size can fix" if dynamic else ""


def _host_engine(arguments: Namespace) -> Engine:
    """What runs the model as it was read. Arm's tools refuse much of what the stock lowering gives."""
    return "jit" if arguments.engine == "tosa" else arguments.engine


def _excess(outcome: Outcome, max_permutes: int | None, max_bytes: int | None) -> str | None:
    if max_permutes is None and max_bytes is None:
        return None
    if outcome.error:
        return f"the model does not lower: {outcome.error}"
    count, size = outcome.copies["transpose"].count, sum(total.bytes for total in outcome.copies.values())
    if max_permutes is not None and count > max_permutes:
        return f"{count} transposes are left, and --max-permutes is {max_permutes}"
    if max_bytes is not None and size > max_bytes:
        return f"copies write {size} bytes, and --max-bytes is {max_bytes}"
    return None


def _write(output: IO[bytes], text: str) -> int:
    output.write(f"{text}\n".encode(errors="surrogateescape"))
    return 0
