"""Fits the prices by which a layer's candidate is chosen, and prints them as a target file.

It times every candidate of each layer of a grid on IREE, and finds the prices that predict those times best.
"""

import argparse
import json
import os
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from scipy.optimize import nnls
from torch import nn
from torch_mlir import ir

from e2e.integer_kernels import integer_convolution
from torch_mlir_layout import Target, compile, lowering
from torch_mlir_layout._extension import native
from torch_mlir_layout.mlir.modules import clone, public_functions
from torch_mlir_layout.options import Options
from torch_mlir_layout.system.timing import take_turns
from torch_mlir_layout.targets import to_toml

from ..rewrite_list import candidates
from .iree_artifacts import LINALG, LoadedModel, bytecode, compile_cached
from .speedups import speedup

_AS_WRITTEN = "as written"


@dataclass(frozen=True)
class Sample:
    layer: str
    candidate: str
    work: list[float]
    nanoseconds: float


def float_layers() -> Iterator[tuple[nn.Module, tuple[int, ...]]]:
    """Each with the shape of its input."""
    for side, inputs, outputs in (
        *((224, 3, 32), (128, 16, 3), (128, 16, 16), (112, 32, 64), (56, 64, 64), (55, 16, 64)),
        *((28, 128, 128), (27, 32, 128), (14, 256, 256), (13, 64, 256), (7, 512, 512), (32, 24, 40)),
    ):
        for kernel, stride in ((1, 1), (3, 1), (3, 2)):
            yield nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), (1, inputs, side, side)
    for inputs, outputs in ((1, 24), (24, 24), (24, 1), (8, 8), (64, 32)):
        yield nn.Conv2d(inputs, outputs, 3, 1, 1), (1, inputs, 240, 320)
    yield nn.Conv2d(128, 128, (1, 7), 1, (0, 3)), (1, 128, 17, 17)
    yield nn.Conv2d(3, 64, 11, 4, 2), (1, 3, 224, 224)
    yield nn.Conv2d(3, 64, 7, 2, 3), (1, 3, 224, 224)
    yield nn.Conv2d(32, 32, 5, 1, 2), (2, 32, 32, 32)
    yield nn.Conv2d(3, 96, 4, 4), (1, 3, 224, 224)
    yield nn.Conv2d(1024, 256, 1), (1, 1024, 14, 14)
    yield nn.Conv2d(512, 2048, 1), (1, 512, 7, 7)
    for length, channels, kernel, stride in (
        (4096, 32, 7, 1),
        (512, 128, 3, 1),
        (800, 256, 3, 2),
        (128, 512, 5, 1),
    ):
        yield nn.Conv1d(channels, channels, kernel, stride, kernel // 2), (1, channels, length)
    for side, channels, groups in ((56, 128, 32), (28, 128, 4), (14, 256, 16)):
        yield nn.Conv2d(channels, channels, 3, 1, 1, groups=groups), (1, channels, side, side)
    for side, channels in ((112, 32), (56, 144), (28, 58), (14, 576)):
        for kernel, stride in ((3, 1), (3, 2), (5, 1)):
            yield (
                nn.Conv2d(channels, channels, kernel, stride, kernel // 2, groups=channels),
                (1, channels, side, side),
            )
        yield nn.MaxPool2d(3, 2, 1), (1, channels, side, side)
    for side, inputs, outputs, kernel in ((16, 128, 64, 2), (32, 64, 32, 4), (32, 32, 32, 3), (64, 16, 3, 4)):
        yield nn.ConvTranspose2d(inputs, outputs, kernel, 2, (kernel - 1) // 2), (1, inputs, side, side)
    yield nn.ConvTranspose1d(64, 32, 8, 4, 2), (1, 64, 256)


def programs() -> Iterator[tuple[str, ir.Module, np.ndarray]]:
    halves = [(nn.Conv2d(64, 64, kernel, 1, kernel // 2).half(), (1, 64, 28, 28)) for kernel in (1, 3)]
    for layer, shape in (*float_layers(), *halves):
        image = torch.randn(shape).to(getattr(layer, "weight", torch.empty(0)).dtype)
        module = compile(nn.Sequential(layer, nn.ReLU()).eval(), image, fold_permutes=False)
        yield f"{layer} on {list(shape)}, {image.dtype}", module, image.numpy()
    for side, channels in ((32, 16), (16, 64)):
        yield f"int8, {channels} channels of {side}", *integer_convolution(side, channels)


def candidates_of(module: ir.Module, rank: int) -> Iterator[tuple[str, list[float], bytes]]:
    """Each candidate with the ops of this package's own lowering, and without them if it is then another."""
    (function,) = public_functions(module).values()
    seen = set()
    for lowered_to in (LINALG, None):
        options_for = Options.of(lowered_to, fast_math=True).to_native
        for name, work in native.candidate_costs(function.operation, options_for()).items():
            if (name, *work) in seen:
                continue
            seen.add((name, *work))
            copy = clone(module)
            options = options_for()
            # The parts of a transposed convolution have candidates of their own.
            options.rewrites_off = (
                [] if "transposed" in name else ["convolution-as-matmul", *candidates().keys() - {name}]
            )
            if name != _AS_WRITTEN:
                options.rewrites_every_layer = True
                options.input_layouts = options.output_layouts = {0: (0, *range(2, rank), 1)}
            native.fold_permutes(copy.operation, options)
            yield name, work, bytecode(lowering.lower(copy, LINALG))


def measure(cpu: str, seconds: float) -> list[Sample]:
    """A shared machine has slow periods, so each time is scaled by that of a matmul in the same rounds."""
    samples, paces = [], []
    square = torch.randn(256, 256)
    for layer, module, image in track(list(programs()), "Timing layers", auto_refresh=False, transient=True):
        names, works, modules = zip(*candidates_of(module, image.ndim), strict=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            binaries = list(pool.map(partial(compile_cached, flags="default", cpu=cpu), modules))
        images = [image if name == _AS_WRITTEN else np.moveaxis(image, 1, -1).copy() for name in names]
        rivals = {index: LoadedModel(binary, [images[index]]).run for index, binary in enumerate(binaries)}
        times = take_turns({**rivals, -1: lambda: square @ square}, seconds, fewest_rounds=3)
        paces.append(min(times[-1]))
        for index in rivals:
            samples.append(Sample(layer, names[index], works[index], speedup(times[index], times[-1])[1]))
    return [replace(sample, nanoseconds=1e9 * min(paces) * sample.nanoseconds) for sample in samples]


def fit(samples: list[Sample]) -> np.ndarray:
    """By relative error. A call's own overhead is one more unknown, which no choice depends on."""
    work = np.array([[*sample.work, 1] for sample in samples])
    times = np.array([sample.nanoseconds for sample in samples])
    scales = times
    # Dividing by the measured times alone would favour prices that are too low.
    for _ in range(20):
        rows = work / scales[:, None]
        norms = np.linalg.norm(rows, axis=0) + 1e-30
        prices = nnls(rows / norms, times / scales)[0] / norms
        scales = np.sqrt(times * (work @ prices))
    return prices[:-1]


def regret(samples: list[Sample], prices: np.ndarray) -> list[float]:
    """For each layer, the time of the candidate that the prices choose over that of the fastest."""
    layers = [[s for s in samples if s.layer == layer] for layer in dict.fromkeys(s.layer for s in samples)]
    return [
        min(layer, key=lambda s: prices @ s.work).nanoseconds / min(s.nanoseconds for s in layer)
        for layer in layers
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", default="host", help="as LLVM names it; x86-64-v3 has AVX2 and no AVX-512")
    parser.add_argument("--seconds", type=float, default=0.5, help="time spent on each layer's rounds")
    parser.add_argument("--json", type=Path, help="also write the samples to this file")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    samples = measure(options.cpu, options.seconds)
    if options.json:
        options.json.write_text(json.dumps(samples, default=asdict))
    prices = fit(samples)
    print(
        to_toml(
            Target(prices={name: float(f"{p:.2g}") for name, p in zip(native.PRICES, prices, strict=True)})
        )
    )
    for name, values in {"these prices": prices, "the preset's": np.array([*native.PRICES.values()])}.items():
        ratios = regret(samples, values)
        print(
            f"# With {name}, a layer takes {statistics.geometric_mean(ratios):.2f} times as long as its "
            f"fastest candidate, and at worst {max(ratios):.2f} times, over {len(ratios)} layers."
        )


if __name__ == "__main__":
    main()
