"""Compiles a module for the host and calls it with numpy arrays."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from torch_mlir import ir

from ..lowering import dialects_in, lower, to_backend, to_linalg
from ..mlir.modules import clone, public_functions
from ..mlir.signature import Signature
from .function import CompiledFunction
from .iree import IreeEngine
from .jit import JitEngine
from .tosa import TosaEngine

__all__ = ["Engine", "Function", "load", "load_all"]

Engine = Literal["jit", "iree", "tosa"]
Function = Callable[..., tuple[np.ndarray, ...]]


def load(
    module: ir.Module,
    *,
    engine: Engine = "jit",
    function: str | None = None,
    iree_flags: Sequence[str] = (),
    cache_dir: str | Path | None = None,
) -> CompiledFunction:
    """Compile `module` and return one of its functions. The module is not changed.

    Args:
        module: Torch-dialect (raw or backend), linalg-on-tensors, TOSA or StableHLO IR.
        engine: "jit", torch-mlir's own ExecutionEngine; "iree", on one CPU thread; or "tosa", the TOSA
            reference model, for torch-dialect and TOSA IR.
        function: The function's name; needed only if several are public.
        iree_flags: Further flags for IREE's compiler.
        cache_dir: A folder in which IREE keeps its binaries, so that it compiles no module twice.

    Returns:
        A callable that takes numpy arrays and returns a tuple of them. Scalars have rank 0.
        If the model has state, the callable carries it in `.state`, and `.reset()` starts it afresh.
    """
    name = choose_function(module, function)
    return load_all(module, engine=engine, iree_flags=iree_flags, cache_dir=cache_dir)[name]


def load_all(
    module: ir.Module,
    *,
    engine: Engine = "jit",
    iree_flags: Sequence[str] = (),
    check_bounds: bool = False,
    cache_dir: str | Path | None = None,
) -> dict[str, CompiledFunction]:
    """Like `load`, but return every public function, by name, from one compilation.

    With `check_bounds`, the JIT raises `ExecutionError` rather than read outside a tensor.
    """
    if engine not in get_args(Engine):
        raise ValueError(f"unknown engine {engine!r}; expected jit, iree or tosa")
    if iree_flags and engine != "iree":
        raise ValueError('iree_flags needs engine="iree"')
    for function in public_functions(module).values():
        Signature.of(function)  # It refuses a type that cannot be passed, before the slow part.
    compiled: JitEngine | IreeEngine | TosaEngine
    if engine == "tosa":
        compiled = TosaEngine(_to_tosa(clone(module)))
    elif engine == "iree":
        compiled = IreeEngine(to_linalg(clone(module)), iree_flags, Path(cache_dir) if cache_dir else None)
    else:
        compiled = JitEngine(to_linalg(clone(module)), check_bounds)

    # The signatures come from before lowering, which forgets which integers are unsigned.
    return {
        name: CompiledFunction(function, partial(compiled.call, name))
        for name, function in public_functions(module).items()
    }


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
    return lower(to_backend(module, output_type="tosa"), "tosa") if "torch" in dialects else module
