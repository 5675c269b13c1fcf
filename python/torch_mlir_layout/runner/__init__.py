"""Compiles a module for the host and calls it with numpy arrays."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import numpy as np
from torch_mlir import ir

from ..lowering import dialects_in, lower, to_backend, to_linalg
from ..mlir.modules import clone, public_functions
from .iree import IreeEngine
from .jit import JitEngine
from .signature import Signature
from .tosa import TosaEngine

__all__ = ["Engine", "Function", "load", "load_all"]

Engine = Literal["jit", "iree", "tosa"]
Function = Callable[..., tuple[np.ndarray, ...]]


def load(
    module: ir.Module, *, engine: Engine = "jit", function: str | None = None, iree_flags: Sequence[str] = ()
) -> Function:
    """Compile `module` and return one of its functions. The module is not changed.

    Args:
        module: Torch-dialect (raw or backend), linalg-on-tensors, TOSA or StableHLO IR.
        engine: "jit", torch-mlir's own ExecutionEngine; "iree", on one CPU thread; or "tosa", the TOSA
            reference model, for torch-dialect and TOSA IR.
        function: The function's name; needed only if several are public.
        iree_flags: Further flags for IREE's compiler.

    Returns:
        A callable that takes numpy arrays and returns a tuple of them. Scalars have rank 0.
    """
    name = choose_function(module, function)
    return load_all(module, engine=engine, iree_flags=iree_flags)[name]


def load_all(
    module: ir.Module, *, engine: Engine = "jit", iree_flags: Sequence[str] = (), check_bounds: bool = False
) -> dict[str, Function]:
    """Like `load`, but return every public function, by name, from one compilation.

    With `check_bounds`, the JIT raises `ExecutionError` rather than read outside a tensor.
    """
    if engine not in get_args(Engine):
        raise ValueError(f"unknown engine {engine!r}; expected jit, iree or tosa")
    if iree_flags and engine != "iree":
        raise ValueError('iree_flags needs engine="iree"')
    # Read before lowering, which forgets which integers are unsigned.
    signatures = {name: Signature.of(function) for name, function in public_functions(module).items()}
    compiled: JitEngine | IreeEngine | TosaEngine
    if engine == "tosa":
        compiled = TosaEngine(_to_tosa(clone(module)))
    elif engine == "iree":
        compiled = IreeEngine(to_linalg(clone(module)), iree_flags)
    else:
        compiled = JitEngine(to_linalg(clone(module)), check_bounds)

    def bind(name: str, signature: Signature) -> Function:
        def call(*arguments: Any) -> tuple[np.ndarray, ...]:
            return compiled.call(name, signature, signature.check(arguments))

        return call

    return {name: bind(name, signature) for name, signature in signatures.items()}


def choose_function(module: ir.Module, function: str | None) -> str:
    """The name of the public function that `function` asks for, or of the only one."""
    names = list(public_functions(module))
    if not names:
        raise ValueError("the module has no public function")
    if function is None and len(names) > 1:
        raise ValueError(f"the module has several public functions; name one of: {', '.join(names)}")
    if function is not None and function not in names:
        raise ValueError(f"the module has no public function {function!r}; it has: {', '.join(names)}")
    return names[0] if function is None else function


def _to_tosa(module: ir.Module) -> ir.Module:
    dialects = dialects_in(module)
    if others := dialects & {"linalg", "stablehlo"}:
        raise ValueError(f"the tosa engine cannot run {min(others)}")
    return lower(to_backend(module), "tosa") if "torch" in dialects else module
