"""Lets each nest add up its ticks and its multiplications, for `profile` and `tune`, on one thread only."""

from typing import Any

from iree.compiler import ir

from .indices import Index
from .kernel import Kernel, Result

READ_CLOCK = "torch_layout_clock"
"""The function that gives the ticks of each layer so far, and its multiplications.

Each of the two results has one entry before the first layer's. That of the ticks is the counter as a nest
last saw it.
"""
_COUNTERS = {"x86_64": "llvm.readcyclecounter"}
_TOTALS: dict[str, Any] = {"global": "@torch_layout_totals"}
# This is a predicate of arith.cmpi.
_EQUAL = "0 : i64"


class Clock:
    def __init__(self, module: ir.Module, layers: int) -> None:
        self._count = count = layers + 1
        self._type, half = f"tensor<{2 * count}xi64>", f"tensor<{count}xi64>"
        self._counted: dict[int, Index] = {}
        text = f"""
        util.global private mutable {_TOTALS["global"]} = dense<0> : {self._type}
        func.func @{READ_CLOCK}() -> ({half}, {half}) {{
          %totals = util.global.load {_TOTALS["global"]} : {self._type}
          %ticks = tensor.extract_slice %totals[0] [{count}] [1] : {self._type} to {half}
          %work = tensor.extract_slice %totals[{count}] [{count}] [1] : {self._type} to {half}
          return %ticks, %work : {half}, {half}
        }}"""
        parsed = ir.Module.parse(text)
        for op in reversed(list(parsed.body.operations)):
            op.move_before(module.body.operations[0])

    def now(self, kernel: Kernel) -> ir.Value:
        return kernel.intrinsic(_COUNTERS.get(kernel.machine.architecture, "llvm.readsteadycounter"), "i64")

    def stop(self, kernel: Kernel, start: ir.Value, layer: int) -> Result:
        """Returns the result that the dispatch then hands to `keep`."""
        result = Result("i64", 2 * self._count, kernel.host("util.global.load", self._type, **_TOTALS))
        end, memory = self.now(kernel), kernel.buffer(result, "i64")[0]
        slot = kernel.argument(kernel.host.index(layer + 1))
        _add(kernel, memory, slot, kernel("arith.subi", "i64", end, start))
        kernel.create("memref.store", [], end, memory, kernel.index(0))

        # A layer may have several dispatches, and each of those several workgroups.
        whole = kernel.program.layers[layer].multiplications
        new, self._counted[layer] = whole - self._counted.get(layer, 0), whole
        work = kernel("arith.index_cast", "i64", kernel.argument(kernel.host.index(new)))
        group = kernel("stream.dispatch.workgroup.id", "index", dimension="0 : index")
        for _ in kernel.when(kernel("arith.cmpi", "i1", group, kernel.index(0), predicate=_EQUAL)):
            _add(kernel, memory, kernel("arith.addi", "index", slot, kernel.index(self._count)), work)
        return result

    def keep(self, kernel: Kernel, totals: ir.Value) -> None:
        kernel.host.create("util.global.store", [], totals, **_TOTALS)


def _add(kernel: Kernel, memory: ir.Value, slot: ir.Value, amount: ir.Value) -> None:
    total = kernel("arith.addi", "i64", kernel("memref.load", "i64", memory, slot), amount)
    kernel.create("memref.store", [], total, memory, slot)
