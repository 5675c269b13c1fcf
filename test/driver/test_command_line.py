import json
import os
import subprocess
import sys

import pytest

from torch_mlir_layout.mlir.passes import Pipeline, Step, parse_pipeline
from torch_mlir_layout.opt import bin_dir
from torch_mlir_layout.opt.arguments import split
from torch_mlir_layout.opt.driver import Driver
from torch_mlir_layout.system.files import FileError

FOLD = "--torch-fold-permutes"


def test_pipeline_text_is_flattened():
    text = " builtin.module( a{x={1,2} y=(3)} , func.func(b, any(c)), func.func(), d ) "
    assert parse_pipeline(text) == Pipeline(
        "builtin.module",
        (
            Step("a", "x={1,2} y=(3)"),
            Step("b", "", ("func.func",)),
            Step("c", "", ("func.func", "any")),
            Step("d"),
        ),
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([FOLD, "--no-such-flag"], "unknown flag '--no-such-flag'"),
        ([FOLD, "--irdl-file", "x.irdl", "in.mlir"], "--irdl-file cannot be used with"),
        ([FOLD, "a.mlir", "b.mlir"], "one input file"),
        ([FOLD, "-o"], "-o needs a value"),
        ([FOLD, "--emit-bytecode=perhaps"], "true or false, not 'perhaps'"),
        ([FOLD, "--emit-bytecode-version=1"], "needs --emit-bytecode"),
        ([FOLD, "--mlir-elide-elementsattrs-if-larger=-1"], "whole number"),
        ([FOLD, "--mlir-timing-display=pie"], "tree or list, not 'pie'"),
        ([FOLD, "--mlir-print-ir-after=nothing"], "'nothing': there is no such pass"),
        ([FOLD, "--canonicalize=speed=11"], "no such option speed"),
        ([FOLD, "-p", "builtin.module(cse)"], "cannot be used with a pass flag"),
        ([f"{FOLD}=target=gpu"], "gpu"),
        ([f"{FOLD}=absorb=most"], "most"),
        ([f"{FOLD}=colour=red"], "unknown option 'colour'"),
        ([f"{FOLD}=channels-last-io=maybe"], "true or false"),
        (["--torch-decompose-channel-shuffle=groups=2"], "unknown option 'groups'"),
        (["-p", "torch-fold-permutes"], "wrapped in its anchor op"),
        (["-p", "builtin.module(torch-fold-permutes"], r"expected ',' or '\)' at column 35"),
        (["-p", "builtin.module(torch-fold-permutes{)"], "expected '}'"),
        (["-p", "builtin.module(torch-fold-permutes))"], "expected the end"),
        (["-p", "builtin.module(torch-fold-permutes, nothing)"], "unknown pass 'nothing'"),
        (["-p", "builtin.module(torch-fold-permutes, convert-torch-to-scf)"], "did you intend to nest"),
    ],
)
def test_a_bad_command_line_names_its_cause(words, cause):
    with pytest.raises(ValueError, match=cause):
        Driver(*split(words))


def test_a_bad_option_is_refused_before_the_input_is_read(opt):
    assert "gpu" in opt.refusal(f"{FOLD}=target=gpu", "missing.mlir")


def test_passes_run_in_the_order_given(opt, model):
    lower = "--convert-torch-to-linalg"
    assert b"linalg.transpose" not in opt.output(FOLD, lower, model)
    assert b"linalg.transpose" in opt.output("--torch-decompose-complex-ops", lower, FOLD, model)


def test_pass_options_reach_the_pass(opt, model):
    model.write_text(
        model.read_text().replace(
            "torch.aten.relu %0 : !torch.vtensor<[3,2],f32>",
            'torch.operator "my.act"(%0) : (!torch.vtensor<[3,2],f32>)',
        )
    )
    assert opt.output(FOLD, model).count(b"[3,2]") > 0
    assert opt.output(f"{FOLD}=pointwise-ops={{my.other, my.act}} absorb='none'", model).count(b"[3,2]") == 0


@pytest.mark.parametrize(
    "step", ["--decompose-complex-ops=legal-ops={aten.t, aten.channel_shuffle}", "--decompose-complex-ops"]
)
def test_legal_ops_of_the_decomposition_reach_our_passes(opt, step):
    tensor = "!torch.vtensor<[1,6,5],f32>"
    text = f"""func.func @f(%x: {tensor}) -> {tensor} {{
      %two = torch.constant.int 2
      %0 = torch.aten.channel_shuffle %x, %two : {tensor}, !torch.int -> {tensor}
      return %0 : {tensor}
    }}"""
    assert (b"aten.channel_shuffle" in opt.output(step, FOLD, input=text.encode())) == ("legal" in step)


def test_flags_can_come_from_a_response_file(opt, model, tmp_path):
    (tmp_path / "flags").write_text(f"{FOLD}\n'{model}'\n")
    output = opt.output(f"@{tmp_path / 'flags'}")
    assert b"relu" in output
    assert b"[3,2]" not in output


def test_response_files_nest_but_not_in_a_circle(opt, model, tmp_path):
    (tmp_path / "inner").write_text(FOLD)
    (tmp_path / "outer").write_text("@inner @inner")
    assert opt.output("@outer", model, cwd=tmp_path) == opt.output(FOLD, model)
    (tmp_path / "inner").write_text("@outer")
    assert "@outer includes itself" in opt.refusal("@outer", model, cwd=tmp_path)


def test_the_ir_can_be_printed_around_our_pass(opt, model):
    dumps = opt("--cse", FOLD, "--cse", "--mlir-print-ir-after=torch-fold-permutes", model).stderr
    assert dumps.count(b"IR Dump After") == 1
    assert b"relu" in dumps
    assert b"[3,2]" not in dumps


def test_timing_in_each_form(opt, model):
    words = [FOLD, "--torch-decompose-complex-ops", "--mlir-timing", model]
    *ours, nested, rest, total = json.loads(opt(*words, "--mlir-output-format=json").stderr)
    assert {row["name"] for row in ours} == {"LegalizeForTarget", "PlanLayouts", "ChooseSpellings"}
    assert [row["name"] for row in nested["passes"]] == ["DecomposeComplexOps"]
    assert (rest["name"], total["name"], total["wall"]["percentage"]) == ("Rest", "Total", 100)

    tree = opt(*words).stderr.decode()
    assert tree.count("%)  PlanLayouts\n") > 1
    assert "%)    DecomposeComplexOps\n" in tree

    listing = opt(*words, "--mlir-timing-display=list").stderr.decode()
    assert listing.count("Execution time report") == listing.count("%)  PlanLayouts\n") == 1
    assert "%)  DecomposeComplexOps\n" in listing
    assert listing.endswith("(100.0%)  Total\n")


def test_help_beside_our_pass_lists_both_kinds(opt):
    usage = opt.output(FOLD, "--help")
    assert b"--canonicalize" in usage
    assert b"--absorb" in usage


def test_torch_is_not_imported(opt, model):
    imports = opt(FOLD, model, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr.decode()
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "torch_mlir.ir" in modules
    assert "torch" not in modules


def test_bin_dir_works_with_no_environment_active(opt, model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my café"))
    (tmp_path / "shlex.py").write_text("raise SystemExit('shadowed')")
    folder = bin_dir()
    assert not folder.is_relative_to(sys.prefix)
    assert bin_dir() == folder
    command = ["torch-mlir-opt", "--decompose-complex-ops", model]
    output = subprocess.check_output(command, env={**os.environ, "PATH": str(folder)}, cwd=tmp_path)
    assert output == opt.output(*command[1:])


def test_bin_dir_says_what_to_do_without_a_cache(model, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(model))
    with pytest.raises(FileError, match="set XDG_CACHE_HOME"):
        bin_dir()
