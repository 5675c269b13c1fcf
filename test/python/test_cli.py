"""`torch-layout`, on each kind of input and each kind of bad input."""

import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from torch_mlir import ir

from torch_mlir_layout.cli import main
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.lowering import linalg
from torch_mlir_layout.mlir.modules import new_context
from torch_mlir_layout.opt import stock

INSTALLED = Path(sys.executable).with_name("torch-layout")


def sandwich(body="torch.aten.relu %0 : {last} -> {last}", *, sizes="2,3,4", dtype="f32", name="main"):
    """A function that applies `body` between a permute and its inverse."""
    a, b, c = sizes.split(",")
    first, last = f"!torch.vtensor<[{a},{b},{c}],{dtype}>", f"!torch.vtensor<[{b},{c},{a}],{dtype}>"
    three_ints = "(!torch.int, !torch.int, !torch.int) -> !torch.list<int>"
    return f"""func.func @{name}(%x: {first}) -> {first} {{
      %i0 = torch.constant.int 0
      %i1 = torch.constant.int 1
      %i2 = torch.constant.int 2
      %there = torch.prim.ListConstruct %i1, %i2, %i0 : {three_ints}
      %back = torch.prim.ListConstruct %i2, %i0, %i1 : {three_ints}
      %0 = torch.aten.permute %x, %there : {first}, !torch.list<int> -> {last}
      %1 = {body.format(last=last)}
      %2 = torch.aten.permute %1, %back : {last}, !torch.list<int> -> {first}
      return %2 : {first}
    }}
    """


def bytecode(text):
    with open("whole.mlirbc", "wb") as file:
        ir.Module.parse(text, new_context()).operation.write_bytecode(file)
    return Path("whole.mlirbc").read_bytes()


def write(content, name="model.mlir"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capfd):
    """Run the command; return its output, or its one-line message from `compile` or a failure."""

    def run(*arguments, status=0):
        capfd.readouterr()
        try:
            got = main(arguments)
        except SystemExit as stop:
            got = stop.code
        output, message = capfd.readouterr()
        assert got == status, message
        if status == 0:
            return message if arguments[0] == "compile" else output
        assert output == "" and message.startswith("torch-layout: ") and message.count("\n") == 1
        return message

    return run


@pytest.fixture
def permutes(run):
    def permutes(*arguments):
        document = json.loads(run("explain", "--json", *arguments))
        return document["permutes_before"], document["permutes_after"]

    return permutes


@pytest.mark.slow
def test_the_installed_command_reads_standard_input():
    command = [INSTALLED, "explain", "-"]
    assert "Permutes: 2 -> 0" in subprocess.check_output(command, input=sandwich(), text=True)


@pytest.mark.parametrize(("target", "count"), [("linalg", 2), ("stablehlo", 2), ("tosa", 0)])
def test_explain_leads_with_the_lowered_counts(run, target, count):
    """TOSA's own clean-up removes this pair, so our passes get no credit for it."""
    path = write(sandwich())
    first_line = run("explain", path, "--target", target).splitlines()[0]
    assert f"stock -> ours. Transposes: {count} -> 0" in first_line
    lowered = json.loads(run("explain", path, "--target", target, "--json"))["lowered"]
    assert lowered["stock"]["copies"]["transpose"] == {"count": count, "bytes": 96 * count}
    assert lowered["ours"]["copies"]["transpose"] == {"count": 0, "bytes": 0}


def test_explain_says_first_that_a_model_does_not_lower(run):
    path = write(sandwich('torch.operator "my.op"(%0) : ({last}) -> {last}'))
    table = run("explain", path, "--target", "tosa")
    assert table.startswith("The model does not lower to tosa:") and "proven minimal" not in table
    assert "my.op" in json.loads(run("explain", path, "--json"))["lowered"]["ours"]["error"]


def test_a_lowering_that_crashes_is_one_that_fails(run, monkeypatch):
    monkeypatch.setattr(linalg, "tidy_linalg", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    assert "does not lower to linalg-on-tensors: torch-mlir crashed" in run("explain", write(sandwich()))


@pytest.mark.slow
def test_explain_says_which_layers_get_a_nest(run):
    save_nhwc_onnx("m.onnx")
    assert "Loop nests on IREE: 3 of 3 layers (3 convolution-nest)" in run("explain", "m.onnx")
    first, *_ = json.loads(run("explain", "m.onnx", "--json", "--disable", "convolution-nest"))["layers"]
    assert (first["layer"], first["nest"], first["reason"]) == (
        "conv_0",
        None,
        "convolution-nest is disabled",
    )
    assert json.loads(run("explain", "m.onnx", "--json", "--target", "tosa"))["layers"] is None


def test_choices_are_taken_in_any_letter_case(run):
    run(
        "compile",
        write(sandwich()),
        "-o",
        "out.mlir",
        "--output-type",
        "Linalg-On-Tensors",
        "--engine",
        "JIT",
    )
    assert "linalg.generic" in Path("out.mlir").read_text()


def test_bin_dir(run):
    assert Path(run("bin-dir").strip(), "torch-mlir-opt").exists()


@pytest.mark.slow
def test_text_in_any_dress_and_bytecode(run, permutes):
    dressed = write("\ufeff" + sandwich().replace("\n", "\r\n"), "mon modèle.mlir")
    for path in (dressed, write(bytecode(sandwich()), "model.mlirbc")):
        assert permutes(path) == (2, 0)
        assert "main: results match, largest error 0 " in run("verify", path)


def test_pictures_go_to_a_file(run):
    assert not run("explain", write(sandwich()), "--svg", "-o", "graph.svg")
    assert "<svg" in Path("graph.svg").read_text()
    assert run("explain", "model.mlir", "--dot").startswith("digraph")


def test_pointwise_ops(run, permutes):
    path = write(sandwich('torch.operator "my.op"(%0) : ({last}) -> {last}'))
    assert "try: --pointwise-ops my.op" in " ".join(run("explain", path).split())
    assert permutes(path, "--pointwise-ops", "other.op,my.op") == (2, 0)
    assert "my.op" in run("verify", path, status=2)


def test_verify_catches_an_op_wrongly_declared_pointwise(run):
    body = "torch.aten.flipud %0 : {last} -> {last}"
    path = write(sandwich(body, sizes="3,3,3"))
    assert "results match" in run("verify", path, "--raw")
    assert "mismatch: main: against the original on seeded inputs, result 0 differs" in run(
        "verify", path, "--raw", "--pointwise-ops=torch.aten.flipud", status=1
    )


@pytest.mark.slow
def test_pt2_supplies_its_own_integers_and_sizes(run, permutes):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(5, 4)

        def forward(self, ids):
            return self.table(ids).transpose(1, 2).tanh().transpose(1, 2)

    dynamic = ({1: torch.export.Dim("length")},)
    torch.export.save(
        torch.export.export(Model(), (torch.randint(5, (2, 3)),), dynamic_shapes=dynamic), "m.pt2"
    )
    assert permutes("m.pt2") == (2, 0)
    assert "results match" in run("verify", "m.pt2")
    np.save("ids.npy", [[0, 9], [1, 2]])
    assert "index out of range" in run("verify", "m.pt2", "--input", "0=ids.npy", status=2)
    run("compile", "m.pt2", "-o", "m.mlir")
    assert "run-time check" in run("verify", "m.mlir", "--input", "0=ids.npy", status=2)


def save_nhwc_onnx(path, layers=3):
    """An NHWC network with a Transpose pair around each Conv, as converters from TensorFlow write it."""
    random, nodes, weights = np.random.default_rng(0), [], []
    for i in range(layers):
        weights.append(numpy_helper.from_array(random.standard_normal((4, 4, 3, 3), "f"), f"w{i}"))
        weights.append(numpy_helper.from_array(random.standard_normal(4, "f"), f"b{i}"))
        nodes += [
            helper.make_node("Transpose", [f"x{i}"], [f"nchw{i}"], f"to_nchw_{i}", perm=[0, 3, 1, 2]),
            helper.make_node("Conv", [f"nchw{i}", f"w{i}"], [f"conv{i}"], f"conv_{i}", pads=[1] * 4),
            helper.make_node("Transpose", [f"conv{i}"], [f"nhwc{i}"], f"to_nhwc_{i}", perm=[0, 2, 3, 1]),
            helper.make_node("Add", [f"nhwc{i}", f"b{i}"], [f"sum{i}"], f"bias_{i}"),
            helper.make_node("Relu", [f"sum{i}"], [f"x{i + 1}"], f"relu_{i}"),
        ]
    ends = [
        [helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, 5, 6, 4])] for i in (0, layers)
    ]
    graph = helper.make_graph(nodes, "network", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


@pytest.mark.slow
def test_onnx_keeps_only_the_outer_transposes(run, permutes):
    save_nhwc_onnx("nhwc.onnx")
    assert permutes("nhwc.onnx")[1] == 2
    assert "to_nchw_0" in run("explain", "nhwc.onnx")
    assert "network: results match" in run("verify", "nhwc.onnx", "--engine", "iree", "--absorb", "all")
    assert "results match" in run("verify", "nhwc.onnx", "--target", "tosa", "--channels-last-io")


def parse_onnx(graph, opset=19):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]>\n{graph}')


@pytest.mark.parametrize("opset", [11, 19])
def test_onnx_of_any_opset_with_external_data(run, opset):
    unsqueeze = "Unsqueeze<axes = [0]>(s)" if opset < 13 else "Unsqueeze(s, axes)"
    model = parse_onnx(
        f"""main (float[2,600] x) => (float[40,30,1] y) {{
          r = Reshape(x, shape)  s = Add(r, w)  u = {unsqueeze}  y = Transpose<perm = [2, 1, 0]>(u) }}""",
        opset,
    )
    arrays = {"shape": np.array([30, 40]), "axes": np.array([0]), "w": np.ones((30, 40), "f")}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    os.mkdir("folder")
    onnx.save(model, "folder/m.onnx", save_as_external_data=True, size_threshold=0, location="m.data")
    assert "results match" in run("verify", "folder/m.onnx")
    assert "would replace the input" in run("explain", "folder/m.onnx", "-o", "folder/m.data", status=2)


def test_an_export_under_another_suffix(run):
    torch.export.save(torch.export.export(torch.nn.ReLU(), (torch.randn(3),)), "m.pt2")
    for name in ("m.pt", "M.PT2"):
        assert "results match" in run("verify", write(Path("m.pt2").read_bytes(), name))
    torch.save(torch.nn.Linear(2, 2).state_dict(), "weights.pt")
    assert "save the model with torch.export.save" in run("explain", "weights.pt", status=2)


def test_an_output_is_not_named_for_a_format_that_it_does_not_have(run):
    write(sandwich())
    for command, name in [
        ("compile", "m.onnx"),
        ("compile", "m.TFLITE"),
        ("tune", "m.pte"),
        ("explain", "m.vmfb"),
    ]:
        assert f"{command} writes no {name[1:].lower()} file" in run(
            command, "model.mlir", "-o", name, status=2
        )
        assert not Path(name).exists()


def test_the_output_never_replaces_the_model(run):
    os.symlink(write(sandwich()), "link")
    for output in ("model.mlir", "./model.mlir", "link"):
        assert "would replace the input model.mlir" in run("explain", "model.mlir", "-o", output, status=2)
    assert Path("model.mlir").read_text() == sandwich()


@pytest.mark.parametrize(
    ("words", "op"),
    [
        ([], "torch.aten.relu"),
        (["--output-type", "raw"], "torch.aten.relu"),
        (["--output-type", "linalg-on-tensors"], "linalg.generic"),
        (["--output-type", "stablehlo", "--emit-bytecode"], "stablehlo.maximum"),
        (["--target", "tosa"], "tosa.clamp"),
    ],
)
def test_compile_writes_each_output_type(run, words, op):
    summary = run("compile", write(sandwich()), "-o", "out", "--verify", *words)
    assert summary.count("\n") == 1 and "results match the original" in summary
    assert Path("out").read_bytes().startswith(b"ML\xefR") == ("--emit-bytecode" in words)
    text = subprocess.check_output([stock.EXECUTABLE, "out"], text=True)
    assert op in text and "permute" not in text and "transpose" not in text


def test_compile_keeps_the_old_file_unless_all_is_well(run):
    write("old", "out")
    wrong = write(sandwich("torch.aten.flipud %0 : {last} -> {last}", sizes="3,3,3"))
    words = ["compile", wrong, "-o", "out", "--raw", "--pointwise-ops=torch.aten.flipud"]
    assert "mismatch" in run(*words, "--verify", status=1)
    assert "cannot be lowered to tosa" in run(*words, "--target=linalg", "--output-type=tosa", status=2)
    assert "would replace" in run("compile", wrong, "-o", wrong, status=2)
    assert sorted(os.listdir()) == ["model.mlir", "out"] and Path("out").read_text() == "old"


def save_dynamic(kind):
    """The sum of two arguments of the shape [n, 3, 4], reshaped by way of its size, and transposed."""
    if kind == "onnx":
        graph = """main (float[n,3,4] a, float[n,3,4] b) => (float[12,n] y) {
          s = Add(a, b)  n = Shape<end = 1>(s)  rest = Constant<value = int64[1] {-1}>()
          shape = Concat<axis = 0>(n, rest)  r = Reshape(s, shape)  y = Transpose(r) }"""
        onnx.save(parse_onnx(graph), "m.onnx")
        return

    class Model(torch.nn.Module):
        def forward(self, a, b):
            return (a + b).reshape(a.shape[0], -1).t()

    program = torch.export.export(
        Model(), tuple(torch.randn(2, 2, 3, 4)), dynamic_shapes=[{0: torch.export.Dim("n")}] * 2
    )
    if kind == "pt2":
        torch.export.save(program, "m.pt2")
    else:
        write(str(import_model(program)), "m.mlir")


@pytest.mark.parametrize(
    ("kind", "reference"), [("onnx", "ONNX Runtime"), ("pt2", "eager PyTorch"), ("mlir", "the original")]
)
def test_shape_fixes_dynamic_sizes(run, arm_tools, kind, reference):
    save_dynamic(kind)
    # MLIR has no names for sizes, so one argument says nothing of another.
    words = [f"m.{kind}", "--shape", "0=5x3x4", *(["--dynamic-size", "5"] if kind == "mlir" else [])]
    summary = run("compile", *words, "-o", "out.mlir", "--verify", "--engine", "tosa")
    assert f"1 transpose (240 bytes); results match {reference}" in summary
    assert "-> tensor<12x5xf32>" in Path("out.mlir").read_text()
    assert "1 -> 1 (240 bytes -> 240 bytes)" in run("explain", *words)
    assert "cannot be [5, 4, 4]" in run("explain", f"m.{kind}", "--shape", "0=5x4x4", status=2)


def test_sizes_of_one_name_must_agree(run):
    save_dynamic("onnx")
    assert "[n=5, 3, 4]" in run("explain", "m.onnx", "--shape=0=5x3x4", "--shape=1=6x3x4", status=2)
    assert "--shape" in run("compile", "m.onnx", "-o", "out", "--output-type=tosa", status=2)


@pytest.mark.slow
def test_the_limits_of_explain(run):
    save_nhwc_onnx("m.onnx")
    words = ["explain", "m.onnx", "-o", "report"]
    run(*words, "--max-permutes=2", "--max-bytes=960")
    assert "2 transposes are left" in run(*words, "--max-permutes=1", status=1)
    assert "960 bytes" in run(*words, "--max-bytes=959", status=1)
    unlowered = write(sandwich('torch.operator "my.op"(%0) : ({last}) -> {last}'))
    assert "does not lower" in run("explain", unlowered, "-o", "report", "--max-permutes=9", status=1)
    assert Path("report").read_text().startswith("The model does not lower")


def test_dynamic_sizes(run):
    path = write(sandwich(sizes="?,3,?"))
    assert "results match" in run("verify", path)
    assert "results match" in run("verify", path, "--dynamic-size", "5")
    assert "results match" in run("verify", path, "--shape", "0=2x3x7")
    assert "cannot be [2, 4, 7]" in run("verify", path, "--shape", "0=2x4x7", status=2)
    assert "no argument 1" in run("verify", path, "--shape", "1=2", status=2)


def test_integer_inputs(run):
    path = write(sandwich(dtype="si32"))
    assert "results match" in run("verify", path)
    np.save("ints.npy", np.arange(24).reshape(2, 3, 4) - 9)
    np.save("floats.npy", np.full((2, 3, 4), 0.5))
    assert "results match" in run("verify", path, "--input", "0=ints.npy")
    assert "not int32" in run("verify", path, "--input", "0=floats.npy", status=2)
    assert "not a .npy array" in run("verify", path, "--input", f"0={path}", status=2)
    assert "cannot read none.npy" in run("verify", path, "--input", "0=none.npy", status=2)


def test_several_functions(run):
    path = write(sandwich(name="one") + sandwich(name="two"))
    assert run("verify", path).count("results match") == 2
    assert "one" not in run("verify", path, "--function", "two")
    assert "it has: one, two" in run("verify", path, "--function", "three", status=2)


def test_channels_last_io_with_functions_of_several_ranks(run):
    image = "!torch.vtensor<[1,2,3,4],f32>"
    path = write(sandwich() + f"func.func @image(%x: {image}) -> {image} {{ return %x : {image} }}")
    assert run("verify", path, "--channels-last-io").count("results match") == 2


def archive():
    with zipfile.ZipFile("other.zip", "w") as file:
        file.writestr("notes/notes.txt", "no model here")
    return Path("other.zip").read_bytes()


@pytest.mark.parametrize("command", ["explain", "verify"])
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.mlir", None, "No such file"),
        ("absent.pt2", None, "No such file"),
        (".", None, "Is a directory"),
        ("empty.mlir", lambda: "", "no torch-dialect IR"),
        ("cut.mlir", lambda: sandwich()[:300], "cut.mlir:5"),
        ("cut.mlirbc", lambda: bytecode(sandwich())[:200], "reading cut.mlirbc failed"),
        ("latin.mlirbc", lambda: bytecode(sandwich()).replace(b"relu", b"re\xe9u"), "not UTF-8"),
        ("binary.mlir", archive, "neither MLIR text"),
        ("deep.mlir", lambda: "module {" * 5000, "limit"),
        ("lowered.mlir", lambda: "func.func @f() { return }", "no torch-dialect IR"),
        ("cut.pt2", lambda: archive()[:40], "not a .pt2 archive"),
        ("other.pt2", archive, "cannot read other.pt2"),
        ("text.onnx", sandwich, "not a valid ONNX model"),
        ("empty.onnx", lambda: "", "not a valid ONNX model"),
    ],
)
def test_bad_files(run, command, name, content, cause):
    if content:
        write(content(), name)
    message = run(command, name, status=2)
    assert cause in message and "/dev/fd" not in message


def test_names_that_are_not_utf8(run, permutes):
    assert "caf\\xe9: results match" in run("verify", write(sandwich(name='"caf\\E9"')))
    assert permutes(write(sandwich('torch.operator "caf\\E9"(%0) : ({last}) -> {last}'))) == (2, 2)


@pytest.mark.parametrize(
    "arguments",
    [
        ("explain", "--colour"),
        ("explain", "--target", "gpu"),
        ("verify", "--absorb", "most"),
        ("verify", "--shape", "2x3"),
        ("verify", "--tolerance", "nan"),
    ],
)
def test_bad_options(run, arguments):
    assert arguments[-1] in run(*arguments, write(sandwich()), status=2)


@pytest.mark.parametrize("command", ["explain", "verify"])
def test_a_crash_of_mlir_is_one_message(command):
    overflows_the_stack = f"#map = affine_map<(d0) -> ({'- ' * 1_000_000}d0)>"
    result = subprocess.run([INSTALLED, command, write(overflows_the_stack)], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith("torch-layout: error: MLIR crashed on model.mlir (Segmentation fault")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_stops_the_command_quietly(send, number):
    os.mkfifo("fifo")
    with subprocess.Popen([INSTALLED, "explain", "fifo"], stderr=subprocess.PIPE, process_group=0) as process:
        # Opening returns once the command reads, and its standard error ends once no child holds it.
        with open("fifo", "wb"):
            send(process.pid, number)
            assert process.stderr.read() == b""
        assert process.wait() == 128 + number


def test_a_failure_leaves_the_output_file_whole(run):
    broken = sandwich()[:300]
    run("explain", write(broken), "-o", "model.mlir", status=2)
    assert [path.read_text() for path in Path().iterdir()] == [broken]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk(run):
    assert "No space left" in run("explain", write(sandwich()), "-o", "/dev/full", status=2)
