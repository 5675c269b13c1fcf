"""Takes linalg to IREE's input, in which each layer is a loop nest of vector ops. docs/cpu.md explains it.

All that knows IREE's compiler is in this folder. Only this file and `compiler` can be imported without it.
"""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..hosts import IREE, host_of
from ..lowering.channels_last import mark_callers, move_channels_last
from ..lowering.linalg import FAST_MATH, guard_divisions
from ..mlir.modules import find_ops
from ..mlir.stages import stage
from ..targets import Target
from .compiler import FLAGS, all_flags, compile_module, compiler_path

if TYPE_CHECKING:
    from iree.compiler import ir

    from .program import Layer


@dataclass(frozen=True)
class Scheduled:
    module: ir.Module
    """It is of IREE's bindings."""
    layers: list[Layer]


def to_iree(linalg: ir.Module, target: Target, is_timed: bool = False) -> Scheduled:
    """A module of IREE's is changed in place. For a device that is no CPU, the layers stay linalg.

    With `is_timed`, the module also counts the time of each layer, as `clock` says.
    """
    compiler_path()  # It says how to install IREE.
    from .clock import Clock
    from .machine import machine_for
    from .matching import add_nests
    from .program import Program
    from .workarounds import work_around

    module, layers, flags = linalg, [], target.iree_flags or ()
    if host_of(linalg) is not IREE:
        linalg.operation.write_bytecode(file := io.BytesIO())
        module = _parse(file.getvalue())
    if FAST_MATH in module.operation.attributes:
        target = replace(target, fast_math=True)
    with module.context, module.operation.location:
        if machine := machine_for(all_flags(flags)):
            program = Program(module, machine, target)
            if is_timed:
                program.clock = Clock(module, len(find_ops(module.operation, "linalg.")))
            work_around(module.operation, before_nests=True)
            add_nests(program)
            # A polynomial holds values of the IR, which may be gone by now.
            layers = [
                one if isinstance(one.multiplications, int) else replace(one, multiplications=None)
                for one in program.layers
            ]
        work_around(module.operation)
        module.operation.attributes[FLAGS] = IREE.ir.ArrayAttr.get([*map(IREE.ir.StringAttr.get, flags)])
    return Scheduled(module, layers)


def lower_with_iree(module: ir.Module, flags: Sequence[str]) -> ir.Module:
    """The linalg that IREE makes of one of its own modules, with the same care as ours gets."""
    marked = mark_callers(module.operation)
    lowered = _parse(compile_module(module, (*flags, "--compile-to=input", "--emit-mlir-bytecode")))
    # IREE drops the marks, and moves the body of a public function into one with this ending.
    move_channels_last(lowered.operation, marked | {f"{name}$async" for name in marked})
    guard_divisions(lowered.operation)
    return lowered


def _parse(bytecode: bytes) -> ir.Module:
    context = IREE.new_context()
    # After a fork it would wait for threads that only the parent has.
    context.enable_multithreading(False)
    with stage("handing the module to IREE", context):
        return IREE.ir.Module.parse(bytecode, context)
