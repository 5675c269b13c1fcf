"""`torch-layout compile -o OUT.pt2`."""

import io
import sys
from argparse import Namespace
from typing import IO

import torch

from ..exporter import convert_foreign_ops, give_back
from ..importer.iree import check_weights_are_inside, in_torch_mlir
from ..importer.pytorch import stage
from ..mlir.modules import clone, public_functions
from ..report.wording import layouts_in_words
from ..runner import choose_function
from ..system.progress import steps
from ..verification.boundary import Boundary
from ..verification.trials import load_checked
from . import stages
from .checking import check, run_reference


def write_program(arguments: Namespace, output: IO[bytes]) -> int:
    with steps(4 + 2 * arguments.verify) as step:
        step("reading the model")
        model = stages.read(arguments, fix_sizes=True)
        check_weights_are_inside(model.module)
        module = in_torch_mlir(model.module)
        name = arguments.function = choose_function(public_functions(module), arguments.function)
        if arguments.verify:
            step(f"running {model.reference_name}")
            trials = run_reference(model, arguments, lambda: load_checked(clone(module), "jit"))
        step("planning layouts")
        convert_foreign_ops(module)
        report = stages.optimize(module, arguments)
        step("tracing")
        boundary = Boundary(arguments.channels_last_io, report.input_layouts, report.output_layouts)
        exported = give_back(module, report, arguments.target, boundary, model.origin, name)
        summary = [
            "as written, since nothing was to be gained"
            if exported.is_as_written
            else f"permutes {report.permutes_before} -> {report.permutes_after}",
            layouts_in_words(report),
            "nothing was run, and --verify checks the values",
        ]
        if arguments.verify:
            step("running the optimised model")
            differences = check({name: exported.as_function()}, trials, report, arguments)
            summary[-1] = f"results match {model.reference_name}, {differences[name]}"
        step("writing")
        with stage("torch.export.save"):
            torch.export.save(exported.program, archive := io.BytesIO())
        output.write(archive.getbuffer())
        output.flush()
    print(f"Compiled for PyTorch: {'; '.join(filter(None, summary))}", file=sys.stderr)
    return 0
