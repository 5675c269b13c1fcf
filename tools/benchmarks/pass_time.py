"""Times the passes: how they scale, against their neighbours on the suite, and within a whole compilation."""

import argparse
import math
import sys
import time
from collections.abc import Callable, Sequence

import torch
from torch import nn
from torch_mlir import fx, ir
from torch_mlir.passmanager import PassManager

from e2e.movement import measure
from torch_mlir_layout import add_passes, compile, lowering
from torch_mlir_layout.mlir.modules import clone

from ..tables import add_models_option, each_model, print_table
from .synthetic_graphs import GRAPHS, build

MOST_GROWTH = 15
"""The time may grow by this factor for ten times the ops."""
LEAST_LEAD_OVER_EXECUTORCH = 20
MOST_COMPILE_TIME = 2


def _layer(channels: int, kernel: int, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(channels, channels, kernel, padding=kernel // 2, groups=groups), nn.ReLU()]


# Each gives two of the layers, and the shape of the input.
DEEP_MODELS = {
    "3x3 convolutions of 64 channels, 56x56": (lambda: _layer(64, 3) + _layer(64, 3), (1, 64, 56, 56)),
    "The same, 112x112": (lambda: _layer(64, 3) + _layer(64, 3), (1, 64, 112, 112)),
    "The same, 224x224": (lambda: _layer(64, 3) + _layer(64, 3), (1, 64, 224, 224)),
    "Depthwise 3x3 and 1x1, 56x56": (lambda: _layer(64, 3, 64) + _layer(64, 1), (1, 64, 56, 56)),
    "Depthwise 7x7 and 1x1, 56x56": (lambda: _layer(64, 7, 64) + _layer(64, 1), (1, 64, 56, 56)),
}


def best_seconds(action: Callable[[ir.Module], object], module: ir.Module, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        copy = clone(module)
        start = time.perf_counter()
        action(copy)
        times.append(time.perf_counter() - start)
    return min(times)


def run_passes(module: ir.Module) -> ir.Module:
    """The pipeline, with the verifier that a pass manager runs after each."""
    manager = PassManager("builtin.module", module.context)
    add_passes(manager)
    manager.run(module.operation)
    return module


def scaling(ops: int, repeats: int) -> list[str]:
    """Print the table and return the targets that were missed."""
    rows, missed = [], []
    for name in GRAPHS:
        modules = build(name, ops), build(name, 10 * ops)
        small, large = (best_seconds(run_passes, module, repeats) for module in modules)
        permutes = f"{measure(modules[1]).permutes} to {measure(run_passes(modules[1])).permutes}"
        rows.append([name, f"{1e3 * small:.0f}", f"{1e3 * large:.0f}", f"{large / small:.1f}x", permutes])
        if large > MOST_GROWTH * small:
            missed.append(f"{name}: time grows more than {MOST_GROWTH}x")
    print_table(["Graph", f"{ops:,} ops, ms", f"{10 * ops:,} ops, ms", "Growth", "Permutes"], rows)
    return missed


def suite(names: Sequence[str], repeats: int, with_peer: bool) -> list[str]:
    """Print the table and return the targets that were missed."""
    if with_peer:
        from .peers import executorch_passes
    rows, missed = [], []
    for model in each_model(names):
        ours = best_seconds(run_passes, model.imported(), repeats)
        stock = best_seconds(
            lambda module: lowering.lower(module, "linalg-on-tensors"), model.imported(), repeats
        )
        row = [model.name, f"{1e3 * ours:.1f}", f"{1e3 * stock:.1f}", f"{stock / ours:.1f}x"]
        if ours >= stock:
            missed.append(f"{model.name}: no faster than the lowering to linalg")
        if with_peer:
            peer = executorch_passes.run(model).seconds
            row += [f"{1e3 * peer:.0f}", f"{peer / ours:.0f}x"]
            if peer < LEAST_LEAD_OVER_EXECUTORCH * ours:
                missed.append(f"{model.name}: under {LEAST_LEAD_OVER_EXECUTORCH}x faster than ExecuTorch")
        rows.append(row)
    peer_header = ["ExecuTorch, ms", "Ratio"] if with_peer else []
    print_table(["Model", "Plugin, ms", "Lowering to linalg, ms", "Ratio", *peer_header], rows)
    return missed


def deep_models(repeats: int) -> list[str]:
    """Print the table and return the targets that were missed."""
    rows, missed = [], []
    for name, (make_layers, shape) in DEEP_MODELS.items():
        model = nn.Sequential(*(layer for _ in range(100) for layer in make_layers())).eval()
        times: dict[Callable[..., object], float] = {}
        for compiler in (fx.export_and_import, compile) * repeats:
            start = time.perf_counter()
            compiler(model, torch.zeros(shape), output_type="linalg-on-tensors")
            times[compiler] = min(time.perf_counter() - start, times.get(compiler, math.inf))
        stock, ours = times.values()
        rows.append([name, f"{stock:.1f}", f"{ours:.1f}", f"{ours / stock:.2f}"])
        if ours > MOST_COMPILE_TIME * stock:
            missed.append(f"{name}: more than {MOST_COMPILE_TIME} times stock's time")
    print_table(["200 layers", "Stock, s", "Plugin, s", "Ratio"], rows)
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser)
    parser.add_argument("--only", choices=["scaling", "models", "deep"], help="print one of the tables")
    parser.add_argument("--ops", type=int, default=10_000, help="the size of the smaller synthetic graphs")
    parser.add_argument("--repeats", type=int, default=3, help="runs of which the fastest counts")
    parser.add_argument("--no-peers", action="store_true", help="leave out ExecuTorch")
    options = parser.parse_args()

    missed = []
    if options.only in (None, "scaling"):
        missed += scaling(options.ops, options.repeats)
        print()
    if options.only in (None, "models"):
        missed += suite(options.models, options.repeats, not options.no_peers)
    if options.only in (None, "deep"):
        missed += deep_models(options.repeats)
    if missed:
        sys.exit("\nTargets missed:\n" + "\n".join(missed))


if __name__ == "__main__":
    main()
