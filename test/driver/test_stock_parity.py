"""The driver against the stock executable, byte for byte."""

import re

import pytest

from torch_mlir_layout.opt.arguments import names_our_pass, split
from torch_mlir_layout.opt.passes import is_pass

# It has nothing to do on these inputs, but takes the run away from the stock executable.
IDLE_PASS = "--torch-decompose-channel-shuffle"


@pytest.mark.parametrize("words", [["--help"], ["--canonicalize"], ["--no-such-flag"]])
def test_a_command_without_our_passes_is_the_stock_tool(opt, stock_opt, model, words):
    ours, theirs = opt(*words, model), stock_opt(*words, model)
    assert (ours.returncode, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)


@pytest.mark.parametrize(
    ("words", "ours"),
    [
        (["-torch-fold-permutes=absorb=all"], True),
        (["-p", "builtin.module(func.func( decompose-complex-ops ))"], True),
        (["--pass-pipeline=builtin.module(torch-decompose-complex-ops)"], False),
        (["--pass-pipeline=builtin.module(some-pipeline{decompose-complex-ops=false})"], False),
        (["-o", "--torch-fold-permutes"], False),
        (["--", "--torch-fold-permutes"], False),
        (["torch-fold-permutes"], False),
    ],
)
def test_what_counts_as_naming_our_pass(words, ours):
    assert names_our_pass(words) == ours


def test_the_value_of_no_stock_flag_is_taken_for_the_input(stock_opt):
    names = set(re.findall(r"^  --?([\w-]+)[= ]<", stock_opt.output("--help").decode(), re.MULTILINE))
    assert "load-pass-plugin" in names
    # Its value is optional, so it has to follow "=".
    names.remove("verify-diagnostics")
    assert [name for name in names if split([f"--{name}", __file__])[1]] == []


def test_every_stock_pass_and_pipeline_is_available(stock_opt):
    names = re.findall(r"^      --([\w-]+?)(?: |-   )", stock_opt.output("--help").decode(), re.MULTILINE)
    assert {"cse", "torch-backend-to-tosa-backend-pipeline"} < set(names)
    assert [name for name in names if not is_pass(name)] == []


@pytest.mark.parametrize(
    "flags",
    [
        "--mlir-print-debuginfo --mlir-print-op-generic --mlir-use-nameloc-as-prefix",
        "--mlir-print-debuginfo --mlir-pretty-debuginfo --mlir-print-local-scope",
        "--mlir-elide-elementsattrs-if-larger 1",
        "--mlir-elide-resource-strings-if-larger=4 --mlir-print-skip-regions=false",
        "--mlir-print-value-users --mlir-print-elementsattrs-with-hex-if-larger=1 --mlir-print-debuginfo",
        "--mlir-elide-elementsattrs-if-larger=0x2 --mlir-elide-resource-strings-if-larger=024",
        "--emit-bytecode",
        "--emit-bytecode --emit-bytecode-version=1",
        "-torch-decompose-complex-ops --canonicalize=top-down=false --inline --convert-torch-to-linalg",
        "--torch-function-to-torch-backend-pipeline --torch-backend-to-linalg-on-tensors-backend-pipeline",
    ],
)
def test_output_is_the_same(opt, stock_opt, model, flags):
    assert opt.output(IDLE_PASS, *flags.split(), model) == stock_opt.output(*flags.split(), model)


def test_dumps_inside_a_pipeline_are_the_same(opt, stock_opt, model):
    words = [
        "--torch-decompose-complex-ops",
        "--torch-backend-to-stablehlo-backend-pipeline",
        "--mlir-print-ir-before=convert-torch-to-stablehlo",
        "--mlir-print-ir-after=torch-func-backend-type-conversion-for-stablehlo",
        "--mlir-disable-threading",
        model,
    ]
    ours, theirs = opt(IDLE_PASS, *words), stock_opt(*words)
    assert theirs.stderr.count(b"IR Dump") == 3
    assert (ours.returncode, ours.stdout, ours.stderr) == (0, theirs.stdout, theirs.stderr)


def test_stablehlo_and_chlo_can_be_read(opt, stock_opt):
    text = b"""func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = chlo.erf %x : tensor<2xf32> -> tensor<2xf32>
      %1 = stablehlo.abs %0 : tensor<2xf32>
      return %1 : tensor<2xf32>
    }"""
    assert opt.output(IDLE_PASS, input=text) == stock_opt.output(input=text)


def test_split_input_with_a_failing_part_is_the_same(opt, stock_opt, model):
    model.write_text("// -----\n".join([model.read_text(), "func.func @bad(\n  %x)\n", model.read_text()]))
    ours, theirs = opt(IDLE_PASS, "--split-input-file", model), stock_opt("--split-input-file", model)
    assert theirs.stdout.count(b"dense_resource<w>") == 2
    assert (ours.returncode, ours.stdout, ours.stderr) == (1, theirs.stdout, theirs.stderr)


def test_verify_diagnostics_finds_the_same_faults(opt, stock_opt, model):
    bad = "func.func private @f(i0x)"
    parts = [
        f"// expected-error @below {{{{expected ')'}}}}\n// expected-note@below {{{{never}}}}\n{bad}",
        f"{bad}\n// expected-error-re@above {{{{exp{{{{[a-z]+}}}} }}}}",
        f"{bad} // expected-error {{{{something else}}}}",
        f"// expected-warning@+1 {{{{expected}}}}\n{bad}",
        "// expected-error {{nothing is wrong}}",
    ]
    model.write_text("\n// -----\n".join(parts) + "\n")
    for mode in ("--verify-diagnostics", "--verify-diagnostics=only-expected"):
        words = ["--split-input-file", mode, model]
        ours, theirs = opt(IDLE_PASS, *words), stock_opt(*words)
        errors = [sorted(re.findall(rb".*: error: .*", result.stderr)) for result in (ours, theirs)]
        assert errors[0] == errors[1]
        assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
        assert ours.returncode == 1
