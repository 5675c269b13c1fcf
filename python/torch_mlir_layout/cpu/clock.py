"""Lets each nest add up the ticks that it takes, for `profile` and `tune`. It is right on one thread only."""

from iree.compiler import ir

from .kernel import Kernel, Result

READ_CLOCK = "torch_layout_clock"
"""The function that gives the counter as a nest last saw it, and then the ticks of each layer so far."""
_COUNTERS = {"x86_64": "llvm.readcyclecounter"}


class Clock:
    def __init__(self, module: ir.Module, layers: int) -> None:
        self._count, self._type = layers + 1, f"tensor<{layers + 1}xi64>"
        text = f"""
        util.global private mutable @torch_layout_ticks = dense<0> : {self._type}
        func.func @{READ_CLOCK}() -> {self._type} {{
          %ticks = util.global.load @torch_layout_ticks : {self._type}
          return %ticks : {self._type}
        }}"""
        parsed = ir.Module.parse(text)
        for op in reversed(list(parsed.body.operations)):
            op.move_before(module.body.operations[0])

    def now(self, kernel: Kernel) -> ir.Value:
        return kernel.intrinsic(_COUNTERS.get(kernel.machine.architecture, "llvm.readsteadycounter"), "i64")

    def stop(self, kernel: Kernel, start: ir.Value, layer: int) -> Result:
        """Returns the result that the dispatch then hands to `keep`."""
        ticks = kernel.host("util.global.load", self._type, **{"global": "@torch_layout_ticks"})
        result, end = Result("i64", self._count, ticks), self.now(kernel)
        memory, slot = kernel.buffer(result, "i64")[0], kernel.argument(kernel.host.index(layer + 1))
        taken = kernel("arith.subi", "i64", end, start)
        total = kernel("arith.addi", "i64", kernel("memref.load", "i64", memory, slot), taken)
        kernel.create("memref.store", [], total, memory, slot)
        kernel.create("memref.store", [], end, memory, kernel.index(0))
        return result

    def keep(self, kernel: Kernel, ticks: ir.Value) -> None:
        kernel.host.create("util.global.store", [], ticks, **{"global": "@torch_layout_ticks"})
