"""Runs linalg-on-tensors IR with IREE, compiled for the host CPU, on one thread."""

import io
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch_mlir import ir

from ..failures import CompileError, ExecutionError, first_line
from ..hosts import IREE
from ..mlir.signature import Signature, ValueType
from ..mlir.stages import run_pipeline
from ..system.cache import cached
from ..system.processes import run_tool

_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
)
_ELEMENT_TYPES = {
    "bool": "BOOL_8",
    "bfloat16": "BFLOAT_16",
    "complex64": "COMPLEX_64",
    "complex128": "COMPLEX_128",
}


def _compile(bytecode: bytes, flags: Sequence[str]) -> bytes:
    from iree.compiler.tools.binaries import find_tool

    done = run_tool([find_tool("iree-compile"), "-", *_FLAGS, *flags], input=bytecode)
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        cause = next((line for line in lines if "error" in line), next(iter(lines), ""))
        raise CompileError("compiling with IREE", cause or f"iree-compile exits with {done.returncode}")
    return done.stdout


def _what_else_decides_the_binary(flags: Sequence[str]) -> list[bytes]:
    features = re.findall(
        r"^(?:model name|flags|Features|CPU part).*", Path("/proc/cpuinfo").read_text(), re.M
    )
    return [word.encode() for word in (str(IREE.release), *sorted(set(features)), *_FLAGS, *flags)]


class IreeEngine:
    """A compiled module. Compiling consumes the IR."""

    def __init__(self, module: ir.Module, flags: Sequence[str], cache_dir: Path | None) -> None:
        try:
            from iree import compiler, runtime  # noqa: F401
        except ImportError as error:
            raise ImportError("the IREE engine needs: pip install 'torch-mlir-layout[iree]'") from error

        if cache_dir:
            # Locations name generated files, which differ from one process to the next.
            run_pipeline(module, "compiling with IREE", "strip-debuginfo")
        module.operation.write_bytecode(file := io.BytesIO())
        bytecode = file.getvalue()
        build = partial(_compile, bytecode, flags)
        binary = (
            cached(cache_dir, [bytecode, *_what_else_decides_the_binary(flags)], build)
            if cache_dir
            else build()
        )

        self._runtime = runtime
        instance = runtime.VmInstance()
        self._device = runtime.get_driver("local-sync").create_default_device()
        self._module = runtime.VmModule.copy_buffer(instance, binary)
        self._context = runtime.VmContext(
            instance, [runtime.create_hal_module(instance, self._device), self._module]
        )

    def call(self, name: str, signature: Signature, arrays: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        arguments = self._runtime.VmVariantList(len(arrays))
        for array, kind in zip(arrays, signature.arguments, strict=True):
            if kind.is_tensor:
                arguments.push_ref(self._upload(array))
            elif array.dtype.kind in "biu":
                arguments.push_int(int(array))
            else:
                arguments.push_float(float(array))
        results = self._runtime.VmVariantList(len(signature.results))
        try:
            self._context.invoke(self._module.lookup_function(name), arguments, results)
        except (RuntimeError, ValueError, IndexError) as error:
            raise ExecutionError(f"{name} failed a run-time check: {first_line(error)}") from None
        return tuple(self._download(results, index, kind) for index, kind in enumerate(signature.results))

    def _upload(self, array: np.ndarray) -> object:
        family = "INT" if array.dtype.kind in "iu" else "FLOAT"
        element_type = _ELEMENT_TYPES.get(array.dtype.name, f"{family}_{8 * array.itemsize}")
        # Python's buffer protocol has no bfloat16, so hand over untyped items of the same size.
        return self._device.allocator.allocate_buffer_copy(
            memory_type=self._runtime.MemoryType.DEVICE_LOCAL,
            allowed_usage=self._runtime.BufferUsage.DEFAULT | self._runtime.BufferUsage.MAPPING,
            device=self._device,
            buffer=array.view(f"V{array.itemsize}"),
            element_type=getattr(self._runtime.HalElementType, element_type),
        )

    def _download(self, results: Any, index: int, kind: ValueType) -> np.ndarray:
        if not kind.is_tensor:
            return np.asarray(results.get_variant(index)).astype(kind.dtype)
        view = results.get_as_object(index, self._runtime.HalBufferView)
        if 0 in view.shape:
            return np.empty(view.shape, kind.dtype)
        return (
            view.map()
            .asarray([view.byte_length], np.dtype(np.uint8))
            .view(kind.dtype)
            .reshape(view.shape)
            .copy()
        )
