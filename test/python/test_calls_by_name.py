"""A function has the model's own names, and shares what it can with its callers."""

import copy
import json
import pickle
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from torch_mlir_layout import build, compile, optimize, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.runner.arguments import aligned_bytes
from torch_mlir_layout.runner.iree import IreeEngine

LINALG, WORDS, WIDTH = "linalg-on-tensors", 2000, 40
LENGTH = {1: torch.export.Dim("length", max=99)}


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.table = nn.Parameter(torch.randn(WORDS, WIDTH))

    def forward(self, ids, Mask, pair):
        hidden = nn.functional.embedding(ids, self.table) * Mask[..., None]
        return {"logits": hidden @ self.table.T, "both": [pair[0] + 1, pair[1] * 2]}


def inputs(length):
    return {
        "pair": (torch.randn(3), torch.randn(4)),
        "Mask": torch.rand(1, length),
        "ids": torch.arange(length)[None] * 17,
    }


def dynamic():
    return {**inputs(7), "dynamic_shapes": {"ids": LENGTH, "Mask": LENGTH, "pair": (None, None)}}


def assert_is_the_model(function, length):
    results, expected = function(**(given := inputs(length))), Tied()(**given)
    np.testing.assert_allclose(results["logits"], expected["logits"].detach(), atol=1e-4)
    assert [one.tolist() for one in results.both] == [one.tolist() for one in expected["both"]]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("tied") / "tied.vmfb"
    build({"prompt": (Tied(), (), dynamic()), "token": (Tied(), (), inputs(1))})["token"].save(path)
    return path


@pytest.fixture(scope="module")
def prompt(file):
    return runner.load(file, function="prompt")


def test_a_file_lists_and_takes_the_models_names(prompt):
    assert [(one.name, one.dtype.name, one.shape) for one in prompt.inputs] == [
        ("pair.0", "float32", (3,)),
        ("pair.1", "float32", (4,)),
        ("Mask", "float32", (1, None)),
        ("ids", "int64", (1, None)),
    ]
    assert [one.name for one in prompt.outputs] == ["logits", "both.0", "both.1"]
    assert "Mask.shape[1] <= 99" in prompt.constraints and "ids: int64[1, ?]" in repr(prompt)
    for length in (1, 2, 13):
        assert_is_the_model(prompt, length)
    given = inputs(3)
    results = prompt(*given["pair"], ids=given["ids"], Mask=given["Mask"])
    assert isinstance(results, tuple) and pickle.loads(pickle.dumps(results)).logits.shape == (1, 3, WORDS)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"mask": 1}, TypeError, "no argument 'mask'; the names are pair.0, pair.1, Mask, ids"),
        ({"pair.0": np.ones(3, "f")}, TypeError, r"argument 0 \(pair.0\) is given twice"),
        ({"pair": [1]}, ValueError, "pair takes 2 values, but got 1"),
        (
            {"Mask": np.ones((1, 3))},
            ValueError,
            r"argument 2 \(Mask\) must be float32\[1, \?\], but is float64",
        ),
        ({"Mask": torch.ones(1, 3, device="meta")}, ValueError, r"argument 2 \(Mask\) is no array"),
        ({"Mask": torch.ones(1, 4)}, ExecutionError, r"ids.shape\[1\] == Mask.shape\[1\]"),
    ],
)
def test_an_error_names_the_argument(prompt, change, error, words):
    with pytest.raises(error, match=words):
        prompt(**inputs(3) | change)


def test_functions_and_tied_layers_share_one_copy_of_a_weight(file):
    assert file.stat().st_size < 1.25 * WORDS * WIDTH * 4
    assert_is_the_model(runner.load(file, function="token"), 1)


def test_a_file_has_no_path_of_this_machine(file):
    data = file.read_bytes()
    assert not [text for text in (Path(__file__).name, sys.prefix, str(file.parent)) if text.encode() in data]


def test_a_damaged_file_is_refused(file, tmp_path):
    for entry in zipfile.ZipFile(file).infolist():
        data = bytearray(file.read_bytes())
        data[entry.header_offset + entry.file_size // 2 + 200] ^= 1
        (tmp_path / "damaged.vmfb").write_bytes(data)
        with pytest.raises(ValueError, match="it is damaged"):
            runner.load_all(tmp_path / "damaged.vmfb")


def test_a_file_needs_only_numpy_and_irees_runtime(file):
    code = """
import sys
sys.modules.update(dict.fromkeys(["torch", "torch_mlir", "iree.compiler", "torch_mlir_layout._native"]))
sys.modules.update(dict.fromkeys(["frozendict", "msgspec", "rich", "sympy"]))
import numpy as np
from torch_mlir_layout import runner

token = runner.load(sys.argv[1], function="token")
print(token(ids=[[3]], Mask=np.ones((1, 1), "f"), pair=[np.ones(3, "f"), np.ones(4, "f")]).both[1])
print(sys.argv[1] in open("/proc/self/maps").read())
"""
    assert subprocess.check_output([sys.executable, "-c", code, file], text=True) == "[2. 2. 2. 2.]\nTrue\n"


def test_calls_run_at_once(prompt, monkeypatch):
    barrier, invoke = threading.Barrier(3, timeout=20), IreeEngine._invoke

    def together(*arguments):
        barrier.wait()
        return invoke(*arguments)

    monkeypatch.setattr(IreeEngine, "_invoke", together)
    calls = [inputs(length) for length in range(2, 32)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda given: copy.copy(prompt)(**given).logits, calls))
    for given, logits in zip(calls, results, strict=True):
        np.testing.assert_allclose(logits, Tied()(**given)["logits"].detach(), atol=1e-4)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Writing(nn.Module):
    def forward(self, read, written, half):
        return read.sum(0), written.index_put((torch.tensor([1]),), read[:1]), read, half * 2


def test_an_aligned_argument_is_not_copied_and_none_is_changed():
    def aligned():
        array = aligned_bytes(4 << 20).view(np.float32).reshape(1024, 1024)
        array[:] = np.arange(1024)[:, None]
        return array

    read, written, half = aligned(), aligned(), torch.ones(5, dtype=torch.bfloat16, requires_grad=True)
    function = build(Writing(), (torch.tensor(read), torch.tensor(written), half), verify=False)
    allocator = function._call.func.__self__._device.allocator
    read.flags.writeable = False
    _, new, same, doubled = function(OnlyDLPack(read), torch.from_numpy(written), half)
    assert (written == aligned()).all() and not new[1].any() and doubled.tolist() == [2] * 5
    assert not np.shares_memory(same, read)
    # The argument that is written is copied, and so is its result.
    assert (
        allocator.statistics["device_bytes_peak"] + allocator.statistics["host_bytes_peak"]
        < 2.5 * read.nbytes
    )


@pytest.mark.parametrize("output_type", ["torch", LINALG, "tosa", "stablehlo"])
def test_every_output_keeps_the_names(output_type):
    module = compile(Tied(), (), output_type, **inputs(3))
    assert 'results = ["logits", "both.0", "both.1"]' in str(module)
    assert_is_the_model(runner.load(module), 3)


def test_options_take_names(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    graph = "g (float[n,2,3] x, float[n,2,3] other) => (float[n,2,3] sum) { sum = Add(x, other) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> {graph}'), "m.onnx")
    np.save("x.npy", np.ones((4, 2, 3), "f"))
    orders = ["--input-layout", "other=1,2,0", "--output-layout", "sum=2,0,1"]
    assert main(["verify", "m.onnx", "--input", "other=x.npy", "--engine=jit", *orders]) == 0
    assert main(["explain", "m.onnx", "--shape", "x=4x2x3", "-o", "r.json", "--json", *orders]) == 0
    report = json.loads(Path("r.json").read_text())
    assert (report["argument_names"], report["input_layouts"]) == (["x", "other"], {"1": [1, 2, 0]})
    assert main(["explain", "m.onnx", "--shape", "y=4x2x3"]) == 2
    assert "there is no argument 'y'; the names are x, other" in capfd.readouterr().err
    module = compile("m.onnx", shapes={"other": (4, 2, 3)}, fold_permutes=False)
    assert "argument 0 (x) in order (2,0,1)" in str(optimize(module, input_layouts={"x": (2, 0, 1)}))


@pytest.mark.slow
def test_the_command_puts_several_models_in_one_file(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for name, length in {"one-token": 1, "five": 5}.items():
        torch.export.save(torch.export.export(Tied(), (), inputs(length)), f"{name}.pt2")
    assert main(["compile", "one-token.pt2", "five.pt2", "-o", "m.vmfb"]) == 0
    assert (
        "results match" in capfd.readouterr().err and Path("m.vmfb").stat().st_size < 1.5 * WORDS * WIDTH * 4
    )
    functions = runner.load_all("m.vmfb")
    assert_is_the_model(functions["one_token"], 1)
    assert_is_the_model(functions["five"], 5)
    assert main(["compile", "five.pt2", "five.pt2", "-o", "m.vmfb"]) == 2


def test_a_group_of_results_goes_back_in_by_its_names():
    class Cell(nn.Module):
        def forward(self, state):
            return {"state": {"c": state["c"] + 1, "h": state["h"] * 2}, "count": state["c"] - 1}

    first = {"h": torch.ones(1), "c": torch.full((1,), 10.0)}
    function = runner.load(compile(Cell(), (first,)))
    results = function(state=function(state=first).state)
    assert (results.state.h, results.state["c"], results.count) == (4, 12, 10)


def test_dicts_with_the_same_keys_give_names_of_their_own():
    class Heads(nn.Module):
        def forward(self, x):
            return {"y": x + 1}, {"y": x + 2}, x + 3

    function = runner.load(compile(Heads(), torch.ones(1)))
    assert [one.name for one in function.outputs] == ["0.y", "1.y", ""]


def test_one_of_several_models_takes_no_option_of_the_file():
    with pytest.raises(TypeError, match="fast_math holds for all models"):
        build({"one": (nn.ReLU(), torch.ones(1), {"fast_math": True})})


def test_a_file_with_a_wild_offset_is_refused(file, tmp_path):
    data = bytearray(file.read_bytes())
    end = data.rindex(b"PK\6\6")  # The offset of the archive's directory ends this record.
    data[end + 52 : end + 56] = b"\xff" * 4
    (tmp_path / "damaged.vmfb").write_bytes(data)
    with pytest.raises(ValueError, match="it is damaged"):
        runner.load_all(tmp_path / "damaged.vmfb")
