"""What each subcommand of `torch-layout` does. Each writes to `output`, and returns the exit status."""

import operator
import shutil
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial, reduce
from typing import IO

from .. import lowering, opt, tuning
from ..failures import plain
from ..hosts import IREE, host_of
from ..importer.iree import in_torch_mlir
from ..lowering.activations import float64_in_tosa
from ..lowering.copies import count_copies
from ..mlir.modules import clone, public_functions
from ..mlir.state import state_names
from ..options import PYTORCH
from ..report.facts import Lowered, Outcome
from ..report.table import to_table
from ..report.wording import copies_in_words, layouts_in_words
from ..runner.iree_compiler import HOST_CPU, all_flags
from ..runner.vmfb import functions_in
from ..system.progress import steps
from ..targets import to_toml
from ..verification.trials import load_checked
from . import stages
from .checking import check, run_reference
from .lowered import outcome_of


def bin_dir(arguments: Namespace, output: IO[bytes]) -> int:
    return _write(output, str(opt.bin_dir()))


def explain(arguments: Namespace, output: IO[bytes]) -> int:
    output_type = arguments.output_type
    with steps(4) as step:
        step("reading the model")
        module = stages.read(arguments, fix_sizes=True).module
        original = clone(module)
        step("planning layouts")
        report = stages.optimize(module, arguments)
        step("lowering with the stock passes")
        stock = outcome_of(
            original,
            lambda module: lowering.lower_as_stock(lowering.to_backend_as_stock(module), output_type),
        )
        step("lowering the optimised model")
        ours = outcome_of(
            module, lambda module: lowering.lower(stages.in_backend_form(module, arguments), output_type)
        )
    if ours.error:
        ours = replace(ours, error=ours.error + stages.size_advice(module))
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
        model = stages.read(arguments, fix_sizes=arguments.output_type == "tosa")
        step(f"running {model.reference_name}")
        trials = run_reference(model, arguments, partial(stages.lowered_as_read, model.module, arguments))
        step("planning layouts")
        report = stages.optimize(model.module, arguments)
        step("running the optimised model")
        lowered = stages.lower(in_torch_mlir(model.module, arguments.seed), arguments)
        differences = check(load_checked(lowered, arguments.engine), trials, report, arguments)
    lines = [
        f"{plain(name)}: results match{f' {model.oracle.name}' if model.oracle else ''}, {difference}"
        for name, difference in differences.items()
    ]
    return _write(
        output, "\n".join([f"Permutes: {report.permutes_before} -> {report.permutes_after}", *lines])
    )


def compile(arguments: Namespace, output: IO[bytes]) -> int:
    if arguments.output_type == PYTORCH:
        from .exporting import write_program  # It imports PyTorch, which takes seconds.

        return write_program(arguments, output)
    with steps(4 + 2 * arguments.verify + arguments.writes_vmfb) as step:
        step("reading the model")
        model = stages.read(arguments, fix_sizes=True)
        module, reference = model.module, model.reference_name
        is_for_iree = host_of(module) is IREE
        if is_for_iree and arguments.writes_vmfb:
            arguments.output_type = "torch"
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
                lambda: load_checked(in_torch_mlir(module, arguments.seed), stages.host_engine(arguments)),
            )
        step("planning layouts")
        report = stages.optimize(module, arguments)
        step(f"lowering to {arguments.output_type}")
        declared = clone(module) if arguments.writes_vmfb else module
        if not is_for_iree:
            stages.lower(module, arguments)
        binary = b""
        if arguments.writes_vmfb:
            step("compiling with IREE")
            binary = stages.binary_of(module, declared, arguments)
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
            if binary and not is_for_iree and HOST_CPU in all_flags(arguments.target.iree_flags or ()):
                functions = functions_in(binary)
            else:
                functions = load_checked(in_torch_mlir(module, arguments.seed), arguments.engine)
            differences = check(functions, trials, report, arguments)
            largest = reduce(operator.or_, differences.values())
            summary += f"; results match {reference}, {largest}"
        else:
            summary += "; nothing was run, and --verify checks the values"
        step("writing")
        if binary:
            output.write(binary)
        elif arguments.emit_bytecode or arguments.output.lower().endswith(".mlirbc"):
            module.operation.write_bytecode(output)
        else:
            module.operation.print(file=output, binary=True)
        output.flush()
    print(f"Compiled {'for IREE' if binary else f'to {arguments.output_type}'}: {summary}", file=sys.stderr)
    return 0


def tune(arguments: Namespace, output: IO[bytes]) -> int:
    winner, table = tuning.tune(arguments)
    print(table, file=sys.stderr if arguments.output == "-" else sys.stdout, flush=True)
    return _write(output, to_toml(winner).rstrip())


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
