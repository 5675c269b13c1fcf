"""Compiles linalg-on-tensors IR with IREE, for the host's CPU unless the flags name another."""

import io
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from torch_mlir import ir

from ..failures import CompileError
from ..hosts import IREE
from ..lowering.iree_tiling import NO_DATA_TILING, TILES_THIS_OP
from ..mlir.stages import run_pipeline
from ..system.cache import cached
from ..system.processes import run_tool

HOST_CPU = "--iree-llvmcpu-target-cpu=host"
_BASE_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    HOST_CPU,
    "--iree-input-demote-f64-to-f32=false",
    "--iree-opt-strip-assertions=false",  # O3 would take out the guards.
)
# Some attention layers pass IREE's limits on the stack and on vectors, which only guard against slow code.
_NO_LIMITS = ("--iree-llvmcpu-stack-allocation-limit=1048576", "--iree-llvmcpu-fail-on-large-vector=false")
_O3 = ("--iree-opt-level=O3", "--iree-opt-data-tiling", *_NO_LIMITS)
FLAG_SETS = {"default": _NO_LIMITS, "O3": _O3, "im2col": (*_O3, "--iree-global-opt-use-im2col-for-convs")}


def all_flags(flags: Sequence[str], defaults: Sequence[str] = _BASE_FLAGS) -> list[str]:
    """`flags`, after each of the `defaults` that they do not set."""
    given = {flag.partition("=")[0] for flag in flags}
    return [*(flag for flag in defaults if flag.partition("=")[0] not in given), *flags]


def processor_lines() -> list[str]:
    """What tells this machine's processor from another."""
    text = Path("/proc/cpuinfo").read_text()
    return sorted(set(re.findall(r"^(?:model name|flags|Features|CPU part).*", text, re.M)))


def compile_module(module: ir.Module, flags: Sequence[str], cache_dir: Path | None = None) -> bytes:
    if cache_dir:
        # Locations name generated files, which differ from one process to the next.
        run_pipeline(module, "compiling with IREE", "strip-debuginfo")
    module.operation.write_bytecode(file := io.BytesIO())
    return compile_bytecode(file.getvalue(), flags, cache_dir)


def compile_bytecode(bytecode: bytes, flags: Sequence[str], cache_dir: Path | None = None) -> bytes:
    if NO_DATA_TILING.encode() in bytecode:
        flags = [flag for flag in flags if "data-tiling" not in flag]
    elif TILES_THIS_OP.encode() in bytecode and not any("data-tiling" in flag for flag in flags):
        flags = [*flags, "--iree-opt-data-tiling"]
    build = partial(_run_compiler, bytecode, all_flags(flags))
    if not cache_dir:
        return build()
    words = (str(IREE.release), *processor_lines(), *all_flags(flags))
    return cached(cache_dir, [bytecode, *(word.encode() for word in words)], build)


def _run_compiler(bytecode: bytes, flags: Sequence[str]) -> bytes:
    try:
        from iree.compiler.tools.binaries import find_tool
    except ImportError as error:
        raise ImportError("the IREE engine needs: pip install 'torch-mlir-layout[iree]'") from error

    done = run_tool([find_tool("iree-compile"), "-", *flags], input=bytecode)
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        cause = next((line for line in lines if re.search("error|out of memory|bad_alloc", line)), "")
        raise CompileError(
            "compiling with IREE", cause or next(iter(lines), f"iree-compile exits with {done.returncode}")
        )
    return done.stdout
