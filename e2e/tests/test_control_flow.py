"""Permutes fold inside the bodies of prim.If and prim.Loop, and in every function of a module."""

from random import Random

import numpy as np
import pytest
import torch
from torch_mlir import ir

from e2e.movement import measure
from e2e.values import assert_matches
from tools.fuzz import sandwich, steps
from tools.fuzz.emit import emit_module
from tools.fuzz.oracle import Oracle
from torch_mlir_layout import optimize, runner
from torch_mlir_layout.mlir.modules import new_context

TENSOR = "!torch.vtensor<[3,3,3],f32>"
LIST = ": (!torch.int, !torch.int, !torch.int) -> !torch.list<int>"
PERMUTE = f": {TENSOR}, !torch.list<int> -> {TENSOR}"
CUMSUM = f": {TENSOR}, !torch.int, !torch.none -> {TENSOR}"
X = torch.randn(3, 3, 3, generator=torch.Generator().manual_seed(0))


def optimized(argument, body):
    text = f"""
        func.func @main(%x: {TENSOR}, {argument}) -> {TENSOR} {{
          %none = torch.constant.none
          %true = torch.constant.bool true
          %c0 = torch.constant.int 0
          %c1 = torch.constant.int 1
          %c2 = torch.constant.int 2
          %there = torch.prim.ListConstruct %c1, %c2, %c0 {LIST}
          %back = torch.prim.ListConstruct %c2, %c0, %c1 {LIST}
          {body}
          return %result : {TENSOR}
        }}"""
    module = ir.Module.parse(text, new_context())
    optimize(module)
    return module


def round_trip(source, dim):
    return f"""
        %moved = torch.aten.permute {source}, %there {PERMUTE}
        %summed = torch.aten.cumsum %moved, %c{dim}, %none {CUMSUM}
        %restored = torch.aten.permute %summed, %back {PERMUTE}"""


@pytest.mark.parametrize("condition", [True, False])
def test_both_branches_fold(condition):
    module = optimized(
        "%condition: !torch.bool",
        f"""%result = torch.prim.If %condition -> ({TENSOR}) {{
              {round_trip("%x", 0)}
              torch.prim.If.yield %restored : {TENSOR}
            }} else {{
              {round_trip("%x", 2)}
              torch.prim.If.yield %restored : {TENSOR}
            }}""",
    )
    assert measure(module).permutes == 0
    expected = X.permute(1, 2, 0).cumsum(0 if condition else 2).permute(2, 0, 1)
    assert_matches(runner.load(module)(X.numpy(), np.bool_(condition)), [expected.numpy()], 1e-6)


@pytest.mark.parametrize("condition", [True, False])
def test_a_value_that_a_branch_captures_keeps_its_layout(condition):
    module = optimized(
        "%condition: !torch.bool",
        f"""{round_trip("%x", 0)}
            %result = torch.prim.If %condition -> ({TENSOR}) {{
              %negated = torch.aten.neg %summed : {TENSOR} -> {TENSOR}
              torch.prim.If.yield %negated : {TENSOR}
            }} else {{
              torch.prim.If.yield %restored : {TENSOR}
            }}""",
    )
    summed = X.permute(1, 2, 0).cumsum(0)
    expected = -summed if condition else summed.permute(2, 0, 1)
    assert_matches(runner.load(module)(X.numpy(), np.bool_(condition)), [expected.numpy()], 1e-6)


def test_loop_body_folds():
    module = optimized(
        "%count: !torch.int",
        f"""%result = torch.prim.Loop %count, %true, init(%x) {{
            ^body(%index: !torch.int, %carried: {TENSOR}):
              {round_trip("%carried", 1)}
              torch.prim.Loop.condition %true, iter(%restored : {TENSOR})
            }} : (!torch.int, !torch.bool, {TENSOR}) -> {TENSOR}""",
    )
    assert measure(module).permutes == 0
    expected = X
    for _ in range(3):
        expected = expected.permute(1, 2, 0).cumsum(1).permute(2, 0, 1)
    assert_matches(runner.load(module)(X.numpy(), np.int64(3)), [expected.numpy()], 1e-6)


def test_every_function_of_a_module_folds():
    ops = ["aten.add.Tensor", "aten.cumsum", "aten.cat", "aten.amax", "aten.slice.Tensor", "aten.view"]
    programs = {f"f{seed}": sandwich.scrambled(Random(seed), ops) for seed in range(40)}
    module = ir.Module.parse(emit_module(programs), new_context())
    report = optimize(module, absorb="all")
    assert report.permutes_before > 100
    assert measure(module).permutes == 0
    for name, program in programs.items():
        oracle = Oracle(program)
        assert oracle.disagreement(steps.interpret(str(module), oracle.inputs, name)) is None
