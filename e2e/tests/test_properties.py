"""Seeded properties of the optimiser over random graphs. `python -m tools.fuzz` runs far more of them."""

import pytest
from hypothesis import HealthCheck, given, note, settings, strategies

from tools.fuzz import sandwich, table
from tools.fuzz.calls import recipe_for
from tools.fuzz.campaign import Mix
from tools.fuzz.check import ABSORB_LEVELS, FORMS, TARGETS, Settings
from tools.fuzz.generate import random_program

RANDOMS = strategies.randoms(use_true_random=False)


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def assert_no_plugin_fault(verdict):
    """The checker holds values against eager, and that bytes never rise and a second run changes nothing."""
    note(verdict.source)
    assert not verdict.fault or verdict.fault.blame != "plugin", str(verdict.fault)


@pytest.mark.parametrize("absorb", ABSORB_LEVELS)
@pytest.mark.parametrize("form", FORMS)
@seeded(100)
@given(random=RANDOMS, target=strategies.sampled_from(TARGETS))
def test_values_stay_bytes_never_rise_and_a_second_run_changes_nothing(checker, form, absorb, random, target):
    assert_no_plugin_fault(checker.check(random_program(random), Settings(form, target, absorb)))


@pytest.mark.parametrize("seed", range(100))
def test_lowers_no_worse_than_stock(checker, seed):
    """As `python -m tools.fuzz --compile-share 1 --only SEED` does."""
    _, program, settings = Mix().draw(seed)
    verdict = checker.check(program, settings)
    assert not verdict.fault or verdict.fault.blame != "plugin", f"{verdict.fault}\n{verdict.source}"


@seeded(300)
@given(random=RANDOMS)
def test_ops_put_in_random_layouts_come_back_with_no_permute(checker, random):
    ops = [
        op
        for op in table.rows()
        if not table.is_barrier(op) and recipe_for(op).crossing in ("layout", "reshape")
    ]
    verdict = checker.check(sandwich.scrambled(random, ops), Settings())
    assert_no_plugin_fault(verdict)
    assert verdict.interpreted, str(verdict.fault)
    assert verdict.optimized.after.permutes == 0
