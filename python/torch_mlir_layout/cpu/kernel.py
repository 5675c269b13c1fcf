"""Builds one dispatch: its executable, its buffers and its workgroups."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from iree.compiler import ir

from ..mlir.builder import Builder
from ..mlir.modules import find_ops
from .expressions import BITS
from .indices import Axis, Index, NoMatch, Point, Size, count, delinearize, divide, product
from .loops import Loops
from .program import Program
from .sizes import is_tensor

# Threads share these out, and each runs over a part of the grid.
_MOST_WORKGROUPS = 32
# A dispatch takes 32 buffers and 64 words, of which an offset or a size is two.
_MOST_ARGUMENTS = 28
_ALIGNMENT = 64


@dataclass(frozen=True, eq=False)
class Result:
    """A flat tensor that a dispatch writes."""

    type: str
    count: Index
    into: ir.Value | None = None
    """A tensor of which it writes only a part."""


@dataclass(frozen=True, eq=False)
class Scratch:
    """Memory that each workgroup has for itself."""

    type: str
    count: Index


def stored_type(kind: str) -> str:
    return "i8" if kind == "i1" else kind


class Kernel(Loops):
    """Its arguments are whatever its body turns out to need. Nothing enters the module before `dispatch`."""

    def __init__(self, program: Program, last: ir.Operation) -> None:
        """The dispatch will come before `last`."""
        self.program, self.machine = program, program.machine
        self.host = Loops(ir.InsertionPoint(last), last.location)
        self._executable = ir.Operation.parse(_EXECUTABLE, context=last.context).operation
        (self._function,) = find_ops(self._executable, "func.func")
        self._entry = self._function.regions[0].blocks[0]
        self._prologue = Builder.before(self._entry.operations[0])
        super().__init__(ir.InsertionPoint.at_block_terminator(self._entry), last.location)
        self._arguments: dict[ir.Value, ir.Value] = {}
        self._buffers: dict[Any, tuple[ir.Value, Index]] = {}
        self._results: dict[Result, ir.Value] = {}
        self._kept: list[np.ndarray] = []
        self._stack = 0
        self._has_grid = False
        self._count: Index = 1
        self._id: Index = 0
        self._start = program.clock and program.clock.now(self)

    def workgroups(self, *grid: Axis, most: int = _MOST_WORKGROUPS) -> Iterator[Point]:
        """Runs over the points of the grid, which the workgroups share out in order."""
        total = count(grid)
        if (
            not self._has_grid
        ):  # A further grid takes the workgroups of the first, so an empty one has one too.
            self._has_grid = True
            if isinstance(total, int):
                self._count = min(total, most)
            else:
                needed = self.host("arith.minui", "index", *map(self.host.index, (total, most)))
                self._count = Size(self.host("arith.maxui", "index", needed, self.host.index(1)))
        own = self("stream.dispatch.workgroup.id", "index", dimension="0 : index")
        self._id = self.bind(own, self._count)
        first, end = (divide((self._id + i) * total, self._count)[0] for i in (0, 1))
        for item in self.range(total, first, end):
            indices = delinearize(self.bind(item, total), [axis.size for axis in grid])
            yield {axis: self.bind(index, axis.size) for axis, index in zip(grid, indices, strict=True)}

    def size(self, size: Size) -> ir.Value:
        return self.argument(self.host.index(size))

    def argument(self, value: ir.Value) -> ir.Value:
        if value not in self._arguments:
            self._arguments[value] = self._new_argument("!stream.binding" if is_tensor(value) else value.type)
        return self._arguments[value]

    def buffer(self, source: Any, kind: str) -> tuple[ir.Value, Index]:
        """The memref of a tensor, an array, a result or a scratch, and where that starts in it."""
        key = id(source) if isinstance(source, np.ndarray) else source
        if key not in self._buffers:
            self._buffers[key] = self._new_buffer(source, kind)
        return self._buffers[key]

    def _new_buffer(self, source: Any, kind: str) -> tuple[ir.Value, Index]:
        memref, build = f"memref<?x{stored_type(kind)}>", self._prologue
        if isinstance(source, Scratch):
            size = source.count * max(BITS[kind] // 8, 1) + _ALIGNMENT
            if not isinstance(size, int) or self._stack + size > self.machine.stack_bytes:
                return self._new_buffer(Result(kind, source.count * self._count), kind)[
                    0
                ], source.count * self._id
            self._stack += size
            fields = {"alignment": f"{_ALIGNMENT} : i64", "operandSegmentSizes": "array<i32: 0, 0>"}
            return build(
                "memref.cast",
                memref,
                build("memref.alloca", memref.replace("?", str(source.count)), **fields),
            ), 0
        if kind == "index":
            raise NoMatch("it holds numbers of the type index")
        if isinstance(source, np.ndarray):
            self._kept.append(source)
            source = self.program.weights.constant(source, kind, self.host)
        if isinstance(source, Result):
            new = self.argument(source.into) if source.into else self._new_argument("!stream.binding")
            entries, binding = source.count, self._results.setdefault(source, new)
        else:
            entries, binding = product(self.program.reader.sizes.shape(source)), self.argument(source)
        span = partial(build, "stream.binding.subspan")
        start = build("arith.constant", "index", value="0 : index")
        if isinstance(entries, int):
            return build("memref.cast", memref, span(memref.replace("?", str(entries)), binding, start)), 0
        return span(memref, binding, start, self.argument(self.host.index(entries))), 0

    def _new_argument(self, kind: ir.Type | str) -> ir.Value:
        return self._entry.add_argument(self.type(kind), self._location)

    def intrinsic(self, name: str, result: ir.Type | str, *operands: ir.Value) -> ir.Value:
        sizes = {"operandSegmentSizes": f"array<i32: {len(operands)}, 0>", "op_bundle_sizes": "array<i32>"}
        return self("llvm.call_intrinsic", result, *operands, intrin=f'"{name}"', **sizes)

    def dispatch(self, name: str) -> dict[Result, ir.Value]:
        if not (clock := self.program.clock):
            return self._dispatch(name)
        ticks = clock.stop(self, self._start, len(self.program.layers) - 1)
        results = self._dispatch(name)
        clock.keep(self, results[ticks])
        return results

    def _dispatch(self, name: str) -> dict[Result, ir.Value]:
        if len(self._entry.arguments) > _MOST_ARGUMENTS:
            raise NoMatch("it reads more tensors and sizes than a dispatch takes")
        if not any(map(is_tensor, self._arguments)):
            # IREE would let all the ops that write in place to its result share one buffer.
            raise NoMatch("it reads no tensor")
        # IREE passes the buffers of new results last.
        for result, binding in self._results.items():
            if result.into is None:
                binding.replace_all_uses_with(self._new_argument(binding.type))
                self._entry.erase_argument(ir.BlockArgument(binding).arg_number)
        kinds = [argument.type for argument in self._entry.arguments]
        self._function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(kinds, []))
        symbol, operands = self.program.add_executable(self._executable, name), list(self._arguments)
        host, sizes = self.host, self.program.reader.sizes
        # IREE takes these for the true sizes, so with merely equal ones it would drop their check.
        dims = [
            host("tensor.dim", "index", tensor, host.index(dim))
            for tensor in filter(is_tensor, operands)
            for dim, size in enumerate(tensor.type.shape)
            if size < 0
        ]
        counts = [host.index(result.count) for result in self._results if not isinstance(result.count, int)]
        ties = [-1 if result.into is None else operands.index(result.into) for result in self._results]
        op = host.create(
            "flow.dispatch",
            [
                f"tensor<{one.count if isinstance(one.count, int) else '?'}x{one.type}>"
                for one in self._results
            ],
            *(host.index(self._count), *operands, *dims, *counts),
            entry_points=f"[@{symbol}::@{symbol}]",
            operandSegmentSizes=f"array<i32: 1, {len(operands)}, {len(dims)}, {len(counts)}>",
            tied_operands=f"[{', '.join(f'{tie} : index' for tie in ties)}]",
        )
        for result, value in zip(self._results, op.results, strict=True):
            sizes.declare(value, [result.count])
        return dict(zip(self._results, op.results, strict=True))


_EXECUTABLE = """
stream.executable private @nest {
  stream.executable.export public @nest workgroups(%count: index) -> (index, index, index) {
    %one = arith.constant 1 : index
    stream.return %count, %one, %one : index, index, index
  }
  builtin.module {
    func.func @nest() {
      %start = arith.constant 0 : index
      return
    }
  }
}"""
