"""What each subcommand of `torch-layout` does."""

import shutil
import sys
from argparse import Namespace
from dataclasses import replace

from torch_mlir import ir

from .. import lowering, opt
from ..failures import VerificationError, plain
from ..mlir.modules import clone, public_functions
from ..mlir.stages import stage
from ..passes import optimize
from ..report import Report
from ..report.facts import Lowered
from ..report.table import to_table
from ..runner import choose_function
from ..runner.signature import Signature
from ..system.files import check_output_spares
from ..system.progress import steps
from ..verification.trials import Trial, load_checked, run_trial
from .lowered import outcome_of
from .reading import ModelFile, read_model
from .samples import Sampler

_OUTPUT_TYPES = {"linalg": "linalg-on-tensors", "tosa": "tosa", "stablehlo": "stablehlo"}


def bin_dir(arguments: Namespace) -> str:
    return str(opt.bin_dir())


def explain(arguments: Namespace) -> str:
    output_type = _OUTPUT_TYPES[arguments.target]
    with steps(4) as step:
        step("reading the model")
        module = _read(arguments).module
        step("lowering with the stock passes")
        stock = outcome_of(module, lowering.to_backend_as_stock, output_type)
        step("planning layouts")
        report = _optimize(module, arguments)
        step("lowering the optimised model")
        ours = outcome_of(module, lowering.to_backend if arguments.raw else lambda _: None, output_type)
    report = replace(report, lowered=Lowered(output_type, stock, ours))
    if arguments.format:
        return {"json": report.to_json, "dot": report.to_dot, "svg": report.to_svg}[arguments.format]()
    if arguments.output == "-" and sys.stdout.isatty():
        return to_table(report, width=shutil.get_terminal_size().columns, color=True)
    return report.to_table()


def verify(arguments: Namespace) -> str:
    output_type = _OUTPUT_TYPES[arguments.target]
    with steps(5) as step:
        step("reading the model")
        model = _read(arguments)
        sampler = Sampler(
            arguments.seed,
            arguments.dynamic_size,
            dict(arguments.shape),
            dict(arguments.input),
            model.examples,
        )
        functions = public_functions(model.module)
        if arguments.function is not None or not functions:
            name = choose_function(model.module, arguments.function)
            functions = {name: functions[name]}
        inputs = {name: sampler.arguments(Signature.of(function)) for name, function in functions.items()}

        step("planning layouts")
        optimized = clone(model.module)
        report = _optimize(optimized, arguments)

        # Both sides take the target's lowering, so that its own rounding and faults cancel.
        step("compiling the original")
        before = load_checked(
            lowering.lower(lowering.to_backend(model.module), output_type), arguments.engine
        )
        step("compiling the optimised model")
        if arguments.raw:
            lowering.to_backend(optimized)
        after = load_checked(lowering.lower(optimized, output_type), arguments.engine)

        step("running both")
        lines = [f"Permutes: {report.permutes_before} -> {report.permutes_after}"]
        for name, values in inputs.items():
            try:
                difference = run_trial(
                    after[name],
                    Trial(values, before[name](*values)),
                    channels_last_io=arguments.channels_last_io,
                    tolerance=arguments.tolerance,
                )
            except VerificationError as error:
                raise VerificationError(f"{name}: {error}") from None
            lines.append(f"{plain(name)}: results match, {difference}")
    return "\n".join(lines)


def _read(arguments: Namespace) -> ModelFile:
    check_output_spares(arguments.output, [arguments.file])
    model = read_model(arguments.file, _OUTPUT_TYPES[arguments.target])
    check_output_spares(arguments.output, model.data_files)
    return model


def _optimize(module: ir.Module, arguments: Namespace) -> Report:
    if not arguments.raw:
        lowering.to_backend(module)
    with stage("folding permutes", module.context):
        return optimize(
            module,
            target=arguments.target,
            absorb=arguments.absorb,
            pointwise_ops=arguments.pointwise_ops,
            channels_last_io=arguments.channels_last_io,
        )
