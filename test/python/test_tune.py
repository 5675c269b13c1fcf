"""`torch-layout profile` and `tune`. Which tile wins is a matter of timing, so no test says."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from torch_mlir_layout import Target, build
from torch_mlir_layout.cli import main
from torch_mlir_layout.profile import Profile, Row
from torch_mlir_layout.tuning import DEFAULT, choose_winner

RANDOM = np.random.default_rng(0)
X, WEIGHT = RANDOM.standard_normal((2, 50), np.float32), RANDOM.standard_normal((50, 9), np.float32)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, name) for name, w in weights.items())
    onnx.save(model, "model.onnx")


def tune(*options):
    """Runs it in a process of its own, since it forks, and this one has run IREE's threads."""
    save("main (float[2,50] x) => (float[2,9] y) { y = MatMul(x, w) }", w=WEIGHT)
    command = [Path(sys.executable).with_name("torch-layout"), "tune", "model.onnx", "-o", "fast.toml"]
    done = subprocess.run([*command, *options], capture_output=True, text=True, timeout=600)
    rows = [re.split(r" {2,}", line.strip()) for line in done.stdout.splitlines()[2:]]
    return done, {name: cells for name, *cells in rows}


@pytest.mark.slow
def test_a_profile_counts_the_multiplications_of_a_dynamic_call(capfd):
    graph = """main (float[n,50] x) => (float[n,50] y, int64[n,1] p) {
        [first] a = MatMul(x, w)  t = Transpose(a)  [second] s = MatMul(a, t)
        e = Softmax(s)  y = MatMul(e, x)  p = ArgMax<axis = 1>(x) }"""
    save(graph, w=WEIGHT)
    assert main(["profile", "model.onnx", "--shape", "0=70x50", "--json"]) == 0
    profile = json.loads(capfd.readouterr().out)
    work = {layer["layer"]: layer["multiplications"] for layer in profile["layers"]}
    assert work == {"first": 70 * 50 * 9, "second": 70 * (9 + 50) * 70}
    assert (profile["shapes"], profile["layers_without_a_nest"]) == ([[70, 50]], 1)
    parts = [profile["rest_seconds"], *(layer["seconds"] for layer in profile["layers"])]
    assert min(parts) > 0 and sum(parts) == pytest.approx(profile["seconds"])


def test_the_table_of_a_profile():
    layer = Row("blocks.0", "", "matmul-nest", "8 by 4 by 2 f32", 0.003, 150_000_000)
    layers = [layer, replace(layer, layer="[red]", nest="reduction-nest", seconds=5e-4, multiplications=0)]
    lines = [
        " ".join(line.split()) for line in Profile([(8, 4)], 0.004, 1e11, layers, 1).to_table().split("\n")
    ]
    assert lines[0] == "A call with [8, 4] on one thread, whose peak is 200 GFLOPS in float32:"
    assert lines[4:] == [
        "3.000 75.0% 50% matmul-nest 8 by 4 by 2 f32 blocks.0",
        "0.500 12.5% reduction-nest 8 by 4 by 2 f32 [red]",
        "0.500 12.5% IREE's own ops and the runtime, with 1 layer without a nest",
        "4.000 100.0% 38% the whole call",
    ]


@pytest.mark.slow
def test_the_default_is_timed_whatever_the_budget():
    done, rows = tune("--budget", "0", "--threads", "2", "--fast-math")
    assert done.returncode == 0, done.stderr
    assert rows[DEFAULT][2].startswith("written to fast.toml; largest error")
    assert (rows["ONNX Runtime"][1], rows["other tiles"]) == ("1.00", ["the budget ran out"])
    written = Target.load("fast.toml")
    assert written.fast_math and not written.tiles


@pytest.mark.slow
def test_a_slow_tile_is_raced_and_the_winner_compiles():
    """The layer has two tiles, and the target names the second."""
    Path("mine.toml").write_text('max_rank = 6\n[tiles]\n"2 by 50 by 9 f32" = [1, 1]\nother = [2, 3]')
    done, rows = tune("--target", "mine.toml", "--budget", "15")
    assert done.returncode == 0, done.stderr
    assert not [cells for cells in rows.values() if len(cells) == 1 and cells != ["the budget ran out"]]
    winner = Target.load("fast.toml")
    assert (winner.max_rank, winner.tiles["other"]) == (6, (2, 3))
    np.testing.assert_allclose(build("model.onnx", layout_target=winner)(X)[0], X @ WEIGHT, atol=1e-4)


@pytest.mark.slow
def test_other_values_are_not_written():
    save("main (float[99] x) => (float[99] y) { y = Erf(x) }")
    command = ["torch-layout", "tune", "model.onnx", "-o", "fast.toml", "--budget", "0", "--tolerance", "0"]
    done = subprocess.run([Path(sys.executable).with_name(command[0]), *command[1:]], capture_output=True)
    assert done.returncode == 2 and b"its values differ: main: against ONNX Runtime" in done.stderr
    assert not Path("fast.toml").exists()


def test_only_a_choice_that_is_faster_in_most_turns_wins():
    times = {"erratic": [1, 1, 1, 9, 9], DEFAULT: [4] * 5, "slower": [5] * 5}
    assert choose_winner(times) == DEFAULT
    assert choose_winner(times | {"faster": [3] * 5, "fastest": [2, 2, 2, 2, 5]}) == "fastest"


@pytest.mark.parametrize(
    ("command", "target", "cause"),
    [
        ("tune", 'base = "tosa"', "tune times linalg"),
        ("tune", 'iree_flags = ["--iree-hal-target-device=vulkan"]', "only layers on a CPU"),
        ("profile", 'iree_flags = ["--iree-hal-target-device=vulkan"]', "only layers on a CPU"),
    ],
)
def test_bad_targets(command, target, cause, capfd):
    save("main (float[2] x) => (float[2] y) { y = Relu(x) }")
    Path("odd.toml").write_text(target)
    assert main([command, "model.onnx", "-o", "out", "--target", "odd.toml"]) == 2
    assert cause in capfd.readouterr().err
