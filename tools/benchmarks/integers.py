"""Takes networks from each quantizer to .tosa files, and sets their cycles beside ExecuTorch's."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantFormat

from e2e.models import Model
from e2e.models.edge import EDGE
from e2e.models.quantize import quantize_onnx
from torch_mlir_layout import Quantization, compile, importer, runner, vela
from torch_mlir_layout.mlir.modules import public_functions
from torch_mlir_layout.runner.tosa import to_flatbuffer
from torch_mlir_layout.targets import as_target
from torch_mlir_layout.verification.boundary import Boundary

from ..tables import add_models_option, each_model, print_table
from .ethos import CHIPS, estimate_apart

MODELS = {name: EDGE[name] for name in ("mobilenet_v2", "resnet18", "shufflenet_v2", "keyword_spotter")}
MOST_STEPS, LEAST_GAINS_ON_U85 = 3, {"shufflenet_v2": 1.5}
Source = Path | torch.export.ExportedProgram


def _by_onnx_runtime(form: QuantFormat, model: Model, folder: Path) -> Source:
    (folder := folder / form.name).mkdir()
    return quantize_onnx(model.network, model.inputs, True, folder, quant_format=form)


def _by_pt2e(model: Model, folder: Path) -> Source:
    return vela.quantize(model.program, as_target(CHIPS[-1]), [model.inputs])


QUANTIZERS: dict[str, Callable[[Model, Path], Source]] = {
    "QDQ": partial(_by_onnx_runtime, QuantFormat.QDQ),
    "QOperator": partial(_by_onnx_runtime, QuantFormat.QOperator),
    "PT2E": _by_pt2e,
}


def _measure(model: Model, chips: list[str], rows: list[list[str]]) -> Iterator[str]:
    """Adds to `rows`, and yields the targets that are missed."""
    with tempfile.TemporaryDirectory() as folder:
        sources = {name: quantize(model, Path(folder)) for name, quantize in QUANTIZERS.items()}
        wanted = {
            name: importer.read(one).reference.run(*model.arrays).results[0] for name, one in sources.items()
        }
        for chip in chips:
            theirs = estimate_apart(sources["PT2E"], chip)
            for name, source in sources.items():
                options = {"layout_target": chip, "quantized_io": True, "channels_last_io": True}
                module = compile(source, (), "tosa", **options)
                ours = vela.estimate_file(to_flatbuffer(module, *public_functions(module)), as_target(chip))
                boundary = Boundary(True, quantization=Quantization.of(module))
                (result,) = boundary.call(runner.load(module, engine="tosa"), model.arrays)
                steps, apart = (
                    round(float(np.abs(a - b).max()) / boundary.quantization.outputs[0].scale)
                    for a, b in ((result, wanted[name]), (wanted["QDQ"], wanted["QOperator"]))
                )
                gain = theirs.cycles / ours.cycles if theirs else np.inf
                figures = f"{ours.cycles:,}", f"{theirs.cycles:,}" if theirs else "fails", f"{gain:.2f}"
                rows.append([model.name, chip, name, *figures, str(ours.on_cpu), str(steps), str(apart)])
                print(*rows[-1], sep="; ", file=sys.stderr)
                least = LEAST_GAINS_ON_U85.get(model.name, 1) if chip == "ethos-u85" else 1
                if ours.on_cpu or gain < least or steps > max(MOST_STEPS, apart):
                    yield "; ".join(rows[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser, models=MODELS)
    parser.add_argument("--chips", nargs="+", choices=CHIPS, default=list(CHIPS))
    options, rows = parser.parse_args(), list[list[str]]()
    problems = [
        miss for model in each_model(options.models, MODELS) for miss in _measure(model, options.chips, rows)
    ]
    heads = [
        "Cycles",
        "ExecuTorch's cycles",
        "Gain",
        "Ops on the CPU",
        "Steps off",
        "Between ONNX Runtime's formats",
    ]
    print_table(["Model", "Chip", "Quantizer", *heads], rows)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
