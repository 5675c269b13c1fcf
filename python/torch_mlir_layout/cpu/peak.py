"""A function that only multiplies and adds in float32, so that its time shows the processor's peak."""

from iree.compiler import ir

from ..hosts import IREE
from ..targets import Target
from .expressions import Load
from .indices import Axis
from .kernel import Kernel, Result
from .loops import Vector
from .machine import Machine
from .program import Program
from .reader import Reader
from .vectors import evaluate, write

STEPS = 1 << 20
"""How often it multiplies each entry of its argument."""
_SPARE_REGISTERS = 3


def peak_module(machine: Machine) -> ir.Module:
    """Each vector of its argument stays in a register, and waits for no other."""
    lane, count = Axis(machine.vector_bytes // 4), machine.registers - _SPARE_REGISTERS
    result, vector = Result("f32", count * lane.size), Vector({}, lane)
    kind = f"tensor<{result.count}xf32>"
    with IREE.new_context(), ir.Location.unknown():
        module = ir.Module.parse(f"func.func @peak(%x: {kind}) -> {kind} {{ return %x : {kind} }}")
        block, program = module.body.operations[0].regions[0].blocks[0], Program(module, machine, Target())
        program.reader, end = Reader(block, set()), block.operations[0].operation
        kernel, places = Kernel(program, end), [i * lane.size + lane for i in range(count)]
        first = [evaluate(kernel, Load("f32", place, block.arguments[0]), vector) for place in places]
        sums = kernel.fold(
            [Axis(STEPS)], first, lambda _, old: [kernel("vector.fma", x.type, x, first[0], x) for x in old]
        )
        for value, place in zip(sums, places, strict=True):
            write(kernel, value, result, place, vector)
        end.operands[0] = kernel.dispatch("peak")[result]
    return module
