"""Vela's estimates for an Ethos-U, of a .tosa file or by way of ExecuTorch's Arm back end."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from .failures import CompileError
from .system.processes import run_tool
from .targets import Target

if TYPE_CHECKING:
    from torch import Tensor
    from torch.export import ExportedProgram

_COUNTS_CYCLES = "--verbose-cycle-estimate"


@dataclass(frozen=True)
class Estimate:
    cycles: int
    sram_kib: float
    """The SRAM of the partition that takes most."""
    partitions: int
    on_cpu: int
    """The number of ops that stay on the CPU, but for ExecuTorch's quantizes and dequantizes."""

    @classmethod
    def of(cls, summaries: str, on_cpu: int = 0) -> Estimate:
        cycles, sram, left = (
            [float(number) for number in re.findall(pattern, summaries)]
            for pattern in (
                r"Total cycles\s+(\d+)",
                r"Total SRAM used\s+([\d.]+) KiB",
                r"CPU operators = (\d+)",
            )
        )
        return cls(int(sum(cycles)), max(sram, default=0), len(cycles), on_cpu + int(sum(left)))


def vela_path() -> str:
    """It may lie beside this Python, in an environment that is not active."""
    if not (path := shutil.which("vela") or shutil.which("vela", path=Path(sys.executable).parent)):
        raise ImportError("an estimate for an Ethos-U needs: pip install ethos-u-vela")
    return path


def estimate_file(flatbuffer: bytes, target: Target) -> Estimate:
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in (target.vela or {}).items()]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.tosa").write_bytes(flatbuffer)
        command = [vela_path(), "model.tosa", *flags, _COUNTS_CYCLES]
        done = run_tool(command, cwd=folder, stdin=subprocess.DEVNULL, errors="replace")
    if done.returncode != 0 or "Total cycles" not in done.stdout:
        lines = (done.stdout + done.stderr).strip().splitlines()
        raise CompileError("compiling with Vela", lines[-1] if lines else f"it exits with {done.returncode}")
    return Estimate.of(done.stdout)


def compile_spec(target: Target) -> Any:
    try:
        from executorch.backends.arm.ethosu import EthosUCompileSpec
    except ImportError as error:
        raise ImportError("an estimate for a model that is not quantized needs ExecuTorch") from error
    settings = dict(target.vela or {})
    return EthosUCompileSpec(
        *map(settings.get, ("accelerator_config", "system_config", "memory_mode")),
        extra_flags=[_COUNTS_CYCLES],
        config_ini=settings.get("config"),
    )


def quantize(
    program: ExportedProgram, target: Target, samples: Sequence[tuple[Tensor, ...]]
) -> ExportedProgram:
    """With ExecuTorch's own quantizer, at its usual settings."""
    spec = compile_spec(target)
    import torch
    from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    quantizer = EthosUQuantizer(spec).set_global(get_symmetric_quantization_config())
    prepared = prepare_pt2e(program.module(check_guards=False), quantizer)
    with torch.no_grad():
        for inputs in samples:
            prepared(*inputs)
    return torch.export.export(convert_pt2e(prepared), samples[0])


def estimate_program(quantized: ExportedProgram, target: Target) -> Estimate:
    """Vela runs in this process, and crashes on some models."""
    from executorch.backends.arm.ethosu import EthosUPartitioner
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

    with _standard_output() as log:
        lowered = to_edge_transform_and_lower(
            quantized,
            partitioner=[EthosUPartitioner(compile_spec(target))],
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
        sys.stdout.flush()
        log.seek(0)
        summaries = log.read()
    calls = [node.target.__name__ for node in lowered.exported_program().graph.nodes if callable(node.target)]
    return Estimate.of(summaries, sum(not re.search("delegate|getitem|quantize", name) for name in calls))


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
