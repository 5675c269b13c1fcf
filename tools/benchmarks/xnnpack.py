"""Times each edge model on ExecuTorch's XNNPACK back end, as written and as `export` returns it."""

import argparse
import statistics
from collections.abc import Callable

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime
from torch.export import ExportedProgram

from e2e.models import Model
from e2e.models.edge import EDGE
from torch_mlir_layout import export
from torch_mlir_layout.system.timing import take_turns

from ..tables import add_models_option, each_model, print_table
from .speedups import speedup, with_spread


def load(program: ExportedProgram, model: Model) -> Callable[[], object]:
    """Lowers the program to XNNPACK in float32, and checks its values."""
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()
    loaded = Runtime.get().load_program(lowered.buffer)

    def call() -> list[torch.Tensor]:
        # A method alone would not keep the program's bytes alive.
        return list(loaded.load_method("forward").execute(model.inputs))

    (result,), (expected,) = call(), map(torch.from_numpy, model.expected)
    torch.testing.assert_close(result, expected, rtol=0, atol=model.tolerance * expected.abs().max())
    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser, models=EDGE)
    parser.add_argument("--seconds", type=float, default=3, help="time spent on each model's rounds")
    options = parser.parse_args()

    portable_lib._unsafe_reset_threadpool(1)
    rows = []
    for model in each_model(options.models, EDGE):
        written = torch.export.export(model.network, model.inputs)
        calls = {"written": load(written, model), "ours": load(export(written), model)}
        before, after = take_turns(calls, options.seconds).values()
        times = (f"{statistics.median(samples) * 1e3:.3g}" for samples in (before, after))
        rows.append([model.name, *times, with_spread(speedup(before, after))])
    print_table(["Model", "As written, ms", "Optimised, ms", "Speed-up"], rows)


if __name__ == "__main__":
    main()
