import codecs
import os
import resource
import signal
import subprocess
import sys

import pytest

from torch_mlir_layout.system.files import atomic_output

FOLD = "--torch-fold-permutes"
# Without one of our passes, the stock executable does the work.
either_path = pytest.mark.parametrize("step", [FOLD, "--canonicalize"])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text, bytecode: text[:150], "model.mlir:2:"),
        (lambda text, bytecode: bytecode[: len(bytecode) // 2], "truncated or damaged"),
        (lambda text, bytecode: b"PK\x03\x04\x00\x00 a zip archive", "neither MLIR text in UTF-8 nor"),
        (lambda text, bytecode: b"import torch\n", "custom op 'import' is unknown"),
        (lambda text, bytecode: bytecode.replace(b"relu", b"re\xe9u"), "a name that is not UTF-8"),
    ],
)
def test_bad_input_that_is_also_the_output_is_left_whole(opt, stock_opt, model, damage, cause):
    content = damage(model.read_bytes(), stock_opt.output("--emit-bytecode", model))
    model.write_bytes(content)
    message = opt.refusal(FOLD, model, "-o", model)
    assert cause in message
    assert "model.mlir" in message
    assert model.read_bytes() == content
    assert os.listdir(model.parent) == [model.name]


def test_missing_paths(opt, model, tmp_path):
    assert "cannot read absent.mlir: No such file" in opt.refusal(FOLD, "absent.mlir")
    assert "Is a directory" in opt.refusal(FOLD, tmp_path)
    assert "cannot write absent/out.mlir: No such file" in opt.refusal(FOLD, model, "-o", "absent/out.mlir")


def test_a_full_disk(opt, model):
    with open("/dev/full", "wb") as full:
        assert "cannot write <stdout>: No space left" in opt.refusal(FOLD, model, stdout=full)


@pytest.mark.parametrize(
    "content", [b"func.func @cut(", b"ML\xefR\x0d cut", b"PK\x03\x04\x00\x00", b"{" * 100_000], ids=range(4)
)
@pytest.mark.parametrize("output", [["-o", "model.mlir"], ["--o=model.mlir", "--"]])
def test_the_stock_tool_cannot_delete_its_input(opt, model, content, output):
    model.write_bytes(content)
    assert "model.mlir" in opt.refusal("--canonicalize", *output, model, cwd=model.parent)
    assert [path.read_bytes() for path in model.parent.iterdir()] == [content]


@pytest.mark.parametrize("flag", ["--no-such-flag", "--canonicalize=top-down=maybe", "--version"])
def test_a_stock_run_that_writes_nothing_leaves_the_old_file(opt, stock_opt, model, flag):
    before = model.read_bytes()
    assert opt(flag, model, "-o", model).returncode == stock_opt(flag, model).returncode
    assert model.read_bytes() == before


@either_path
def test_a_write_that_fails_half_way_leaves_the_old_file(opt, model, tmp_path, step):
    output = tmp_path / "out.mlir"
    output.write_text("old")
    message = opt.refusal(
        step, model, "-o", output, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    )
    assert f"cannot write {output}: File too large" in message
    assert output.read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["model.mlir", "out.mlir"]


def test_a_closed_pipe_ends_the_run_quietly(opt, model):
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = opt(FOLD, model, stdout=write_end)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (1, b"")


@either_path
def test_bytecode_can_be_rewritten_in_place(opt, stock_opt, model, step):
    expected = opt.output(step, model)
    model.write_bytes(stock_opt.output("--emit-bytecode", model))
    opt.output(step, model, "--emit-bytecode", "-o", model)
    assert stock_opt.output(model) == expected


@either_path
def test_files_from_windows_and_odd_paths(opt, model, tmp_path, step):
    expected = opt.output(step, model)
    source, output = tmp_path / "mon modèle.mlir", tmp_path / "résultat final.mlir"
    source.write_bytes(codecs.BOM_UTF8 + model.read_bytes().replace(b"\n", b"\r\n"))
    opt.output(step, source, f"-o={output}")
    assert output.read_bytes() == expected
    assert opt.output(step, model.rename(tmp_path / os.fsdecode(b"latin \xe9.mlir"))) == expected


def test_an_error_in_a_source_file_whose_name_is_not_utf8(opt):
    text = b'func.func @f() { return } "func.return"() : () -> () loc("caf\\E9.py":3:4)'
    assert ".py:3:4: error:" in opt.refusal(FOLD, input=text)


def test_errors_on_standard_input_name_it(opt):
    assert opt.refusal(FOLD, input=b"\nnonsense").startswith("<stdin>:2:1: error:")


def test_output_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with atomic_output(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert target.stat().st_mode & 0o777 == 0o600


def test_output_to_an_open_descriptor_follows_what_it_holds(tmp_path):
    with open(tmp_path / "log", "wb", buffering=0) as log:
        log.write(b"old ")
        with atomic_output(f"/dev/fd/{log.fileno()}") as file:
            file.write(b"new")
    assert (tmp_path / "log").read_bytes() == b"old new"


def test_an_unknown_bytecode_version(opt, model):
    assert "must be in range" in opt.refusal(FOLD, model, "--emit-bytecode", "--emit-bytecode-version=99")


def test_output_to_a_pipe_does_not_replace_it(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with subprocess.Popen(["cat", fifo], stdout=subprocess.PIPE) as reader:
        with atomic_output(fifo) as file:
            file.write(b"new")
        assert reader.stdout.read() == b"new"
    assert fifo.is_fifo()


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", 3, "tool: error: MLIR crashed on input (Killed)"),
        # Like a long pass, the sum never returns to Python.
        ("os.kill(os.getppid(), signal.SIGINT); sum(itertools.count())", 128 + signal.SIGINT, ""),
    ],
)
def test_a_crash_or_ctrl_c_in_native_code_leaves_the_old_file(model, ending, status, message):
    script = f"""if True:
        import itertools, os, signal, sys
        from torch_mlir_layout.system.supervisor import Command

        def job(pipe):
            os.write(pipe.fileno(), b"half")
            {ending}

        sys.exit(Command("tool", failure=3, closed_pipe=4).supervise(job, "input", sys.argv[1]))"""
    before = model.read_bytes()
    result = subprocess.run([sys.executable, "-c", script, model], capture_output=True, text=True)
    assert (result.returncode, result.stderr.partition(";")[0]) == (status, message)
    assert [path.read_bytes() for path in model.parent.iterdir()] == [before]
