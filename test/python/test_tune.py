"""`torch-layout tune`. Which choice wins is a matter of timing, so no test says."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from torch_mlir_layout import Target, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.targets import to_toml
from torch_mlir_layout.tuning.choices import STOCK, choices_for

X = torch.randn(1, 16, 20, 20, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = nn.Sequential(nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3, groups=32)).eval()
    torch.export.save(torch.export.export(model, (X,)), "model.pt2")
    return model


def run(*options):
    """Runs `tune` in a process of its own, since it forks, and this one has run IREE's threads."""
    command = [
        Path(sys.executable).with_name("torch-layout"),
        "tune",
        "model.pt2",
        "-o",
        "fast.toml",
        *options,
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def tune(*options):
    """The table, as rows of cells."""
    done = run(*options)
    assert done.returncode == 0, done.stderr
    return [re.split(r" {2,}", line.strip()) for line in done.stdout.splitlines()]


def test_stock_is_timed_whatever_the_budget_and_the_winner_compiles(model):
    rows = tune("--budget", "0", "--threads", "2")
    timed = [row[:2] for row in rows if len(row) == 5 and row[2][0].isdigit()]
    assert sorted(timed) == [["absorb=auto", "default"], [STOCK, "default"]]
    assert ["absorb=all", "O3", "the budget ran out"] in rows
    assert any(row[0] == "eager PyTorch" for row in rows)
    assert Target.load("fast.toml").iree_flags
    assert main(["compile", "model.pt2", "--target", "fast.toml", "-o", "model.vmfb"]) == 0
    np.testing.assert_allclose(runner.load("model.vmfb")(X.numpy())[0], model(X).detach(), atol=1e-5)


@pytest.mark.slow
def test_a_choice_that_does_not_compile_is_a_row():
    Path("mine.toml").write_text('iree_flags = ["--iree-no-such-flag"]\nmax_rank = 6')
    rows = tune("--target", "mine.toml", "--budget", "20")
    assert [row[0] for row in rows if "the target's" in row and "IREE" in row[-1]] == [STOCK, "absorb=auto"]
    winner = Target.load("fast.toml")
    assert winner.max_rank == 6
    assert "--iree-no-such-flag" not in winner.iree_flags


@pytest.mark.slow
def test_a_choice_with_other_values_cannot_win():
    done = run("--budget", "0", "--tolerance", "0")
    assert done.returncode == 2
    assert "no choice works; absorb=auto: it differs: main: against eager PyTorch" in done.stderr
    assert not Path("fast.toml").exists()


@pytest.mark.parametrize("fast_math", [False, True])
def test_each_choice_is_a_target_file_and_none_rounds_more_unasked(fast_math):
    choices = choices_for(Target(fast_math=fast_math))
    assert any(choice.target.fast_math for choice in choices) == fast_math
    for choice in choices:
        Path("choice.toml").write_text(to_toml(choice.target))
        assert Target.load("choice.toml") == choice.target


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "tosa"], "tune times linalg"),
        (["--absorb", "all"], "every level"),
        (["--raw"], "no --raw"),
    ],
)
def test_bad_options(options, cause, capfd):
    assert main(["tune", "model.pt2", "-o", "fast.toml", *options]) == 2
    assert cause in capfd.readouterr().err
