"""What all nests share: a layer's loops, the ops that follow it, and the dispatch that takes their place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .constants import fold_constants
from .expressions import Node
from .fusion import Entry, choose_outputs, follow
from .indices import Axis, Index, variables
from .kernel import Kernel
from .program import Cat, Program
from .reader import Reader, Scope, Structured
from .results import Results, retire
from .simplify import simplify
from .vectors import Store


@dataclass(frozen=True)
class Domain:
    """The loops of a layer. One that has a size of 1 is just the index 0."""

    op: Structured
    loops: list[Index]

    @classmethod
    def of(cls, reader: Reader, op: Structured) -> Domain:
        return cls(op, [0 if size == 1 else Axis(size) for size in reader.extents(op)])

    @property
    def indices(self) -> list[Index]:
        return self.op.indices(self.op.output, self.loops)

    @property
    def parallel(self) -> list[Axis]:
        """In the order of the result's dims."""
        found = (sorted(variables(index), key=lambda one: one.serial) for index in self.indices)
        return list(dict.fromkeys(one for some in found for one in some if isinstance(one, Axis)))


class Nest:
    """The ops that one kernel replaces, and what it has to store."""

    def __init__(
        self, program: Program, domain: Domain, node: Node, axis: Axis, lanes: int, along: Axis | None = None
    ) -> None:
        """`node` is the layer's result, in vectors along `axis`. Reductions `along` one may follow it."""
        first, scope = (
            Entry.of(domain.op.result, domain.indices, node),
            Scope(frozenset(domain.parallel), along),
        )
        entries = follow(program.reader, first, scope, axis, lanes)
        self._entries, self._outputs = choose_outputs(program.reader, entries, program.cats, axis, lanes)
        self.program, self._axis, self.last = program, axis, self._entries[-1].op
        self.kernel = Kernel(program, self.last)

    def stores(self, total: Node | None = None) -> list[Store]:
        """`total` is a sum of products, if the layer has one."""
        outputs = {output.result: output for output in self._outputs}.values()
        nodes = prepare([output.entry.node for output in outputs], self._axis, total)
        return [Store(node, one.address, one.result) for node, one in zip(nodes, outputs, strict=True)]

    def finish(self, name: str, also: Sequence[Entry] = ()) -> None:
        """`also` are further ops that the kernel has taken in."""
        program, results, replaced = self.program, self.kernel.dispatch(name), {}
        build = Results(program.reader, self.last)
        for output in self._outputs:
            value, flat = output.entry.value, results[output.result]
            if output.cat:
                cat = program.cats.setdefault(output.cat.result, Cat(flat, output.order, set(), output.shape))
                cat.tensor = flat
                cat.written.add(list(output.cat.operands).index(value))
                # Unless it is also stored alone, it leaves just a placeholder.
                replaced[value] = build.empty(value, program.reader.sizes.shape(value))
            else:
                replaced[value] = build.view(flat, value, output.shape, output.order)
        for value, new in replaced.items():
            value.replace_all_uses_with(new)
        retire(program.reader, [entry.op for entry in (*also, *self._entries)])
        program.layer.nest = name


def prepare(nodes: Sequence[Node], axis: Axis, total: Node | None = None) -> list[Node]:
    return fold_constants(simplify(nodes, total), axis)
