"""Runs linalg-on-tensors IR on the ExecutionEngine in the torch-mlir wheel."""

import ctypes
import functools
import threading
from typing import Any

import numpy as np
from torch_mlir import ir
from torch_mlir.dialects import arith, memref  # noqa: F401  (memref names its ops' results)
from torch_mlir.execution_engine import ExecutionEngine

from ..failures import CompileError, ExecutionError, first_line
from ..mlir.builder import Builder
from ..mlir.modules import find_ops, public_functions
from ..mlir.signature import Signature, ValueType
from ..mlir.stages import run_pipeline
from .weights import extract_weights

_STAGE = "compiling for the JIT"

_TO_BUFFERS = (
    "inline",
    "func.func(refback-generalize-tensor-pad,refback-generalize-tensor-concat)",
    "func.func(convert-elementwise-to-linalg,linalg-generalize-named-ops)",
    "func.func(tm-tensor-bufferize)",
    # Copying before each write spares the in-place analysis and keeps the caller's arrays intact.
    "one-shot-bufferize{copy-before-write bufferize-function-boundaries"
    " function-boundary-type-conversion=identity-layout-map}",
    "refback-mlprogram-bufferize",
    "buffer-deallocation-pipeline",
    "convert-bufferization-to-memref",
    "func.func(optimize-allocation-liveness,tm-tensor-to-loops)",
    # A strided memref.copy would call a runtime library that the wheel lacks.
    "func.func(refback-munge-memref-copy)",
)
_TO_LLVM = (
    "func.func(convert-linalg-to-loops)",
    "func.func(convert-complex-to-standard)",
    # LLVM would call helpers for bf16 that the process may not have, so compute it as f32.
    "func.func(math-extend-to-supported-types)",
    "func.func(arith-emulate-unsupported-floats{source-types=bf16 target-type=f32})",
    "func.func(arith-expand{include-bf16})",
    "convert-math-to-funcs",
    "expand-strided-metadata",
    "lower-affine",
    "convert-scf-to-cf",
    "func.func(convert-math-to-llvm)",
    "convert-math-to-libm",
    "finalize-memref-to-llvm",
    "convert-complex-to-llvm",
    "convert-arith-to-llvm",
    "convert-index-to-llvm",
    "convert-ub-to-llvm",
    "convert-func-to-llvm",
    "convert-cf-to-llvm",
    "reconcile-unrealized-casts",
)

_REPORT_FAILURE = "torch_layout_report_failure"
_failure = threading.local()

_free = ctypes.CDLL(None).free
_free.argtypes = [ctypes.c_void_p]
_free.restype = None


@ctypes.CFUNCTYPE(None, ctypes.c_char_p)
def _report_failure(message: bytes) -> None:
    _failure.message = message.decode(errors="replace").strip()


class JitEngine:
    """A compiled module. Compiling consumes the IR."""

    def __init__(self, module: ir.Module, check_bounds: bool) -> None:
        self._symbols = _export_functions(module)
        run_pipeline(module, _STAGE, ",".join(_TO_BUFFERS))
        if check_bounds:
            run_pipeline(module, _STAGE, "generate-runtime-verification{verbose-level=0}")
            _excuse_unused_strides(module)
            run_pipeline(module, _STAGE, "canonicalize")
        _check_allocations(module)
        self._weights = extract_weights(module)
        _narrow_doubles_in_two_steps(module)
        run_pipeline(module, _STAGE, ",".join(_TO_LLVM))
        _refuse_unlowered_ops(module)
        _return_from_failed_checks(module)
        try:
            # On a real network LLVM's optimiser takes a hundred times as long as it then saves in a run.
            self._engine = ExecutionEngine(module, opt_level=0)
        except RuntimeError as error:
            raise CompileError(_STAGE, first_line(error)) from None
        self._engine.raw_register_runtime(_REPORT_FAILURE, ctypes.cast(_report_failure, ctypes.c_void_p))
        for symbol, weight in self._weights.items():
            self._engine.raw_register_runtime(symbol, ctypes.c_void_p(weight.ctypes.data))
        self._engine.initialize()
        # The first look-up generates and links the code, which should not wait for the first call.
        if not all(self._engine.raw_lookup(symbol) for symbol in self._symbols.values()):
            raise CompileError(_STAGE, "the code calls a function that this process does not have")

    def call(self, name: str, signature: Signature, arrays: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        arguments = [_pass(array, kind) for array, kind in zip(arrays, signature.arguments, strict=True)]
        results = _results_type(signature.results)()
        # The C interface returns a lone scalar, and writes anything else through a first argument.
        if len(signature.results) == 1 and not signature.results[0].is_tensor:
            arguments.append(ctypes.pointer(results))
        elif signature.results:
            arguments.insert(0, ctypes.pointer(ctypes.pointer(results)))

        _failure.message = None
        self._engine.invoke(self._symbols[name], *arguments)
        if _failure.message is not None:
            raise ExecutionError(f"{name} failed a run-time check: {_failure.message}")

        fields = [(getattr(results, str(index)), kind) for index, kind in enumerate(signature.results)]
        values = tuple(_read(field, kind) for field, kind in fields)
        for allocation in {field.allocated for field, kind in fields if kind.is_tensor}:
            _free(allocation)
        return values


def _excuse_unused_strides(module: ir.Module) -> None:
    """The checks of strides also fail on a dim of size 1, whose stride no access uses."""
    for metadata in find_ops(module.operation, "memref.extract_strided_metadata"):
        for size, stride in zip(metadata.opview.sizes, metadata.opview.strides, strict=True):
            tests = [use.owner.result for use in stride.uses if use.owner.name == "arith.cmpi"]
            for check in [use.owner for test in tests for use in test.uses if use.owner.name == "cf.assert"]:
                with check.location, ir.InsertionPoint(check):
                    unused = arith.cmpi(arith.CmpIPredicate.sle, size, arith.constant(size.type, 1))
                    check.operands[0] = arith.ori(check.operands[0], unused)


def _check_allocations(module: ir.Module) -> None:
    """A call may ask for more than there is, and the code would then write to a null pointer."""
    for allocation in filter(lambda op: len(op.operands), find_ops(module.operation, "memref.alloc")):
        build = Builder.after(allocation)
        address = build("memref.extract_aligned_pointer_as_index", "index", allocation.result)
        null = build("arith.constant", "index", value="0 : index")
        exists = build("arith.cmpi", "i1", address, null, predicate="1 : i64")
        build.create("cf.assert", [], exists, msg='"there is no memory for a tensor of that size"')


def _export_functions(module: ir.Module) -> dict[str, str]:
    """Give each public function a C interface, under a name that no C library function has."""
    symbols = {}
    has_calls = bool(find_ops(module.operation, "func.call"))
    for index, (name, function) in enumerate(public_functions(module).items()):
        symbols[name] = f"torch_layout_entry_{index}"
        if has_calls:
            ir.SymbolTable.replace_all_symbol_uses(name, symbols[name], module.operation)
        ir.SymbolTable.set_symbol_name(function, symbols[name])
        function.attributes["llvm.emit_c_interface"] = ir.UnitAttr.get(module.context)
    return symbols


def _narrow_doubles_in_two_steps(module: ir.Module) -> None:
    """Go from f64 to 16 bits through f32, as PyTorch does. One step needs a helper that may be absent."""
    single = ir.F32Type.get(module.context)
    for op in find_ops(module.operation, "arith.truncf"):
        if isinstance(op.operands[0].type, ir.F64Type) and op.result.type != single:
            op.operands[0] = Builder.before(op)("arith.truncf", single, op.operands[0])


def _refuse_unlowered_ops(module: ir.Module) -> None:
    left = [
        op.name for op in find_ops(module.operation) if not op.name.startswith(("llvm.", "builtin.module"))
    ]
    if left:
        culprit = next((name for name in left if not name.startswith("builtin.")), left[0])
        raise CompileError(_STAGE, f"{culprit} has no lowering to LLVM")


def _return_from_failed_checks(module: ir.Module) -> None:
    """A failed `cf.assert` prints and aborts the process. Have it tell Python and return instead."""
    symbols = ir.SymbolTable(module.operation)
    if "puts" not in symbols:
        return
    ir.SymbolTable.replace_all_symbol_uses("puts", _REPORT_FAILURE, module.operation)
    ir.SymbolTable.set_symbol_name(symbols["puts"], _REPORT_FAILURE)
    for unreachable in find_ops(module.operation, "llvm.unreachable"):
        abort = list(unreachable.block.operations)[-2]
        # What the function returns is never read, so zeros of the right type will do.
        result = str(unreachable.parent.attributes["function_type"].value).removeprefix("!llvm.func<")
        result = result[: result.rindex(" (")]
        with unreachable.location, ir.InsertionPoint(unreachable):
            spelled = f"!llvm.{result}" if result.startswith("struct") else result
            zeros = (
                []
                if result == "void"
                else [ir.Operation.create("llvm.mlir.zero", [ir.Type.parse(spelled)]).result]
            )
            ir.Operation.create("llvm.return", operands=zeros)
        abort.erase()
        unreachable.erase()


@functools.cache
def _descriptor_type(rank: int) -> type[ctypes.Structure]:
    class Descriptor(ctypes.Structure):
        _fields_ = (
            ("allocated", ctypes.c_void_p),
            ("aligned", ctypes.c_void_p),
            ("offset", ctypes.c_int64),
            ("shape", ctypes.c_int64 * rank),
            ("strides", ctypes.c_int64 * rank),
        )

    return Descriptor


@functools.cache
def _results_type(results: tuple[ValueType, ...]) -> type[ctypes.Structure]:
    def field_type(kind: ValueType) -> Any:
        if kind.is_tensor:
            return _descriptor_type(len(kind.shape))
        # An array of words has the scalar's size and alignment, whatever its dtype.
        word = np.ctypeslib.as_ctypes_type(np.dtype(f"u{kind.dtype.alignment}"))
        return word * (kind.dtype.itemsize // kind.dtype.alignment)

    class Results(ctypes.Structure):
        _fields_ = tuple((str(index), field_type(kind)) for index, kind in enumerate(results))

    return Results


def _pass(array: np.ndarray, kind: ValueType) -> Any:
    address = array.ctypes.data
    if not kind.is_tensor:
        return ctypes.c_void_p(address)
    strides = tuple(stride // array.itemsize for stride in array.strides)
    descriptor = _descriptor_type(array.ndim)(address, address, 0, array.shape, strides)
    return ctypes.pointer(ctypes.pointer(descriptor))


def _read(field: Any, kind: ValueType) -> np.ndarray:
    """Copy a result out of the compiled code's memory."""
    if not kind.is_tensor:
        array = np.frombuffer(bytes(field), kind.dtype).reshape(()).copy()
    elif any(size < 0 for size in field.shape):
        raise ExecutionError(f"a result has the sizes {list(field.shape)}: the arguments are too small")
    elif 0 in field.shape:
        array = np.empty(tuple(field.shape), kind.dtype)
    else:
        # A slice of dynamic sizes may come back with the strides of the whole.
        width = kind.dtype.itemsize
        span = 1 + sum((size - 1) * stride for size, stride in zip(field.shape, field.strides, strict=True))
        memory = (ctypes.c_char * (span * width)).from_address(field.aligned + field.offset * width)
        array = np.ndarray(
            tuple(field.shape),
            kind.dtype,
            memoryview(memory),
            0,
            [stride * width for stride in field.strides],
        ).copy()
    # LLVM defines only the lowest bit of a stored i1.
    return np.asarray(array.view(np.uint8) & 1, dtype=np.bool_) if kind.dtype == np.bool_ else array
