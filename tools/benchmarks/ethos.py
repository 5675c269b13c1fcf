"""Compares each edge model as written and as `export` returns it, by Vela's estimates for Ethos-U chips."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch._decomp import get_decompositions
from torch.export import ExportedProgram

from e2e.models import Model
from e2e.models.edge import EDGE
from torch_mlir_layout import export, vela
from torch_mlir_layout.system.supervisor import Crash, call_in_child
from torch_mlir_layout.targets import as_target

from ..tables import add_models_option, each_model, print_table

CHIPS = ("ethos-u55", "ethos-u85")
LEAST_GAIN = 1 / 1.01
LEAST_GAINS_ON_U85 = {"shufflenet_v2": 1.6, "detector": 2.5, "upscaler": 1.7, "unet": 2, "wavernn": 1.5}
# Another order of channels rounds otherwise, and each further op has a rounding of its own.
_MOST_ERROR_RATIO = 1.15


@dataclass(frozen=True)
class Outcome:
    estimate: vela.Estimate | None
    """None if ExecuTorch or Vela fails."""
    error: float
    """The error of the quantized model against the float one, as a share of the norm of its results."""


def estimate_apart(quantized: ExportedProgram, preset: str) -> vela.Estimate | None:
    """Runs in a process of its own, since Vela crashes on some models. The result is then None."""

    def work() -> vela.Estimate | None:
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
        with suppress(Exception):  # ExecuTorch's errors share no narrower base.
            return vela.estimate_program(quantized, as_target(preset))
        return None

    try:
        return call_in_child(work)
    except Crash:
        return None


@torch.no_grad()
def measure(program: ExportedProgram, model: Model, preset: str) -> Outcome:
    samples = [model.draw_inputs(seed) for seed in range(1, 5)]
    quantized = vela.quantize(program, as_target(preset), samples)
    exact, rounded = (
        torch.stack([network(*inputs) for inputs in samples])
        for network in (model.network, quantized.module())
    )
    return Outcome(estimate_apart(quantized, preset), float((rounded - exact).norm() / exact.norm()))


def compare(model: Model, preset: str, **options: object) -> tuple[Outcome, Outcome]:
    written = torch.export.export(model.network, model.inputs)
    ours = export(written, layout_target=preset, **options)
    before = measure(written, model, preset)
    # ExecuTorch takes minutes, so a program that comes back as it was is not lowered again.
    is_same = ours.graph_module.code == written.graph_module.code
    return before, before if is_same else measure(ours, model, preset)


def missed_targets(name: str, preset: str, before: Outcome, after: Outcome) -> Iterator[str]:
    least = LEAST_GAINS_ON_U85.get(name, LEAST_GAIN) if preset == "ethos-u85" else LEAST_GAIN
    old, new = before.estimate, after.estimate
    if old and not new:
        yield "it compiles only as written"
    if old and new and (gain := old.cycles / new.cycles) < least:
        yield f"a gain of {gain:.2f} in cycles, and not {least:.2f}"
    if old and new and new.on_cpu > old.on_cpu:
        yield f"{new.on_cpu} ops on the CPU, against {old.on_cpu}"
    if after.error > before.error * _MOST_ERROR_RATIO:
        yield f"an error of {after.error:.4f}, against {before.error:.4f}"


def _cells(before: Outcome, after: Outcome) -> list[str]:
    old, new = before.estimate, after.estimate

    def pair(show: Callable[[vela.Estimate], object]) -> str:
        return " → ".join(str(show(side)) if side else "fails" for side in (old, new))

    return [
        pair(lambda side: f"{side.cycles:,}"),
        f"{old.cycles / new.cycles:.2f}" if old and new else "unknown",
        pair(lambda side: round(side.sram_kib)),
        pair(lambda side: side.partitions),
        pair(lambda side: side.on_cpu),
        f"{before.error:.3f} → {after.error:.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser, models=EDGE)
    parser.add_argument("--chips", nargs="+", choices=CHIPS, default=list(CHIPS))
    parser.add_argument("--decompose", nargs="+", default=[], metavar="OP", help="aten ops, such as addcmul")
    options = parser.parse_args()

    table = get_decompositions([getattr(torch.ops.aten, name) for name in options.decompose])
    rows, problems = [], []
    for model in each_model(options.models, EDGE):
        for preset in options.chips:
            outcomes = compare(model, preset, decomposition_table=table)
            rows.append([model.name, preset, *_cells(*outcomes)])
            print(*rows[-1], sep="; ", file=sys.stderr)
            problems += [
                f"{model.name}, {preset}: {miss}" for miss in missed_targets(model.name, preset, *outcomes)
            ]
    print_table(
        ["Model", "Chip", "Cycles", "Gain", "SRAM, KiB", "Partitions", "Ops on the CPU", "Error"], rows
    )
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
