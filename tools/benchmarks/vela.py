"""Quantizes a program and lowers it with ExecuTorch's Arm back end, and reads Vela's estimates."""

import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch.export import ExportedProgram
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

CHIPS = {"ethos-u55": "ethos-u55-128", "ethos-u85": "ethos-u85-256"}
"""By preset, the configuration that Vela compiles for."""

Inputs = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class Estimate:
    cycles: int
    sram_kib: float
    """The SRAM of the partition that takes most."""
    partitions: int
    on_cpu: list[str]
    """The ops that stay on the CPU, but for quantizes and dequantizes."""


def _spec(preset: str) -> EthosUCompileSpec:
    return EthosUCompileSpec(CHIPS[preset], extra_flags=["--verbose-cycle-estimate"])


def quantize(program: ExportedProgram, preset: str, calibration: Sequence[Inputs]) -> ExportedProgram:
    quantizer = EthosUQuantizer(_spec(preset)).set_global(get_symmetric_quantization_config())
    prepared = prepare_pt2e(program.module(check_guards=False), quantizer)
    with torch.no_grad():
        for inputs in calibration:
            prepared(*inputs)
    return torch.export.export(convert_pt2e(prepared), calibration[0])


def estimate_apart(quantized: ExportedProgram, preset: str) -> Estimate | None:
    """Runs in a process of its own, since Vela crashes on some models. The result is then None."""

    def work() -> None:
        # OpenMP's threads do not survive a fork.
        torch.set_num_threads(1)
        sender.send(estimate(quantized, preset))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    (process := multiprocessing.get_context("fork").Process(target=work)).start()
    sender.close()
    process.join()
    return None if process.exitcode else receiver.recv()


def estimate(quantized: ExportedProgram, preset: str) -> Estimate:
    with _standard_output() as log:
        lowered = to_edge_transform_and_lower(
            quantized,
            partitioner=[EthosUPartitioner(_spec(preset))],
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
        sys.stdout.flush()
        log.seek(0)
        summary = log.read()
    cycles = [int(count) for count in re.findall(r"Total cycles\s+(\d+)", summary)]
    sram = [float(size) for size in re.findall(r"Total SRAM used\s+([\d.]+) KiB", summary)]
    calls = [node.target.__name__ for node in lowered.exported_program().graph.nodes if callable(node.target)]
    on_cpu = [name for name in calls if not any(word in name for word in ("delegate", "getitem", "quantize"))]
    return Estimate(sum(cycles), max(sram, default=0), len(cycles), on_cpu)


@contextmanager
def _standard_output() -> Iterator[IO[str]]:
    """Vela holds on to the `sys.stdout` that it was imported with, so its descriptor is redirected."""
    sys.stdout.flush()
    descriptor = sys.stdout.fileno()
    terminal = os.dup(descriptor)
    with tempfile.TemporaryFile("w+") as log:
        os.dup2(log.fileno(), descriptor)
        try:
            yield log
        finally:
            sys.stdout.flush()
            os.dup2(terminal, descriptor)
            os.close(terminal)
