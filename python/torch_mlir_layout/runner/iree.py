"""Runs a binary of IREE's on the CPU."""

import ctypes
import os
import re
import weakref
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..failures import ExecutionError, first_line
from ..mlir.signature import Signature, ValueType
from .lock import CallLock

MAX_THREADS = 64
# A kernel may take a megabyte of the stack, and a worker has an eighth of that by default.
_WORKER_STACK_BYTES = 8 << 20
# A worker that fell asleep after each layer would take longer to wake than a small layer runs.
_SPIN_MICROSECONDS = 20
# It keeps a few buffers for the next call. A large one from malloc would fault on each of its pages anew.
_ALLOCATOR = "caching:*=*;1gib;8"
_ALIGNMENT = 4096
_STATUS_ERRORS = (RuntimeError, ValueError, IndexError)
_ELEMENT_TYPES = {
    "bool": "BOOL_8",
    "bfloat16": "BFLOAT_16",
    "complex64": "COMPLEX_64",
    "complex128": "COMPLEX_128",
}


def import_runtime() -> Any:
    try:
        from iree import runtime
    except ImportError as error:
        raise ImportError("the IREE engine needs: pip install 'torch-mlir-layout[iree]'") from error
    return runtime


def new_device(runtime: Any, threads: int) -> Any:
    """It has a driver of its own, since a driver reads the flags only once and its devices share memory."""
    if threads > 1:
        runtime.flags.parse_flags(
            f"--task_topology_group_count={threads}",
            f"--task_worker_stack_size={_WORKER_STACK_BYTES}",
            f"--task_worker_spin_us={_SPIN_MICROSECONDS}",
        )
    driver = runtime._binding.create_hal_driver("local-task" if threads > 1 else "local-sync")
    return driver.create_default_device(allocators=[_ALLOCATOR])


def load_module(runtime: Any, instance: Any, binary: bytes) -> Any:
    """NumPy asks Linux for huge pages, from which the weights are read faster."""
    memory = np.empty(len(binary) + _ALIGNMENT, np.uint8)
    aligned = memory[-memory.ctypes.data % _ALIGNMENT :][: len(binary)]
    aligned[:] = np.frombuffer(binary, np.uint8)
    return runtime.VmModule.wrap_buffer(instance, aligned)


@dataclass(frozen=True)
class _OnDevice:
    view: Any
    dtype: np.dtype
    device: Any
    """It has to outlive its buffers."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if 0 in self.view.shape:
            return np.empty(self.view.shape, self.dtype)
        data = self.view.map().asarray([self.view.byte_length], np.dtype(np.uint8))
        return data.view(self.dtype).reshape(self.view.shape).copy()


@cache
def _consumed_arguments(declaration: str) -> list[int]:
    return list(map(int, re.findall(r"%input(\d+): [^%]*iree\.abi\.consume", declaration)))


class IreeEngine:
    """A loaded binary. Its calls take turns, since a context of IREE's runs one at a time."""

    def __init__(self, binary: bytes, threads: int = 1) -> None:
        self._runtime = runtime = import_runtime()
        instance = runtime.VmInstance()
        self._device = new_device(runtime, threads)
        self.module = load_module(runtime, instance, binary)
        modules = [runtime.create_hal_module(instance, self._device), self.module]
        try:
            self._context = runtime.VmContext(instance, modules)
        except _STATUS_ERRORS as error:
            raise ExecutionError(f"the runtime refuses the binary: {first_line(error)}") from None
        self._lock, self._threads = CallLock(), threads
        _engines.add(self)

    def call(self, name: str, signature: Signature, arrays: list[Any]) -> tuple[Any, ...]:
        """State that is written where it lies stays on the device. Any other might share its buffer."""
        if self._threads > 1 and self in _inherited:
            raise ExecutionError("the function's threads are gone after a fork; load it in this process")
        with self._lock:
            return self._invoke(name, signature, arrays)

    def _invoke(self, name: str, signature: Signature, arrays: list[Any]) -> tuple[Any, ...]:
        function = self.module.lookup_function(name)
        arguments = self._runtime.VmVariantList(len(arrays))
        for array, kind in zip(arrays, signature.arguments, strict=True):
            if isinstance(array, _OnDevice):
                arguments.push_ref(array.view)
            elif kind.is_tensor:
                arguments.push_ref(self._upload(array))
            elif array.dtype.kind in "biu":
                arguments.push_int(int(array))
            else:
                arguments.push_float(float(array))
        results = self._runtime.VmVariantList(len(signature.results))
        try:
            self._context.invoke(function, arguments, results)
        except _STATUS_ERRORS as error:
            cause = first_line(error).rpartition("FAILED_PRECONDITION; ")[2].rstrip("; ")
            raise ExecutionError(f"{name} failed a run-time check: {cause}") from None
        values = [self._result(results, index, kind) for index, kind in enumerate(signature.results)]
        consumed = _consumed_arguments(function.reflection.get("iree.abi.declaration", ""))
        stays = {index - len(arrays) for index in consumed if index >= len(arrays) - signature.states}
        return tuple(v if index in stays else np.asarray(v) for index, v in enumerate(values, -len(values)))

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

    def _result(self, results: Any, index: int, kind: ValueType) -> Any:
        if not kind.is_tensor:
            return np.asarray(results.get_variant(index)).astype(kind.dtype)
        return _OnDevice(results.get_as_object(index, self._runtime.HalBufferView), kind.dtype, self._device)


_engines: "weakref.WeakSet[IreeEngine]" = weakref.WeakSet()
_inherited: set[IreeEngine] = set()


def _keep_inherited_engines() -> None:
    """They are never freed, not even at exit: a device would wait for threads that a fork does not copy."""
    _inherited.update(_engines)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_inherited))


os.register_at_fork(after_in_child=_keep_inherited_engines)
