"""`torch-layout` takes the files that exporters write, and leaves no wrong file or process behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from e2e.programs import LINALG, TOSA, Function, OnnxProgram
from torch_mlir_layout import Target, compile, targets
from torch_mlir_layout.cli import main

INSTALLED = Path(sys.executable).with_name("torch-layout")
X = np.random.default_rng(0).standard_normal((1, 2, 4, 6), np.float32)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(graph):
    header = '<ir_version: 9, opset_import: ["": 17, "local": 1]>'
    onnx.save(onnx.parser.parse_model(header + graph), "m.onnx")
    return "m.onnx"


def exported(model, *arguments, **options):
    torch.export.save(torch.export.export(model, arguments, **options), "m.pt2")
    return "m.pt2"


def verified(path, *flags):
    return main(["compile", path, "-o", "out.mlir", "--output-type", LINALG, "--verify", *flags])


def test_a_local_function():
    twice = '<domain: "local", opset_import: ["": 17]> Twice (a) => (b) { b = Add(a, a) }'
    assert verified(saved("main (float[2,3] x) => (float[2,3] y) { y = local.Twice(x) }" + twice)) == 0


def test_half_weights_that_are_stored_as_a_list():
    model = onnx.load(saved("main (float16[3] x) => (float16[3] y) { y = Mul(x, w) }"))
    model.graph.initializer.append(
        onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT16, [3], [0.5, 1.5, 2.5])
    )
    onnx.save(model, "m.onnx")
    assert verified("m.onnx") == 0


@pytest.mark.parametrize("output_type", [TOSA, LINALG])
@pytest.mark.parametrize(
    ("nodes", "weights"),
    [
        ("y = RMSNormalization(x, w)", {"w": X[0, 0, 0]}),
        ("y = Attention<is_causal = 1>(x, k, k)", {"k": X[:, :1] * 2}),
        ("y = RotaryEmbedding(x, c, s)", {"c": X[:, 0, :, :3], "s": X[:, 1, :, 3:]}),
        ("y = Resize(x, , s)", {"s": np.float32([1, 1, 2, 2])}),
        (
            's = Shape(x) p = Div(s, n) pads = Concat<axis = 0>(p, p) y = Pad<mode = "reflect">(x, pads)',
            {"n": [3]},
        ),
    ],
)
def test_ops_that_are_defined_by_others_or_take_computed_sizes(nodes, weights, output_type):
    program = OnnxProgram.of(nodes, X, opset=23, **weights)
    program.model.graph.output[0].type.CopyFrom(onnx.helper.make_tensor_type_proto(1, [None] * 4))
    program.check(output_type)


def test_an_error_names_the_op_that_has_no_lowering(capsys):
    path = saved("main (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { [head] y = local.Relu(x, w) }")
    assert main(["compile", path, "-o", "out.mlir", "--output-type", LINALG]) == 2
    assert "onnx.local.Relu in layer head has no lowering" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [["--shape", "1=6x3"], ["--shape", "0=10x3"], ["--dynamic-size", "5"]])
def test_a_size_that_is_derived_from_another(flags):
    half = torch.export.Dim("half", max=64)
    shapes = (({0: 2 * half}, {0: half}),)
    path = exported(
        Function(lambda x, y: x[::2] + y), torch.ones(8, 3), torch.ones(4, 3), dynamic_shapes=shapes
    )
    assert verified(path, *flags) == 0
    assert "?" not in Path("out.mlir").read_text()


@pytest.mark.slow
def test_a_hugging_face_result_in_a_process_that_has_not_imported_it():
    from transformers.modeling_outputs import BaseModelOutput

    path = exported(Function(lambda x: BaseModelOutput(x.relu(), (x + 1,))), torch.ones(2, 3))
    subprocess.run([INSTALLED, "compile", path, "-o", "out.mlir", "--verify"], check=True)


def test_an_export_that_is_cut_short(capsys):
    content = Path(exported(torch.nn.Linear(2, 2), torch.ones(2))).read_bytes()
    for length in range(len(content) - 30, 0, -500):
        Path("m.pt2").write_bytes(content[:length])
        assert verified("m.pt2") == 2
        assert "is cut short" in capsys.readouterr().err


def test_what_the_summary_says_of_running(capfd):
    path = saved("main (float[2] x) => (float[2] y) { y = Relu(x) }")
    assert main(["compile", path, "-o", "OUT.MLIRBC"]) == 0
    assert "nothing was run" in capfd.readouterr().err
    assert Path("OUT.MLIRBC").read_bytes().startswith(b"ML\xefR")
    assert main(["verify", path]) == 0
    assert "results match ONNX Runtime" in capfd.readouterr().out


@pytest.mark.parametrize("name", ["build/", "build/."])
def test_an_output_that_names_a_folder(name, capsys):
    assert main(["compile", saved("main (float[2] x) => (float[2] y) { y = Relu(x) }"), "-o", name]) == 2
    assert "names a folder" in capsys.readouterr().err and not Path("build").exists()


def test_a_target_file_is_read_whole_or_refused(monkeypatch):
    Path("t.toml").write_text("#" * 2**21 + '\nbase = "tosa"\n')
    assert Target.load("t.toml").base == "tosa"
    monkeypatch.setattr(targets, "_MAX_FILE_BYTES", 2**20)
    with pytest.raises(ValueError, match="at most 1 MiB"):
        Target.load("t.toml")


def test_a_static_roll_under_a_highest_rank_on_linalg():
    model = Function(lambda x: x.view(1, 2, 2, 2, 3, 2).roll((1, -1), (2, 4)).reshape(1, 2, 4, 6))
    module = compile(model, torch.from_numpy(X), LINALG, layout_target=Target(max_rank=4), verify=True)
    assert "?" not in str(module)


def running_in_session(session):
    """The name of each process."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = path.read_text().partition("(")[2].rpartition(") ")
        except OSError:
            continue
        if int(rest.split()[3]) == session and not rest.startswith("Z"):
            yield name


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_command(stop):
    path = saved("main (float[2] x) => (float[2] y) { y = Relu(x) }")
    command = [INSTALLED, "compile", path, "-o", "out.mlir", "--verify", "--engine", "iree"]
    process = subprocess.Popen(command, start_new_session=True)
    try:
        assert wait_until(lambda: "iree-compile" in running_in_session(process.pid))
        # Stopped, the others cannot end by finishing their work.
        os.killpg(process.pid, signal.SIGSTOP)
        process.send_signal(stop)
        process.send_signal(signal.SIGCONT)
        assert wait_until(lambda: not any(running_in_session(process.pid)))
    finally:
        if any(running_in_session(process.pid)):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
