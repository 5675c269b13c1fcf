"""Runs iree-compile, for the host's CPU unless the flags name another device."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..failures import CompileError
from ..hosts import IREE
from ..mlir.stages import run_pipeline
from ..system.cache import cached
from ..system.processes import run_tool
from ..system.processor import processor_lines

if TYPE_CHECKING:
    from iree.compiler import ir

FLAGS = "torch_layout.iree_flags"
"""A module that is ready for iree-compile has this attribute, with the flags that it was scheduled for."""
_DEFAULT_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
    "--iree-opt-strip-assertions=false",  # O3 would take out the guards.
    # These would put the paths of source files in the binary.
    "--iree-vm-bytecode-module-strip-source-map=true",
    "--iree-llvmcpu-debug-symbols=false",
    # Some of IREE's own kernels pass these limits, which only guard against slow code.
    "--iree-llvmcpu-stack-allocation-limit=1048576",
    "--iree-llvmcpu-fail-on-large-vector=false",
)


def all_flags(flags: Sequence[str]) -> list[str]:
    """`flags`, after each default that they do not set. Data tiling gives wrong values, and is left out."""
    return [flag for flag in _overridden(_DEFAULT_FLAGS, flags) if "data-tiling" not in flag]


def flags_for(module: ir.Module, flags: Sequence[str]) -> list[str]:
    """`flags`, after each of those that the module was scheduled for that they do not set."""
    return _overridden([flag.value for flag in module.operation.attributes.get(FLAGS, ())], flags)


def _overridden(defaults: Sequence[str], flags: Sequence[str]) -> list[str]:
    given = {flag.partition("=")[0] for flag in flags}
    return [*(flag for flag in defaults if flag.partition("=")[0] not in given), *flags]


def describe_target(flags: Sequence[str]) -> str:
    """The text of the devices that IREE compiles for under these flags."""
    return compile_bytecode(b"", [*flags, "--compile-to=preprocessing"]).decode()


def compile_module(module: ir.Module, flags: Sequence[str], cache_dir: Path | None = None) -> bytes:
    if cache_dir:
        # Locations name generated files, which differ from one process to the next.
        run_pipeline(module, "compiling with IREE", "strip-debuginfo")
    module.operation.write_bytecode(file := io.BytesIO())
    return compile_bytecode(file.getvalue(), flags_for(module, flags), cache_dir)


def compile_bytecode(bytecode: bytes, flags: Sequence[str], cache_dir: Path | None = None) -> bytes:
    build = partial(_run_compiler, bytecode, all_flags(flags))
    if not cache_dir:
        return build()
    words = (str(IREE.release), *processor_lines(), *all_flags(flags))
    return cached(cache_dir, [bytecode, *(word.encode() for word in words)], build)


def compiler_path() -> str:
    try:
        from iree.compiler.tools.binaries import find_tool
    except ImportError as error:
        raise ImportError("compiling for IREE needs: pip install 'torch-mlir-layout[iree]'") from error
    return str(find_tool("iree-compile"))


def _run_compiler(bytecode: bytes, flags: Sequence[str]) -> bytes:
    done = run_tool([compiler_path(), "-", *flags], input=bytecode)
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        cause = next((line for line in lines if re.search("error|out of memory|bad_alloc", line)), "")
        raise CompileError(
            "compiling with IREE", cause or next(iter(lines), f"iree-compile exits with {done.returncode}")
        )
    return done.stdout
