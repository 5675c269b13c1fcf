"""Runs a binary of IREE's on the CPU."""

import ctypes
import os
import time
import weakref
from collections.abc import Sized
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..failures import ExecutionError, first_line
from ..mlir.signature import Signature, ValueType
from .arguments import ALIGNMENT, aligned_bytes
from .declaration import IREES_DECLARATION, Declaration, irees_entries
from .lock import CallLock

MAX_THREADS = 64
# A kernel may take a megabyte of the stack, and a worker has an eighth of that by default.
_WORKER_STACK_BYTES = 8 << 20
# A worker that fell asleep after each layer would take longer to wake than a small layer runs.
_SPIN_MICROSECONDS = 20
# It keeps a few buffers for the next call. A large one from malloc would fault on each of its pages anew.
_ALLOCATOR = "caching:*=*;1gib;8"
_SECONDS_TO_RETURN = 5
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


@dataclass(frozen=True)
class _OnDevice:
    view: Any
    dtype: np.dtype
    device: Any
    """It has to outlive its buffers."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if 0 in self.view.shape:
            return np.empty(self.view.shape, self.dtype)
        # The buffer may be an argument's or a weight's. An aligned copy can go into the next call as it is.
        copied = aligned_bytes(self.view.byte_length)
        copied[:] = self.view.map().asarray([len(copied)], copied.dtype)
        return copied.view(self.dtype).reshape(self.view.shape)


@cache
def _consumed_arguments(declaration: str) -> list[int]:
    arguments, _ = irees_entries(declaration)
    return [index for index, (*_, attributes) in enumerate(arguments) if "iree.abi.consume" in attributes]


@cache
def _element_type(dtype: np.dtype) -> Any:
    name = _ELEMENT_TYPES.get(dtype.name, f"{'INT' if dtype.kind in 'iu' else 'FLOAT'}_{8 * dtype.itemsize}")
    return getattr(import_runtime().HalElementType, name)


def _wait_until_returned(borrowed: Sized) -> None:
    """A worker may drop an argument after its call, which takes the GIL. A device that ends holds the GIL,
    and would wait for that worker for ever.
    """
    deadline = time.monotonic() + _SECONDS_TO_RETURN
    while len(borrowed) and time.monotonic() < deadline:
        time.sleep(1e-4)


class IreeEngine:
    """A loaded binary. A context of IREE's runs one call at a time, so it has one for each call under way."""

    def __init__(self, binary: memoryview, threads: int = 1) -> None:
        """`binary` starts at a page, and is not copied."""
        self._runtime = runtime = import_runtime()
        self._instance, self._device = runtime.VmInstance(), new_device(runtime, threads)
        self.module = runtime.VmModule.wrap_buffer(self._instance, binary)
        self._modules = [runtime.create_hal_module(self._instance, self._device), self.module]
        usage = runtime.BufferUsage.DEFAULT | runtime.BufferUsage.MAPPING
        self._placement = {"memory_type": runtime.MemoryType.DEVICE_LOCAL, "allowed_usage": usage}
        self._idle, self._lock, self._threads = [self._new_context()], CallLock(), threads
        self._borrowed = weakref.WeakValueDictionary[int, Any]()
        weakref.finalize(self, _wait_until_returned, self._borrowed)
        _engines.add(self)

    def _new_context(self) -> Any:
        try:
            return self._runtime.VmContext(self._instance, self._modules)
        except _STATUS_ERRORS as error:
            raise ExecutionError(f"the runtime refuses the binary: {first_line(error)}") from None

    def call(self, name: str, declaration: Declaration, _: Signature, arrays: list[Any]) -> tuple[Any, ...]:
        """State that is written where it lies stays on the device. Any other might share its buffer."""
        if self._threads > 1 and self in _inherited:
            raise ExecutionError("the function's threads are gone after a fork; load it in this process")
        with self._lock.shared() if declaration.is_reentrant else self._lock:
            try:
                context = self._idle.pop()
            except IndexError:
                context = self._new_context()
            try:
                return self._invoke(context, name, declaration, arrays)
            finally:
                self._idle.append(context)

    def _invoke(
        self, context: Any, name: str, declaration: Declaration, arrays: list[Any]
    ) -> tuple[Any, ...]:
        function, signature = self.module.lookup_function(name), declaration.signature
        arguments, only_read = self._runtime.VmVariantList(len(arrays)), set(declaration.only_read)
        for index, (array, kind) in enumerate(zip(arrays, signature.arguments, strict=True)):
            if isinstance(array, _OnDevice):
                arguments.push_ref(array.view)
            elif kind.is_tensor:
                arguments.push_ref(self._upload(array, index in only_read))
            elif array.dtype.kind in "biu":
                arguments.push_int(int(array))
            else:
                arguments.push_float(float(array))
        results = self._runtime.VmVariantList(len(signature.results))
        try:
            context.invoke(function, arguments, results)
        except _STATUS_ERRORS as error:
            cause = first_line(error).rpartition("FAILED_PRECONDITION; ")[2].rstrip("; ")
            raise ExecutionError(f"{name} failed a run-time check: {cause}") from None
        values = [self._result(results, index, kind) for index, kind in enumerate(signature.results)]
        consumed = (
            _consumed_arguments(function.reflection.get(IREES_DECLARATION, "")) if signature.states else ()
        )
        stays = {index - len(arrays) for index in consumed if index >= len(arrays) - signature.states}
        return tuple(v if index in stays else np.asarray(v) for index, v in enumerate(values, -len(values)))

    def _upload(self, array: np.ndarray, is_only_read: bool) -> object:
        # Python's buffer protocol has no bfloat16, so hand over untyped items of the same size.
        items, kind, allocator = (
            array.view(f"V{array.itemsize}"),
            _element_type(array.dtype),
            self._device.allocator,
        )
        address, _ = array.__array_interface__["data"]
        if is_only_read and array.size and not address % ALIGNMENT:
            # IREE takes only a buffer that may be written. The caller holds the array until the call is over.
            memory = (
                (ctypes.c_char * array.nbytes).from_address(address) if not array.flags.writeable else items
            )
            if self._threads > 1:
                self._borrowed[id(memory)] = memory
            buffer = allocator.import_host_allocation(memory, **self._placement)
            return self._runtime.HalBufferView(buffer, array.shape, kind)
        return allocator.allocate_buffer_copy(
            device=self._device, buffer=items, element_type=kind, **self._placement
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
