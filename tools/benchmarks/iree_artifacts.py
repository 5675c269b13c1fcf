"""Compiles linalg IR with IREE for the host, keeps the binaries under build/, and loads them."""

import hashlib
import platform
import threading
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import numpy as np
from iree import compiler, runtime
from iree.runtime._binding import create_hal_driver

CACHE = Path(__file__).resolve().parents[2] / "build" / "iree-cache"

_HOST = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
)
# With data tiling, some attention layers pass IREE's default limit on the stack, which is 32 KiB.
_O3 = ("--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-stack-allocation-limit=1048576")
PRESETS = {
    "default": _HOST,
    "O3": (*_HOST, *_O3),
    "im2col": (*_HOST, *_O3, "--iree-global-opt-use-im2col-for-convs"),
}


def compile_cached(bytecode: bytes, preset: str) -> Path:
    """Return the module's binary. The IR itself is the key, so a changed pass finds no stale entry."""
    key = hashlib.sha256(bytecode)
    processor = _processor_features()
    key.update(repr((PRESETS[preset], metadata.version("iree-base-compiler"), processor)).encode())
    path = CACHE / f"{key.hexdigest()[:24]}.vmfb"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{threading.get_ident()}.partial")
        compiler.compile_str(bytecode, extra_args=PRESETS[preset], output_file=str(partial))
        partial.replace(path)
    return path


def _processor_features() -> str:
    """Binaries use all the host's instructions, so they must not be reused on another kind of processor."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return next((line for line in lines if line.startswith(("flags", "Features"))), platform.processor())


class LoadedModel:
    """A binary on one CPU thread, with its inputs already on the device."""

    def __init__(self, path: Path, inputs: Sequence[np.ndarray]) -> None:
        # The devices of a driver share its allocator, and so their statistics.
        config = runtime.Config(device=create_hal_driver("local-sync").create_default_device())
        self._allocator = config.device.allocator
        self._context = runtime.SystemContext(config=config)
        module = runtime.VmModule.copy_buffer(config.vm_instance, path.read_bytes())
        self._context.add_vm_module(module)
        self._main = self._context.modules[module.name]["main"]
        self._inputs = [runtime.asdevicearray(config.device, array) for array in inputs]

    def run(self) -> runtime.DeviceArray:
        return self._main(*self._inputs)

    def result(self) -> np.ndarray:
        return np.array(self.run().to_host())

    def peak_bytes(self) -> int:
        """Of its own device's allocator, so far."""
        statistics = self._allocator.statistics
        return statistics["host_bytes_peak"] + statistics["device_bytes_peak"]
