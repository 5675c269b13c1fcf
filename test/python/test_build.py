"""`build`, and files and protos in place of a model."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.export import Dim
from torch_mlir.extras.fx_importer import FxImporter

from e2e.programs import Function
from torch_mlir_layout import VerificationError, build, compile, export, importer, runner
from torch_mlir_layout.mlir.modules import new_context

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
IDS, SCALE = np.array([[3, 0, 2], [1, 1, 3]]), np.float32([[1, 2, 3], [4, 5, 6]])


@pytest.fixture(autouse=True)
def proto(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 19]>
        lookup (int64[batch,length] ids, float[batch,length] scale) => (float[3,batch,length] rows) {
          found = Gather(table, ids)  turned = Transpose<perm = [2, 0, 1]>(found)
          rows = Mul(turned, scale) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(TABLE, "table"))
    onnx.save(model, "model.onnx")
    return model


def test_an_onnx_file_is_verified_saved_and_loaded(capsys, monkeypatch):
    loads, engine = [], runner.vmfb.IreeEngine
    monkeypatch.setattr(runner.vmfb, "IreeEngine", lambda *given: loads.append(given[1]) or engine(*given))
    function = build("model.onnx", threads=2)
    assert loads == [2]
    assert "results match ONNX Runtime" in capsys.readouterr().err
    function.save("model.vmfb")
    for one in (function, runner.load("model.vmfb")):
        np.testing.assert_array_equal(one(IDS, SCALE)[0], TABLE[IDS].transpose(2, 0, 1) * SCALE)


def test_a_saved_function_starts_with_its_first_state_and_keeps_its_signs():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.full((2,), 100.0))

        def forward(self, x):
            return self.total.add_(x).to(torch.uint8)

    function = build(Counter(), torch.ones(2))
    assert function(np.float32([1, 2]))[0].tolist() == [101, 102]
    function.save(Path("counter.vmfb"))
    np.testing.assert_array_equal(
        runner.load("counter.vmfb")(np.float32([100, 155]))[0], np.uint8([200, 255]), strict=True
    )


@pytest.mark.slow
def test_a_wrong_function_is_not_returned_unless_asked_for():
    model, wrong = Function(lambda x: x.flip(0)), {torch.ops.aten.flip.default: lambda x, dims: x.clone()}
    with pytest.raises(VerificationError, match="on seeded inputs"):
        build(model, torch.ones(3), decomposition_table=wrong)
    assert build(model, torch.ones(3), decomposition_table=wrong, verify=False)(SCALE[0])[0].tolist() == [
        1,
        2,
        3,
    ]


def test_only_a_function_on_iree_has_a_file():
    with pytest.raises(ValueError, match="only a function on IREE has a file"):
        runner.load(compile("model.onnx")).save("model.vmfb")
    assert not Path("model.vmfb").exists()


def test_a_file_takes_sizes_and_examples(proto, capsys):
    module = compile(proto, (IDS, torch.tensor(SCALE)), shapes={0: (2, 3)}, verify=True)
    assert "(%arg0: !torch.vtensor<[2,3],si64>, %arg1: !torch.vtensor<[2,3],f32>)" in str(module)
    assert "results match ONNX Runtime" in capsys.readouterr().err
    rows = export(Path("model.onnx"), verify=True).module()(torch.tensor(IDS), torch.tensor(SCALE))
    np.testing.assert_array_equal(rows.detach(), TABLE[IDS].transpose(2, 0, 1) * SCALE)


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "cause"),
    [
        (("missing.onnx",), {}, ValueError, "cannot read missing.onnx"),
        ((onnx.ModelProto(),), {}, ValueError, "the ModelProto is not a valid ONNX model"),
        ((b"bytes",), {}, TypeError, "the model must be"),
        (("model.onnx",), {"dynamic_shapes": {}}, TypeError, "only a PyTorch model takes dynamic_shapes"),
        (("model.onnx",), {"shapes": [2, 3]}, ValueError, "shapes must map"),
        (("model.onnx", IDS), {}, ValueError, "takes 2 arguments, but has 1 examples"),
        (("model.onnx", (SCALE / 2, SCALE)), {}, ValueError, r"argument 0 \(ids\) are not int64"),
        (("model.onnx", (IDS, SCALE[:1])), {}, ValueError, r"argument 1 .* cannot be \[1, 3\]"),
        (("model.onnx",), {"threads": 0}, ValueError, "threads must be"),
    ],
)
def test_bad_arguments(arguments, keywords, error, cause):
    with pytest.raises(error, match=cause):
        build(*arguments, **keywords)


def test_each_reader_gives_names_constraints_and_a_reference():
    class Halves(nn.Module):
        def forward(self, x, *rest, extra):
            return {"sum": x + rest[0].view(-1, 2).sum(1), "others": [extra["mask"] * 2]}

    n = Dim("n", max=32)
    sizes = {"x": [n], "rest": ([2 * n],), "extra": {"mask": [Dim.AUTO]}}
    program = torch.export.export(
        Halves(), (torch.ones(4), torch.ones(8)), {"extra": {"mask": torch.ones(3)}}, dynamic_shapes=sizes
    )
    torch.export.save(program, "model.pt2")
    for model in map(importer.read, (program, "model.pt2")):
        assert (model.argument_names, model.result_names) == (
            ["x", "rest_0", "extra.mask"],
            ["sum", "others.0"],
        )
        assert "arguments[0].shape[0] <= 32" in model.constraints.conditions
        assert any("arguments[0]" in one and "arguments[1]" in one for one in model.constraints.conditions)
        assert model.reference.run(*model.examples()).results[0].tolist() == [3] * 4
    model = importer.read("model.onnx")
    assert (model.argument_names, model.result_names) == (["ids", "scale"], ["rows"])
    assert model.constraints.shapes == [("batch", "length")] * 2
    assert model.reference.run(IDS, SCALE).results[0].shape == (3, 2, 3)


def test_integers_of_the_other_sign_are_refused():
    function = build(Function(lambda x: x.float()), torch.ones(2, dtype=torch.int8))
    with pytest.raises(ValueError, match="must be int8"):
        function(np.uint8([200, 3]))


def test_keywords_reach_the_model():
    class Chatty(nn.Module):
        def forward(self, x, source, verbose=False):
            return (x, source + 1) if verbose else x + source

    x = torch.ones(2)
    assert "aten.add" in str(compile(Chatty(), x, source=x + 1))
    assert len(export(Chatty(), x, source=x + 1, verbose=True).module()(x, source=x, verbose=True)) == 2


def test_only_the_new_function_of_a_shared_importer_is_verified():
    shared = FxImporter(context=new_context())
    compile(Function(torch.neg), torch.ones(2), "raw", fx_importer=shared, func_name="first")
    module = compile(
        Function(torch.exp), torch.ones(2), "raw", fx_importer=shared, func_name="second", verify=True
    )
    assert list(runner.load_all(module)) == ["first", "second"]
