import os
import resource
import subprocess
import sys

import pytest

from torch_mlir_layout.system import files
from torch_mlir_layout.system.files import open_source
from torch_mlir_layout.system.limits import MAX_FILE_BYTES, MAX_NESTING, LimitError, check_text_nesting

FOLD = "--torch-fold-permutes"


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


# NumPy's BLAS reserves memory for each core, which would count against the cap.
CAPPED = {"preexec_fn": capped, "env": {**os.environ, "OPENBLAS_NUM_THREADS": "1"}}


def nested_modules(depth):
    return b"module {\n" * depth + b"}" * depth


def test_nesting_at_the_limit_is_accepted(opt):
    assert opt.output(FOLD, input=nested_modules(MAX_NESTING)).count(b"module") == MAX_NESTING


def test_deep_text_is_refused(opt):
    message = opt.refusal(FOLD, input=nested_modules(1_000_000), **CAPPED)
    assert f"<stdin>:{MAX_NESTING + 1}: brackets nest deeper than the limit of {MAX_NESTING}" in message


def test_deep_bytecode_is_refused(opt, stock_opt):
    bytecode = stock_opt.output("--emit-bytecode", input=nested_modules(MAX_NESTING + 1))
    assert "regions nest deeper than the limit" in opt.refusal(FOLD, input=bytecode, **CAPPED)


def test_nesting_that_overflows_the_stack_without_brackets_is_refused(opt):
    text = b"#map = affine_map<(d0) -> (" + b"- " * 1_000_000 + b"d0)>"
    assert "MLIR crashed on <stdin>" in opt.refusal(FOLD, input=text, **CAPPED)


@pytest.mark.parametrize(("script", "word"), [("opt", FOLD), ("layout", "explain")])
def test_bytecode_that_refers_to_itself_is_given_up_on(stock_opt, script, word):
    sound = stock_opt.output("--emit-bytecode", input=b"module attributes {x.a = [[[unit]]]} {}")
    # An array of one item, and that item's index. The outer array comes to hold itself.
    looped = sound.replace(b"\x01\x03\x07\x01\x03\x09", b"\x01\x03\x05\x01\x03\x09")
    impatient = (
        "import sys, _torch_layout_scripts, torch_mlir_layout.system.limits as limits; "
        f"limits.READING_SECONDS = 0.5; sys.exit(_torch_layout_scripts.{script}())"
    )
    result = subprocess.run(
        [sys.executable, "-c", impatient, word, "-"], input=looped, capture_output=True, **CAPPED
    )
    assert result.returncode > 0
    assert b"its reader ran out of time" in result.stderr and result.stderr.count(b"\n") == 1


def test_only_real_brackets_count():
    text = b'"(\\"(" // ((\n(a) -> b <= c >= d\n' * 2 * MAX_NESTING
    check_text_nesting("text", text + b"[" * MAX_NESTING)
    with pytest.raises(LimitError, match=f"text:{4 * MAX_NESTING + 1}:"):
        check_text_nesting("text", text + b"[" * (MAX_NESTING + 1))


def test_a_huge_file_is_refused_unread(opt, model):
    model.write_bytes(b"ML\xefR")
    os.truncate(model, MAX_FILE_BYTES + 1)
    assert "larger than the limit of 256 GiB" in opt.refusal(FOLD, model, **CAPPED)
    model.unlink()


def test_an_endless_device_is_refused(opt):
    assert "neither MLIR text" in opt.refusal(FOLD, "/dev/zero", **CAPPED)


def test_a_long_stream_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_STREAM_BYTES", 5000)
    read_end, write_end = os.pipe()
    os.write(write_end, b" " * 5001)
    os.close(write_end)
    with pytest.raises(LimitError, match="pass the path"), open_source(f"/dev/fd/{read_end}"):
        pass
    os.close(read_end)
