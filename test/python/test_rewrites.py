"""The lists of rewrites, their lit tests, and turning them off by name."""

import re

import pytest
from torch_mlir import ir

from tools.lit_examples import run_lines
from tools.rewrite_list import ROOT, rewrites, steps
from torch_mlir_layout._extension import native
from torch_mlir_layout.mlir.modules import new_context

EVERY_REWRITE = rewrites()


def options_without(*names):
    options = native.Options("linalg", "auto", [], False)
    options.disable, options.matmul_gain = names, 1
    options.moves_channels_last, options.min_channels_last_work = True, 0
    return options


def fired(options):
    module = ir.Module.parse((ROOT / "test/lit/Inputs/three-jobs.mlir").read_text(), new_context())
    return set(native.fold_permutes(module.operation, options)["rewrites"])


def test_each_lit_test_runs_its_own_pass_and_no_other_of_ours():
    ours = {"torch-fold-permutes", *(rewrite.pass_name for rewrite in EVERY_REWRITE)}
    for rewrite in EVERY_REWRITE:
        named = set(re.findall(r"torch-[\w-]+", " ".join(run_lines(rewrite.lit_test))))
        assert named & ours == {rewrite.pass_name}, rewrite.lit_test


def test_the_pipeline_runs_each_rewrite_in_its_own_pass():
    in_steps = {(step.pass_name, name) for step in steps() for name in step.rewrites}
    listed = {(rewrite.pass_name, rewrite.name) for rewrite in rewrites()}
    assert in_steps <= listed
    # The planner calls its other rewrites by itself, and the decompositions run before the pipeline.
    assert {name for name, _ in listed - in_steps} == {
        "torch-plan-layouts",
        "torch-decompose-channel-shuffle",
    }
    assert [step.pass_name for step in steps()] == [
        one.name for one in native.passes_named("torch-fold-permutes", options_without())
    ]


def test_each_rewrite_can_be_disabled_or_says_why_not():
    for rewrite in EVERY_REWRITE:
        if rewrite.needed_because:
            with pytest.raises(ValueError, match=f"'{rewrite.name}', because {rewrite.needed_because}"):
                options_without(rewrite.name)
        else:
            options_without(rewrite.name)


def test_a_disabled_rewrite_does_not_fire():
    assert {"matmul-of-windows", "normalise-permutes"} <= fired(options_without())
    assert "channels-last-layers" in fired(options_without("matmul-of-windows"))
    for name in ("channels-last-layers", "normalise-permutes"):
        assert fired(options_without("matmul-of-windows", name)).isdisjoint({"matmul-of-windows", name})


def test_an_unknown_name_is_refused_and_turns_nothing_off():
    options = options_without()
    with pytest.raises(ValueError, match=r"'winogard': no rewrite has that name; docs/rewrites\.md"):
        options.disable = ["matmul-of-windows", "winogard"]
    assert "matmul-of-windows" in fired(options)
