"""Small networks, by Vela's estimates. `make test-all` runs these in ExecuTorch's environment."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from e2e.models.edge import EDGE
from e2e.models.int8 import ONNX_FORMATS, Layers, classifier, down_and_up
from torch_mlir_layout import Target, compile, export, vela
from torch_mlir_layout.cli import main
from torch_mlir_layout.mlir.modules import public_functions
from torch_mlir_layout.runner.tosa import to_flatbuffer
from torch_mlir_layout.targets import as_target

pytest.importorskip("executorch")
from tools.benchmarks import ethos

U85 = as_target("ethos-u85")
IMAGE = (1, 3, 32, 32)


def seeded(make, shape=IMAGE):
    torch.manual_seed(0)
    return make(), torch.randn(shape)


def quantized(model, x, target=U85):
    program = model if isinstance(model, torch.export.ExportedProgram) else torch.export.export(model, (x,))
    return vela.quantize(program, target, [(x,)])


def cycles(program, target=U85):
    estimate = vela.estimate_program(program, target)
    assert (estimate.partitions, estimate.on_cpu) == (1, 0)
    return estimate.cycles


@pytest.mark.parametrize("preset", ethos.CHIPS)
@pytest.mark.parametrize("name", [name for name, model in EDGE.items() if model.quick])
def test_the_benchmarks_targets_are_met(name, preset):
    before, after = ethos.compare(EDGE[name], preset)
    assert not [*ethos.missed_targets(name, preset, before, after)]
    assert (after.estimate.partitions, after.estimate.on_cpu) == (1, 0)


@pytest.mark.parametrize(("make", "least_gain"), [(classifier, 1), (down_and_up, 2)])
def test_a_quantized_model_runs_on_the_npu_by_either_route(make, least_gain, tmp_path):
    model, x = seeded(make)
    program, path = quantized(model, x), ONNX_FORMATS["qdq"](model, x, tmp_path)
    written = cycles(program)
    for source in (program, path):
        options = {"layout_target": U85, "quantized_io": True, "channels_last_io": True}
        module = compile(source, x, "tosa", verify="tosa", **options)
        ours = vela.estimate_file(to_flatbuffer(module, *public_functions(module)), U85)
        assert ours.on_cpu == 0 and written / ours.cycles >= least_gain
        assert written / cycles(export(source, x, layout_target=U85, verify=True)) >= 0.95 * least_gain


def test_the_means_of_a_quantized_file_are_delegated(tmp_path):
    def pooled(x, stem, head):
        y = stem(x)
        return head(y.mean((2, 3))), head(y.flatten(2).mean(2))

    model, x = seeded(lambda: Layers(pooled, stem=nn.Conv2d(3, 16, 3), head=nn.Linear(16, 4)), (1, 3, 9, 11))
    program = export(ONNX_FORMATS["qdq"](model, x, tmp_path), layout_target=U85, verify=True)
    estimate = vela.estimate_program(program, U85)
    assert (estimate.partitions, estimate.on_cpu) == (1, 0)


@pytest.mark.parametrize("preset", ethos.CHIPS)
def test_the_distances_of_boxes_come_back_as_they_were(preset):
    def distances(x, mean):
        return mean(x.unflatten(1, (4, 16)).permute(0, 2, 1, 3).softmax(1)).squeeze(1)

    model, x = seeded(lambda: Layers(distances, mean=nn.Conv2d(16, 1, 1, bias=False)), (1, 64, 320))
    written = torch.export.export(model, (x,))
    assert export(written, layout_target=preset).graph_module.code == written.graph_module.code


def test_interleaves_keep_up_with_resizes():
    def upsampler(stretch):
        layers = {"a": nn.Conv2d(1, 1, (1, 5), padding=(0, 2)), "b": nn.Conv2d(1, 1, (1, 9), padding=(0, 4))}
        return Layers(lambda x, a, b: b(stretch(a(stretch(x, 2)), 4)), **layers)

    model, x = seeded(lambda: upsampler(lambda x, by: x.repeat_interleave(by, -1)), (1, 1, 16, 20))
    by_hand, _ = seeded(lambda: upsampler(lambda x, by: F.interpolate(x, scale_factor=(1, by))))
    assert cycles(quantized(export(model, x, layout_target=U85), x)) <= 1.1 * cycles(quantized(by_hand, x))


@pytest.mark.parametrize("is_quantized", [True, False])
def test_tune_keeps_the_fewest_cycles_within_the_sram(is_quantized, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    model, x = seeded(
        lambda: nn.Sequential(nn.Conv2d(3, 8, 1), nn.PixelUnshuffle(2), nn.Conv2d(32, 8, 1)).eval()
    )
    torch.export.save(quantized(model, x) if is_quantized else torch.export.export(model, (x,)), "m.pt2")
    words = ["tune", "m.pt2", "--target", "ethos-u85", "-o", "t.toml"]
    assert main(words) == 0
    table = capfd.readouterr().out
    assert "as written" in table and "without space-to-depth-into-convolution" in table and "SRAM" in table
    assert Target.load("t.toml").merged(disable=()) == U85.merged(disable=())
    if is_quantized:
        assert main([*words, "--max-sram", "0.1"]) == 2
        assert "the smallest plan takes" in capfd.readouterr().err
