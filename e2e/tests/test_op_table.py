"""Executes every row of the op table between permutes, so that no row can land unchecked.

A seeded sample of layouts runs by default, and all of them up to rank 4 with `--all-permutations`.
"""

import itertools
import re
from contextlib import suppress
from random import Random

import pytest
import torch

from tools.fuzz import eager, generate_onnx, sandwich, table
from tools.fuzz.calls import recipe_for
from tools.fuzz.check import Settings
from tools.fuzz.emit import dialect_ops, emit
from tools.fuzz.program import Unsuitable
from torch_mlir_layout import operators

# None but the first is its own inverse.
SAMPLE = [(1, 0), (1, 2, 0), (2, 0, 1), (0, 2, 3, 1), (3, 0, 1, 2), (2, 3, 1, 0), (0, 4, 1, 2, 3)]
VARIANTS = [("equal", False), ("unequal", False), ("unit", False), ("unequal", True)]
"""The extents, and whether some are dynamic."""

DECOMPOSED_WRONGLY = {
    "aten.prelu",
    "aten.softshrink",
    # At NaN or infinity alone.
    *(f"aten.{op}" for op in ("hardshrink", "threshold", "fmod.Tensor", "lerp.Scalar", "lerp.Tensor")),
    "aten.tanh_backward",
}
"""Only the error in prelu depends on the layout."""


def layouts(random, everything):
    if not everything:
        return SAMPLE
    higher = [tuple(random.sample(range(rank), rank)) for rank in (5, 5, 5, 5, 6, 6)]
    return [order for rank in range(1, 5) for order in itertools.permutations(range(rank))] + higher


def programs_for(op, everything):
    random, programs, refusals = Random(op), [], set()
    for order, (extents, dynamic) in itertools.product(layouts(random, everything), VARIANTS):
        if recipe_for(op).rank(op) in (None, len(order)):
            try:
                programs.append(sandwich.one_op(random, op, order, extents, dynamic))
            except Unsuitable as refusal:
                refusals.add(str(refusal)[:120])
    assert programs, f"no way to call {op}; give it a recipe in tools/fuzz/calls: {refusals}"
    return programs


@pytest.mark.parametrize("op", table.rows())
def test_row_matches_eager_and_is_crossed(op, checker, request):
    programs = programs_for(op, request.config.getoption("--all-permutations"))
    crossable = not table.is_barrier(op)
    exercised = 0
    for index, program in enumerate(programs):
        # One program of each row is also lowered and compiled, if the stock pipeline can do that.
        verdict = checker.check(program, Settings(compiled=index == len(programs) // 2))
        shown = f"{verdict.source}\nbecame\n{verdict.optimized.text if verdict.optimized else 'an error'}"
        assert verdict.interpreted, f"{verdict.fault}\n{shown}"
        assert not verdict.fault or verdict.fault.blame != "plugin", f"{verdict.fault}\n{shown}"
        is_there = re.search(rf'torch\.{re.escape(op)}[" ]', verdict.source)
        exercised += bool(is_there and verdict.optimized.before.permutes)
        if crossable:
            assert verdict.optimized.after.permutes == 0, f"the permutes were not crossed\n{shown}"
    assert exercised, "no program has both the op and a permute"

    with suppress(Unsuitable):
        verdict = checker.check(sandwich.between_reorderings(Random(op), op), Settings())
        assert not verdict.fault or verdict.fault.blame != "plugin", f"{verdict.fault}\n{verdict.source}"


@pytest.mark.parametrize("op", [op for op in table.rows() if not table.is_barrier(op)])
def test_row_is_right_before_and_after_the_stock_decomposition(op, checker, request):
    everything = request.config.getoption("--all-permutations")
    # Mostly those with equal extents, where an operand that is read along another dim still verifies.
    for program in programs_for(op, everything)[:: 1 if everything else len(VARIANTS)]:
        fault = checker.check_both_orders(program)
        assert not fault or fault.blame != "plugin", f"{fault}\n{emit(program)}"
        if fault and fault.step == "misreading":
            assert op in DECOMPOSED_WRONGLY, f"{fault}\n{emit(program)}"


@pytest.mark.parametrize("op", sorted({op for ops, _ in generate_onnx.FAMILIES for op in ops}))
def test_onnx_op_is_right_before_and_after_the_stock_decomposition(op, checker):
    random = Random(op)
    programs = [generate_onnx.between_transposes(random, op) for _ in range(12 if op == "PRelu" else 2)]
    faults = [checker.check_both_orders(program) for program in programs]
    # The conversion leaves ops that only the lowerings can read, such as a bmm of rank 4.
    faults.append(checker.check(programs[0], Settings(compiled=True)).fault)
    assert [str(fault) for fault in faults if fault and fault.blame == "plugin"] == []


def test_a_row_with_no_way_to_call_it_fails():
    with pytest.raises(AssertionError, match="no way to call"):
        programs_for("aten.embedding_bag.padding_idx", everything=False)


def test_every_pointwise_op_of_the_dialect_has_a_row():
    tagged = {op for op in dialect_ops() if is_value_semantic_pointwise(op)}
    assert len(tagged) > 130
    assert tagged - set(table.rows()) == set()


def test_every_barrier_says_why():
    barriers = [row for op, row in table.rows().items() if table.is_barrier(op)]
    assert barriers
    assert [row["name"] for row in barriers if not row.get("reason")] == []


def test_only_random_pointwise_ops_are_barriers():
    blocked = {op for op in table.rows() if table.is_barrier(op) and is_value_semantic_pointwise(op)}
    assert {op for op in blocked if not eager.is_random(op)} == set()


def is_value_semantic_pointwise(op):
    try:
        overload = operators.overload(op)
    except (AttributeError, ValueError):
        return False  # The op exists only in the dialect.
    return torch.Tag.pointwise in overload.tags and not overload._schema.is_mutable
