"""Times the layout pass: how it scales with the graph, and against its neighbours on the model suite."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from e2e.movement import measure
from torch_mlir_layout import add_passes, lowering
from torch_mlir_layout.mlir.modules import clone

from ..tables import add_models_option, each_model, print_table
from .synthetic_graphs import GRAPHS, build

MOST_GROWTH = 15
"""For ten times the ops."""
LEAST_LEAD_OVER_EXECUTORCH = 20


def best_seconds(action: Callable[[ir.Module], object], module: ir.Module, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        copy = clone(module)
        start = time.perf_counter()
        action(copy)
        times.append(time.perf_counter() - start)
    return min(times)


def run_passes(module: ir.Module) -> ir.Module:
    """Both passes, with the verifier that a pass manager runs after each."""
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser)
    parser.add_argument("--only", choices=["scaling", "models"], help="print one of the two tables")
    parser.add_argument("--ops", type=int, default=10_000, help="the size of the smaller synthetic graphs")
    parser.add_argument("--repeats", type=int, default=3, help="runs of which the fastest counts")
    parser.add_argument("--no-peers", action="store_true", help="leave out ExecuTorch")
    options = parser.parse_args()

    missed = []
    if options.only != "models":
        missed += scaling(options.ops, options.repeats)
        print()
    if options.only != "scaling":
        missed += suite(options.models, options.repeats, not options.no_peers)
    if missed:
        sys.exit("\nTargets missed:\n" + "\n".join(missed))


if __name__ == "__main__":
    main()
