"""Takes linalg to IREE's input, in which each layer is a loop nest of vector ops. docs/cpu.md explains it.

All that knows IREE's compiler is in this folder. Only this file and `compiler` can be imported without it.
"""

from __future__ import annotations

import io
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..hosts import IREE, host_of
from ..lowering.linalg import FAST_MATH
from ..mlir.modules import find_ops
from ..mlir.stages import stage
from ..targets import Target
from .compiler import all_flags, compiler_path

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

    module, layers = linalg, []
    if host_of(linalg) is not IREE:
        linalg.operation.write_bytecode(file := io.BytesIO())
        with stage("handing the module to IREE", context := IREE.new_context()):
            module = IREE.ir.Module.parse(file.getvalue(), context)
    if FAST_MATH in module.operation.attributes:
        target = replace(target, fast_math=True)
    with module.context, module.operation.location:
        if machine := machine_for(all_flags(target.iree_flags or ())):
            program = Program(module, machine, target)
            if is_timed:
                program.clock = Clock(module, len(find_ops(module.operation, "linalg.")))
            add_nests(program)
            layers = program.layers
        work_around(module.operation)
    return Scheduled(module, layers)
