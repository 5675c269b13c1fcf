"""The fuzzer notices a wrong rewrite, blames the right party, shrinks, and outlives a crash."""

import os
import re
import signal
from contextlib import closing
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch

from tools import mutations, rewrite_list
from tools.fuzz import sandwich, steps
from tools.fuzz.builder import Builder
from tools.fuzz.check import Checker, Settings, _differential, _StepFailed
from tools.fuzz.emit import emit
from tools.fuzz.generate import random_program
from tools.fuzz.generate_onnx import OnnxBuilder
from tools.fuzz.oracle import Oracle
from tools.fuzz.sandbox import Crash, Sandbox
from tools.fuzz.shrink import shrink
from torch_mlir_layout.cpu.workarounds import WORKAROUNDS

optimize_twice = steps.optimize_twice


def keeps_the_old_axis(text, *options):
    """Drops every permute without remapping anything, which on a cube still verifies."""
    wrong = re.sub(
        r'"torch.aten.permute"\((%\w+), %\w+\) : \((\S+), \S+', r'"torch.aten.neg"(\1) : (\2)', text
    )
    return replace(optimize_twice(text, *options), text=wrong)


def crashes(*_):
    os.abort()


def cumsum_between_permutes():
    return sandwich.one_op(Random(0), "aten.cumsum", (1, 2, 0), "equal")


def test_a_stale_axis_is_the_plugins_fault(monkeypatch):
    monkeypatch.setattr(steps, "optimize_twice", keeps_the_old_axis)
    with Checker() as checker:
        fault = checker.check(cumsum_between_permutes(), Settings()).fault
    assert (fault.blame, fault.detail) == ("plugin", "result 0 has wrong values")


@pytest.mark.parametrize(("step", "blame"), [("optimize_twice", "plugin"), ("compile_and_run", "crash")])
def test_a_crash_is_blamed_and_survived(monkeypatch, step, blame):
    with Checker() as checker:
        with monkeypatch.context() as patch:
            patch.setattr(steps, step, crashes)
            assert checker.check(cumsum_between_permutes(), Settings(compiled=True)).fault.blame == blame
        assert checker.check(cumsum_between_permutes(), Settings(compiled=True)).compiled


def test_a_wrong_value_on_iree_is_a_failure(monkeypatch, checker):
    b = Builder(Random(0))
    x = b.input([2, 5], torch.float32)
    program = b.finish(b.call("aten.slice_scatter", x, b.one("aten.slice.Tensor", x, 1, 0, -1), 1, 1))
    settings = Settings(compiled=True, iree_flags="default")
    assert checker.check(program, settings).on_iree
    monkeypatch.delitem(WORKAROUNDS, "reads before writes")
    with Checker() as unprotected:
        assert unprotected.check(program, settings).fault.blame == "wrong"


def lowered(checker, target, build):
    b = Builder(Random(0))
    quantized = b.one("aten._make_per_tensor_quantized_tensor", b.input([3, 3], torch.int8), 0.5, 0)
    program = b.finish([build(b, b.one("aten.dequantize.self", quantized))])
    return checker.step(steps.lower, emit(program), target, "raw")


def product(b, real):
    return b.one("aten.mm", real, real)


def product_of_sines(b, real):
    return product(b, b.one("aten.sin", real))


def transposed_floats(b, real):
    return b.permute(real, [1, 0])


def transposed_bytes(b, real):
    return b.permute(b.program.inputs[0], [1, 0])


@pytest.mark.parametrize(
    ("target", "stock", "ours", "complaint"),
    [
        ("linalg", product, product_of_sines, "integer kernels fell from 1 to 0"),
        ("tosa", product_of_sines, transposed_floats, "transposes rose from 0 to 1"),
        ("tosa", transposed_floats, transposed_bytes, "invalid TOSA: requires any of [pro_int]"),
    ],
)
def test_each_way_to_be_worse_than_stock_is_noticed(checker, target, stock, ours, complaint):
    assert lowered(checker, target, ours).worse_than(lowered(checker, target, stock), True) == complaint


def spins():
    while True:
        pass


@pytest.mark.parametrize("hang", [spins, signal.pause])
def test_a_hang_is_ended_whether_or_not_it_takes_processor_time(hang):
    with closing(Sandbox(deadline=0.2)) as sandbox:
        with pytest.raises(Crash, match="hung"):
            sandbox.call(hang)
        assert sandbox.call(abs, -1) == 1


def test_each_deliberate_break_still_finds_its_line():
    assert mutations.outdated() == []


@pytest.mark.parametrize(
    "rewrite",
    [r for r in rewrite_list.rewrites() if r.folder != "Layout"],
    ids=lambda r: r.name,
)
def test_each_legalisation_and_speed_rewrite_has_a_deliberate_break(rewrite):
    assert rewrite.file in {
        mutations.ROOT / "lib" / f"{mutation.file}.cpp" for mutation in mutations.MUTATIONS
    }


def test_shrinking_leaves_only_the_culprit():
    def has_permute(program):
        return any(node.op == "aten.permute" for node in program.nodes)

    programs = (random_program(Random(seed)) for seed in range(100))
    large = next(program for program in programs if len(program.nodes) > 15 and has_permute(program))
    assert [node.op for node in shrink(large, has_permute).nodes if not node.is_source] == ["aten.permute"]


def test_rounding_is_excused_but_two_swapped_elements_are_not():
    program = cumsum_between_permutes()
    result = program.outputs[0].tensors[0]
    assert Oracle(program).disagreement([[torch.nextafter(result, result + 1).numpy()]]) is None
    swapped = result.clone()
    swapped[0, 0, :2] = result[0, 0, :2].flip(0)
    assert Oracle(program).disagreement([[swapped.numpy()]]) is not None


def of_one_onnx_op(op, values, *constants, **attributes):
    b = OnnxBuilder(Random(0))
    x = b.input(values.shape, torch.float32)
    x.tensors[:] = [values]
    return b.finish(b.node(op, x, *(c if c is None else b.literal(c) for c in constants), **attributes))


def test_where_kernels_disagree_on_a_nan_only_their_answers_are_excused():
    """The first point lies on the first entry, and ONNX Runtime multiplies the second by zero."""
    values, scales = torch.tensor([[[[1, torch.inf]]]]), torch.tensor([1.0, 1, 1, 2])
    oracle = Oracle(of_one_onnx_op("Resize", values, None, scales, mode="linear"))
    for first, is_right in ((1, True), (np.nan, True), (2, False), (np.inf, False)):
        result = np.float32([[[[first, np.inf, np.inf, np.inf]]]])
        assert (oracle.disagreement([[result]]) is None) == is_right


def test_the_oracle_of_onnx_keeps_a_nan_in_its_window():
    values = torch.tensor([torch.nan, 1, -torch.inf, -torch.inf, 2, 3])
    pool = of_one_onnx_op("MaxPool", values.view(1, 1, 6), kernel_shape=[2], strides=[2])
    np.testing.assert_array_equal(pool.outputs[0].tensors[0], [[[np.nan, -np.inf, 3]]])
    norm = of_one_onnx_op("LRN", values.nan_to_num(torch.nan, 1, 1).view(1, 6, 1, 1), size=3)
    assert norm.outputs[0].tensors[0].isnan().flatten().tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize(("ours", "blame"), [("result 0 has wrong values", "wrong"), ("it crashed", "crash")])
def test_a_refusal_of_the_stock_module_does_not_excuse_ours(ours, blame):
    def attempt(code):
        raise _StepFailed(code, refused=code == "refused")

    assert _differential("running", attempt, "refused", ours).blame == blame
