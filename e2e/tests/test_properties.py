"""Seeded properties of the optimiser over random graphs. `python -m tools.fuzz` runs far more of them."""

import pytest
from hypothesis import HealthCheck, given, note, settings, strategies

from tools.fuzz import sandwich, table
from tools.fuzz.calls import recipe_for
from tools.fuzz.campaign import Mix
from tools.fuzz.check import ABSORB_LEVELS, FAILURES, FORMS, TARGETS, Settings
from tools.fuzz.generate import random_program

RANDOMS = strategies.randoms(use_true_random=False)
LEAST_CHANGED_OF_100 = 60
LEAST_CHANGED_AND_COMPILED_OF_100 = 40
WHEN_THE_SEEDS_WERE_FOUND = Mix(sources=("table", "layers", "quantized", "onnx"), hard_share=0)
WHEN_THE_SEEDS_WERE_WRONG = Mix(sources=("table", "layers", "quantized", "onnx", "onnx-forms"))
SEEDS_THAT_FOUND_FAULTS = [
    *(5894, 8540, 8572, 8602, 9652),  # A second run changed the module.
    *(1067, 6215, 6955, 8063, 22484, 22620, 23364, 23803),  # The lowered module was worse than stock's.
    21452,  # A 1-D resize was taken for a 2-D one.
    *(2883, 3104, 3862, 4099, 4725, 5374, 5630, 5715, 6476, 7279),  # The report differed from the module.
    *(7296, 7873, 8803, 8909, 9051, 9528, 9632, 9672, 9682, 21661),
]
SEEDS_THAT_WERE_WRONG = [
    *(30260, 31349, 31384, 31459, 31724, 32264, 32804, 32863, 50905, 51981, 54210, 55436, 56163),
    *(50823, 51348, 52823, 52988, 54535, 55708),  # The oracle was at fault.
]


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


def sound_verdict(checker, seed, mix=WHEN_THE_SEEDS_WERE_FOUND):
    _, program, settings = mix.draw(seed)
    verdict = checker.check(program, settings)
    assert not verdict.fault or verdict.fault.blame not in FAILURES, (
        f"{seed}: {verdict.fault}\n{verdict.source}"
    )
    return verdict


@pytest.mark.slow
@pytest.mark.parametrize("absorb", ABSORB_LEVELS)
@pytest.mark.parametrize("form", FORMS)
def test_values_stay_bytes_never_rise_and_a_second_run_changes_nothing(checker, form, absorb):
    verdicts = []

    @seeded(100)
    @given(random=RANDOMS, target=strategies.sampled_from(TARGETS))
    def check(random, target):
        verdicts.append(checker.check(random_program(random), Settings(form, target, absorb)))
        assert_no_plugin_fault(verdicts[-1])

    check()
    checked = sum(verdict.rewritten and verdict.interpreted for verdict in verdicts)
    assert checked >= LEAST_CHANGED_OF_100, "so few programs changed that this says little"


@pytest.mark.slow
def test_lowers_no_worse_than_stock(checker):
    """This checks what `python -m tools.fuzz --compile-share 1 --programs 100` checks."""
    verdicts = [sound_verdict(checker, seed, Mix()) for seed in range(100)]
    assert (
        sum(verdict.rewritten and verdict.compiled for verdict in verdicts)
        >= LEAST_CHANGED_AND_COMPILED_OF_100
    )


@pytest.mark.slow
def test_programs_go_back_to_pytorch(checker):
    mix = Mix(compile_share=0, export_share=1)
    verdicts = [sound_verdict(checker, seed, mix) for seed in range(100, 160)]
    assert sum(verdict.rewritten and verdict.exported for verdict in verdicts) >= 30


@pytest.mark.parametrize("seed", SEEDS_THAT_FOUND_FAULTS)
def test_a_fault_stays_fixed(checker, seed):
    assert sound_verdict(checker, seed).optimized


@pytest.mark.parametrize("seed", SEEDS_THAT_WERE_WRONG)
def test_a_program_that_was_wrong_stays_right(checker, seed):
    assert sound_verdict(checker, seed, WHEN_THE_SEEDS_WERE_WRONG).optimized


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "mix"),
    [
        *(
            (seed, Mix(iree_share=1))
            for seed in (11000742, 12000026, 12000741, 12002860, 13002050, 15002706, 17000024, 18000754)
        ),
        (11001868, Mix(compile_share=0)),
        *(
            (seed, Mix())
            for seed in (
                12000117,
                12001839,
                14000344,
                14001372,
                15000471,
                15001695,
                16001616,
                17000725,
                18000112,
                18002566,
            )
        ),
    ],
)
def test_a_program_of_any_source_that_was_wrong_stays_right(checker, seed, mix):
    sound_verdict(checker, seed, mix)
