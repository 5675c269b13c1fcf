"""What each subcommand of `torch-layout` does. Each writes to `output`, and returns the exit status."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO

from torch_mlir import ir

from .. import opt, tuning
from ..compiler import Compiled, compile_model, compile_together, count_steps, for_output
from ..explain import explain as explain_module
from ..failures import CompileError, plain
from ..importer.model import Oracle
from ..lowering.copies import count_copies
from ..mlir.modules import public_functions
from ..mlir.state import state_names
from ..options import PYTORCH
from ..profile import profile as profile_model
from ..report.facts import Outcome
from ..report.table import to_table
from ..report.wording import copies_in_words, layouts_in_words
from ..system.progress import steps
from ..targets import LOWERINGS, to_toml
from ..tuning_by_vela import VelaTuner
from .inputs import read_checks, read_model, read_models


def bin_dir(arguments: Namespace, output: IO[bytes]) -> int:
    return _write(output, str(opt.bin_dir()))


def explain(arguments: Namespace, output: IO[bytes]) -> int:
    with steps(4) as step:
        step("reading the model")
        module = read_model(arguments).module
        report = explain_module(module, arguments.options, step)
    assert report.lowered
    if (ours := report.lowered.ours).error:
        ours = replace(ours, error=ours.error + _size_advice(module))
        report = replace(report, lowered=replace(report.lowered, ours=ours))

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
    options, checks = arguments.options, read_checks(arguments)
    with steps(1 + count_steps(options, checks)) as step:
        step("reading the model")
        # The other lowerings can run with the sizes left dynamic, which tests more.
        model = read_model(arguments, fix_sizes=options.output_type == "tosa")
        with _advising_on_sizes(model.module):
            compiled = compile_model(model, options, checks, step, arguments.function)
    reference = f" {model.reference.name}" if isinstance(model.reference, Oracle) else ""
    lines = [f"Permutes: {compiled.report.permutes_before} -> {compiled.report.permutes_after}"]
    for name, difference in (compiled.differences or {}).items():
        lines.append(f"{plain(name)}: results match{reference}, {difference}")
    return _write(output, "\n".join([*lines, *map(plain, compiled.remarks)]))


def compile(arguments: Namespace, output: IO[bytes]) -> int:
    options, is_flatbuffer = arguments.options, arguments.output.lower().endswith(".tosa")
    is_finished = options.vmfb or options.output_type == PYTORCH or is_flatbuffer
    checks = (
        read_checks(arguments) if arguments.verify or (arguments.verify is None and is_finished) else None
    )
    with steps(2 + count_steps(options, checks, 1 + len(arguments.more_files))) as step:
        step("reading the model")
        if arguments.more_files:
            compiled = compile_together(read_models(arguments), options, checks, step)
        else:
            model = read_model(arguments)
            with _advising_on_sizes(model.module):
                compiled = compile_model(model, for_output(model, options), checks, step, arguments.function)
        step("writing")
        if options.output_type == PYTORCH:
            output.write(compiled.exported.to_bytes())
        elif options.vmfb:
            output.write(compiled.binary)
        elif is_flatbuffer:
            output.write(compiled.flatbuffer)
        elif arguments.emit_bytecode or arguments.output.lower().endswith(".mlirbc"):
            compiled.output.operation.write_bytecode(output)
        else:
            compiled.output.operation.print(file=output, binary=True)
        output.flush()
    print(plain(_summary(compiled)), file=sys.stderr)
    return 0


def _summary(compiled: Compiled) -> str:
    module, options, report = compiled.module, compiled.options, compiled.report
    goal, copies = (
        f"to {options.output_type}",
        f"permutes {report.permutes_before} -> {report.permutes_after}",
    )
    if options.lowers:
        copies = copies_in_words(count_copies(module))
    elif options.output_type == PYTORCH:
        goal = "for PyTorch"
        copies = "as written, since nothing was to be gained" if compiled.exported.is_as_written else copies
    state = [name for function in public_functions(module).values() for name in state_names(function)]
    parts = (
        copies,
        layouts_in_words(report),
        str(compiled.quantization),
        state and f"its state is {', '.join(state)}",
        compiled.verdict,
    )
    return f"Compiled {'for IREE' if options.schedules else goal}: {'; '.join(map(str, filter(None, parts)))}"


def profile(arguments: Namespace, output: IO[bytes]) -> int:
    with steps(5) as step:
        step("reading the model")
        # It times the module that a caller at other sizes would get too.
        model, wishes = read_model(arguments, fix_sizes=False), read_checks(arguments).wishes
        times = profile_model(model, arguments.options, wishes, arguments.function, step)
    return _write(output, times.to_json() if arguments.json else times.to_table())


def tune(arguments: Namespace, output: IO[bytes]) -> int:
    common = arguments.options, read_checks(arguments), arguments.budget
    if arguments.options.target.vela:
        by_vela = VelaTuner(*common, arguments.max_sram)
        with steps(3) as step:
            step("reading the model")
            read = partial(read_model, arguments)
            winner, table = by_vela.tune(read, arguments.function, step, arguments.output)
    elif arguments.max_sram is not None:
        raise ValueError("--max-sram needs a target with settings for Vela, such as ethos-u55 or ethos-u85")
    else:
        tuner = tuning.Tuner(*common, arguments.threads)
        with steps(tuning.MOST_STEPS) as step:
            step("reading the model")
            winner, table = tuner.tune(read_model(arguments), arguments.function, step, arguments.output)
    print(table, file=sys.stderr if arguments.output == "-" else sys.stdout, flush=True)
    return _write(output, to_toml(winner).rstrip())


def _size_advice(module: ir.Module) -> str:
    types = (kind for function in public_functions(module).values() for kind in function.type.inputs)
    is_dynamic = any("?" in str(kind) for kind in types)
    return "; the model has dynamic sizes, which --shape or --dynamic-size can fix" if is_dynamic else ""


@contextmanager
def _advising_on_sizes(module: ir.Module) -> Iterator[None]:
    advice = _size_advice(module)
    try:
        yield
    except CompileError as error:
        is_lowering = error.stage.removeprefix("lowering to ") in LOWERINGS.values()
        raise CompileError(error.stage, error.cause + advice * is_lowering) from None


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
