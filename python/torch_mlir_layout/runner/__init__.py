"""Loads a .vmfb file, or compiles a module for the host, and calls it with arrays.

What only a module needs is imported when one is given, since a file needs neither PyTorch nor torch-mlir.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from ..hosts import IREE, host_of
from ..mlir.modules import clone, public_functions
from .declaration import Declaration
from .function import CompiledFunction
from .iree import MAX_THREADS
from .vmfb import functions_in, read_vmfb

if TYPE_CHECKING:
    from torch_mlir import ir

__all__ = ["Engine", "Function", "load", "load_all"]

Engine = Literal["jit", "iree", "tosa"]
Function = Callable[..., tuple[np.ndarray, ...]]


def load(
    module: ir.Module | str | os.PathLike[str],
    *,
    engine: Engine | None = None,
    function: str | None = None,
    iree_flags: Sequence[str] = (),
    cache_dir: str | Path | None = None,
    threads: int = 1,
) -> CompiledFunction:
    """Compile `module` and return one of its functions. The module is not changed.

    Args:
        module: Torch-dialect (raw or backend), linalg-on-tensors, TOSA or StableHLO IR; a module of
            IREE's, as the output type "iree" is; or the path of a .vmfb file, which is compiled already.
        engine: "jit", torch-mlir's own ExecutionEngine, which is the default for its IR; "iree"; or "tosa",
            the TOSA reference model, for torch-dialect and TOSA IR.
        function: The function's name; needed only if several are public.
        iree_flags: Flags for IREE's compiler, beside those that `build` gives it.
        cache_dir: A folder in which IREE keeps its binaries, so that it compiles no module twice.
        threads: The number of threads that IREE runs on.

    Returns:
        A callable that takes arrays, by position or by name, and returns a tuple of NumPy arrays.
        If the model has state, the callable carries it in `.state`, and `.reset()` starts it afresh.
    """
    if not isinstance(module, str | os.PathLike) and host_of(module) is not IREE:
        function = choose_function(public_functions(module), function)
    functions = load_all(module, engine=engine, iree_flags=iree_flags, cache_dir=cache_dir, threads=threads)
    return functions[choose_function(functions, function)]


def load_all(
    module: ir.Module | str | os.PathLike[str],
    *,
    engine: Engine | None = None,
    iree_flags: Sequence[str] = (),
    check_bounds: bool = False,
    cache_dir: str | Path | None = None,
    threads: int = 1,
) -> dict[str, CompiledFunction]:
    """Like `load`, but return every public function, by name, from one compilation.

    With `check_bounds`, the JIT raises `ExecutionError` rather than read outside a tensor.
    """
    if engine not in (None, *get_args(Engine)):
        raise ValueError(f"unknown engine {engine!r}; expected jit, iree or tosa")
    check_threads(threads)
    if isinstance(module, str | os.PathLike):
        if engine not in (None, "iree") or iree_flags:
            raise ValueError(f"{module} is compiled already, so it takes no other engine and no iree_flags")
        return read_vmfb(module, threads)
    if host_of(module) is IREE and (engine := engine or "iree") != "iree":
        raise ValueError(f"only IREE runs a module of IREE's, so it cannot take the engine {engine}")
    for name, is_given in {"iree_flags": iree_flags, "threads": threads > 1}.items():
        if is_given and engine != "iree":
            raise ValueError(f'{name} needs engine="iree"')
    from .compiling import to_vmfb
    from .jit import JitEngine
    from .lowered import to_linalg, to_tosa
    from .tosa import TosaEngine

    # This refuses a type that cannot be passed, before the slow part.
    declarations = {name: Declaration.of(function) for name, function in public_functions(module).items()}
    if engine == "iree":
        return functions_in(to_vmfb(module, iree_flags, Path(cache_dir) if cache_dir else None), threads)
    copy = clone(module)
    compiled = TosaEngine(to_tosa(copy)) if engine == "tosa" else JitEngine(to_linalg(copy), check_bounds)
    return {
        name: CompiledFunction(name, one, partial(compiled.call, name)) for name, one in declarations.items()
    }


def check_threads(threads: int) -> None:
    if type(threads) is not int or not 1 <= threads <= MAX_THREADS:
        raise ValueError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")


def choose_function(functions: Collection[str], function: str | None) -> str:
    """The name of the public function that `function` asks for, or of the only one."""
    names = list(functions)
    if not names:
        raise ValueError("the module has no public function")
    if function is None and len(names) > 1:
        raise ValueError(f"the module has several public functions; name one of: {', '.join(names)}")
    if function is not None and function not in names:
        raise ValueError(f"the module has no public function {function!r}; it has: {', '.join(names)}")
    return names[0] if function is None else function
