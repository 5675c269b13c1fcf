"""Compiles linalg with IREE alone, keeps the binaries under build/, and loads them to be measured."""

import io
import re
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from iree import compiler, runtime
from torch_mlir import ir

from torch_mlir_layout.mlir.stages import run_pipeline
from torch_mlir_layout.runner.iree import new_device
from torch_mlir_layout.runner.vmfb import page_aligned
from torch_mlir_layout.system.cache import cached

CACHE = Path(__file__).resolve().parents[2] / "build" / "benchmark-cache"
LINALG = "linalg-on-tensors"


def processor() -> str:
    """A virtual machine may give many processors one name, so this has the numbers too."""
    pattern = r"^(model name|cpu family|model|CPU implementer|CPU part)\s*: (.*)"
    fields = dict(re.findall(pattern, Path("/proc/cpuinfo").read_text(), re.M))
    return ", ".join([fields.pop("model name", "CPU"), *map(" ".join, fields.items())])


def compile_plain(lowered: ir.Module, cpu: str = "host", cache: Path | None = CACHE) -> bytes:
    """Compile at IREE's default flags, with none of the plugin's loop nests."""
    # Locations name source lines, which would change the cache's key with every edit.
    run_pipeline(lowered, "stripping locations", "strip-debuginfo")
    lowered.operation.write_bytecode(stream := io.BytesIO())
    bytecode, flags = stream.getvalue(), [f"--iree-llvmcpu-target-cpu={cpu}"]
    build = partial(compiler.compile_str, bytecode, target_backends=["llvm-cpu"], extra_args=flags)
    key = [bytecode, *map(str.encode, (cpu, processor(), version("iree-base-compiler")))]
    return cached(cache, key, build) if cache else build()


class LoadedModel:
    """A binary with its inputs already on the device."""

    def __init__(self, binary: bytes, inputs: Sequence[np.ndarray], threads: int = 1) -> None:
        config = runtime.Config(device=new_device(runtime, threads))
        self._allocator = config.device.allocator
        self._context = runtime.SystemContext(config=config)
        module = runtime.VmModule.wrap_buffer(config.vm_instance, page_aligned(binary))
        self._context.add_vm_module(module)
        self._weight_bytes = sum(
            sign * self._allocator.statistics[f"{side}_bytes_{kind}"]
            for side in ("host", "device")
            for sign, kind in ((1, "allocated"), (-1, "freed"))
        )
        arguments = (runtime.asdevicearray(config.device, array) for array in inputs)
        self.run = partial(self._context.modules[module.name][module.function_names[0]], *arguments)

    def result(self) -> np.ndarray:
        return np.array(self.run().to_host())

    def peak_bytes(self) -> int:
        """The most that it has allocated at a time so far, but for the weights that it packed on loading."""
        statistics = self._allocator.statistics
        return statistics["host_bytes_peak"] + statistics["device_bytes_peak"] - self._weight_bytes
