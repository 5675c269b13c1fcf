"""Builds one dispatch: its executable, its buffers and its workgroups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from iree.compiler import ir

from ..mlir.builder import Builder
from .expressions import BITS
from .indices import Index, NoMatch, Size, delinearize, divide, product
from .loops import Loops
from .program import Program
from .sizes import is_tensor

# Threads share these out, and each runs over a part of the grid.
_MOST_WORKGROUPS = 32
# A dispatch takes 32 buffers and 64 words, of which an offset or a size is two.
_MOST_ARGUMENTS = 28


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


def tensor_type(shape: Sequence[Index], kind: str) -> str:
    return f"tensor<{''.join(f'{size}x' if isinstance(size, int) else '?x' for size in shape)}{kind}>"


class Kernel(Loops):
    """Its arguments are whatever its body turns out to need. Nothing enters the module before `dispatch`."""

    def __init__(self, program: Program, last: ir.Operation) -> None:
        """The dispatch will come before `last`."""
        self.program, self.machine = program, program.machine
        self.host = Loops(ir.InsertionPoint(last), last.location)
        self._executable = ir.Operation.parse(_EXECUTABLE, context=last.context).operation
        self._function = _function_in(self._executable)
        self._entry = self._function.regions[0].blocks[0]
        self._prologue = Builder.before(self._entry.operations[0])
        super().__init__(ir.InsertionPoint.at_block_terminator(self._entry), last.location)
        self._arguments: dict[ir.Value, ir.Value] = {}
        self._buffers: dict[Any, tuple[ir.Value, Index]] = {}
        self._results: dict[Result, ir.Value] = {}
        self._kept: list[np.ndarray] = []
        self._stack = 0
        self._count: Index = 1
        self._id: Index = 0
        self._start = program.clock and program.clock.now(self)

    def workgroups(self, grid: Sequence[Index], most: int = _MOST_WORKGROUPS) -> Iterator[list[Index]]:
        total = product(grid)
        if isinstance(total, int):
            self._count = min(total, most)
        else:
            self._count = Size(self.host("arith.minui", "index", *map(self.host.index, (total, most))))
        own = self("stream.dispatch.workgroup.id", "index", dimension="0 : index")
        self._id = self.bind(own, self._count)
        first, end = (divide((self._id + i) * total, self._count)[0] for i in (0, 1))
        for item in self.range(total, first, end):
            pairs = zip(delinearize(self.bind(item, total), grid), grid, strict=True)
            yield [self.bind(index, size) for index, size in pairs]

    def size(self, size: Size) -> ir.Value:
        return self.argument(self.host.index(size))

    def argument(self, value: ir.Value) -> ir.Value:
        if value not in self._arguments:
            kind = self.type("!stream.binding") if is_tensor(value) else value.type
            self._arguments[value] = self._entry.add_argument(kind, self._location)
        return self._arguments[value]

    def buffer(self, source: Any, kind: str) -> tuple[ir.Value, Index]:
        """The memref of a tensor, an array, a result or a scratch, and where that starts in it."""
        key = id(source) if isinstance(source, np.ndarray) else source
        if key not in self._buffers:
            self._buffers[key] = self._new_buffer(source, kind)
        return self._buffers[key]

    def _new_buffer(self, source: Any, kind: str) -> tuple[ir.Value, Index]:
        memref = f"memref<?x{stored_type(kind)}>"
        if isinstance(source, Scratch):
            size = source.count * max(BITS[kind] // 8, 1)
            if not isinstance(size, int) or self._stack + size + 64 > self.machine.stack_bytes:
                result = Result(kind, source.count * self._count)
                return self._new_buffer(result, kind)[0], source.count * self._id
            self._stack += size + 64
            static = memref.replace("?", str(source.count))
            room = self._prologue(
                "memref.alloca", static, alignment="64 : i64", operandSegmentSizes="array<i32: 0, 0>"
            )
            return self._prologue("memref.cast", memref, room), 0
        if kind == "index":
            raise NoMatch("it holds numbers of the type index")
        if isinstance(source, np.ndarray):
            self._kept.append(source)
            source = self.program.weights(source, kind, self.host)
        if not isinstance(source, Result):
            count, binding = product(self.program.reader.sizes.shape(source)), self.argument(source)
        elif source.into is None:
            count, binding = (
                source.count,
                self._entry.add_argument(self.type("!stream.binding"), self._location),
            )
            self._results[source] = binding
        else:
            count, binding = source.count, self._results.setdefault(source, self.argument(source.into))
        start = self._prologue("arith.constant", "index", value="0 : index")
        if isinstance(count, int):
            whole = self._prologue("stream.binding.subspan", memref.replace("?", str(count)), binding, start)
            return self._prologue("memref.cast", memref, whole), 0
        return self._prologue(
            "stream.binding.subspan", memref, binding, start, self.argument(self.host.index(count))
        ), 0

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
        # IREE passes the buffers of new results last.
        for result, binding in self._results.items():
            if result.into is None:
                binding.replace_all_uses_with(self._entry.add_argument(binding.type, self._location))
                self._entry.erase_argument(ir.BlockArgument(binding).arg_number)
        kinds = [argument.type for argument in self._entry.arguments]
        self._function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(kinds, []))
        symbol, operands = self.program.add_executable(self._executable, name), list(self._arguments)
        host, sizes = self.host, self.program.reader.sizes
        dims = [
            host.index(size)
            for tensor in filter(is_tensor, operands)
            for size, static in zip(sizes.shape(tensor), tensor.type.shape, strict=True)
            if static < 0
        ]
        counts = [host.index(result.count) for result in self._results if not isinstance(result.count, int)]
        ties = [-1 if result.into is None else operands.index(result.into) for result in self._results]
        op = host.create(
            "flow.dispatch",
            [tensor_type([result.count], result.type) for result in self._results],
            *(host.index(self._count), *operands, *dims, *counts),
            entry_points=f"[@{symbol}::@{symbol}]",
            operandSegmentSizes=f"array<i32: 1, {len(operands)}, {len(dims)}, {len(counts)}>",
            tied_operands=f"[{', '.join(f'{tie} : index' for tie in ties)}]",
        )
        for result, value in zip(self._results, op.results, strict=True):
            sizes.declare(value, [result.count])
        return dict(zip(self._results, op.results, strict=True))


def _function_in(executable: ir.Operation) -> ir.Operation:
    return executable.regions[0].blocks[0].operations[1].regions[0].blocks[0].operations[0].operation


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
