"""A seeded slice of each conformance sweep, and the campaign that runs them."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tools.conformance import campaign
from tools.conformance.results import Kind, Verdict, refusal

ROOT = Path(__file__).parents[2]
damaged = []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sweep", "counts"),
    [
        ("onnx_cases", "18 match"),
        ("onnx_forms", "1 left-out, 22 match, 1 refused"),
        ("operators", "2 left-out, 10 match, 1 refused"),
        ("operators --dynamic --non-finite --samples=1 --seed=1", "4 left-out, 11 match, 3 refused"),
        ("operators --dtype=uint8 --samples=1 --seed=2", "2 left-out, 6 match"),
        ("operators --stray-indices --samples=1 --seed=3 --share=0.15", "88 left-out, 4 match"),
        ("operators --shapes=empty --samples=1 --seed=4 --share=0.05", "22 left-out, 3 match, 4 refused"),
    ],
)
def test_a_slice_of_the_sweep(sweep, counts, tmp_path):
    module, *options = f"tools.conformance.{sweep}".split()
    command = [sys.executable, "-m", module, "--share=0.02", *options, "--folder", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f": {counts}\n" in done.stdout


def act_out(name):
    """A case that does what its name says."""
    if name == "damages":
        damaged.append(name)
    elif name == "aborts" or (name == "follows" and damaged):
        os.abort()
    elif name == "sleeps":
        time.sleep(60)
    elif name == "raises":
        raise KeyError(name)
    elif name == "refused":
        return refusal("the op has no lowering")
    elif name == "illegal":
        return refusal("the TOSA reference model refuses main")
    while name == "spins":
        pass
    return Verdict(Kind.WRONG if name == "differs" else Kind.MATCH)


@pytest.fixture
def run(tmp_path, capfd):
    """Gives the exit status, and the kind of verdict on each case that ran."""

    def run(names, *words):
        options = campaign.new_parser(None).parse_args([*words, "--folder", str(tmp_path), "--memory=1"])
        status = campaign.run(campaign.Sweep("acted", names, act_out, lambda: None), options)
        lines = f"\n{capfd.readouterr().out}".partition("\n\n")[0].strip().splitlines()
        return status, {name: kind for kind, name, *_ in map(str.split, lines)}

    return run


@pytest.mark.parametrize(
    ("name", "kind"),
    {
        "aborts": "crash",
        "raises": "crash",
        "spins": "hang",
        "sleeps": "hang",
        "differs": "wrong",
        "illegal": "illegal",
    }.items(),
)
def test_a_fault_fails_the_run_and_spares_the_next_case(run, name, kind):
    assert run([name, "next"], "--deadline=0.5") == (1, {name: kind, "next": "match"})
    assert run([name, "next"]) == (1, {})


def test_a_case_is_not_blamed_for_the_damage_of_another(run):
    assert run(["damages", "follows"]) == (0, {"damages": "match", "follows": "match"})


def test_runs_add_up(run, monkeypatch):
    names = ["first", "second", "refused"]
    assert run(names, "f*") == (0, {"first": "match"})
    assert run(names, "--jobs=2") == (0, {"second": "match", "refused": "refused"})
    monkeypatch.setattr(campaign, "current_build", lambda: "another")
    assert run(names, "--rerun=none") == (0, {})
    assert run(names, "--rerun=unmatched") == (0, {"refused": "refused"})
    assert run(names) == (0, {"first": "match", "second": "match"})
    assert list(run(names, "--rerun=all")[1]) == names


def test_an_unknown_name_is_refused(run):
    with pytest.raises(SystemExit, match="no case of this sweep is named frist"):
        run(["first"], "frist")
