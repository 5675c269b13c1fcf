"""Makes a failing program as small as it can while it still fails in the same way."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from .program import INPUT, Node, Program, Unsuitable, Value


def shrink(program: Program, still_fails: Callable[[Program], bool]) -> Program:
    while True:
        smaller = (candidate for candidate in _candidates(program) if _weight(candidate) < _weight(program))
        if (found := next(filter(still_fails, smaller), None)) is None:
            return program
        program = found


def _weight(program: Program) -> tuple[int, ...]:
    return sum(not node.is_source for node in program.nodes), len(program.outputs), program.runs


def _candidates(program: Program) -> Iterator[Program]:
    calls = [node for node in program.nodes if not node.is_source]
    for node in calls:
        for value in node.results:
            if not value.tensors[0].is_quantized:
                yield Program(program.runs, program.nodes, [value]).pruned()
    for dropped in range(len(program.outputs)) if len(program.outputs) > 1 else ():
        outputs = program.outputs[:dropped] + program.outputs[dropped + 1 :]
        yield Program(program.runs, program.nodes, outputs).pruned()
    for node in reversed(calls):
        for replace in (_by_inputs, _by_operand):
            with suppress(Unsuitable, IndexError):
                yield program.replay(partial(_replacing, node, replace)).pruned()
    with suppress(Unsuitable):
        yield program.replay(Program.add, runs=1)


def _replacing(
    target: Node, replace: Callable[[Program, Node], list[Value]], program: Program, node: Node
) -> list[Value]:
    return replace(program, node) if node.results is target.results else program.add(node)


def _by_inputs(program: Program, node: Node) -> list[Value]:
    if any(value.tensors[0].is_quantized for value in node.results):
        raise Unsuitable("a quantized tensor cannot be an argument")
    return [program.add(Node(INPUT, [], [value]))[0] for value in node.results]


def _by_operand(_: Program, node: Node) -> list[Value]:
    operands = list(node.operands())[:1]
    if any(value.tensors[0].is_quantized for value in operands + node.results):
        raise Unsuitable("a quantized tensor is no result, and no other can stand for it")
    return operands
