"""Real networks: values against eager, and the permutes left. `--all-models` runs the whole suite."""

import hashlib
from types import SimpleNamespace

import pytest
import torch

from e2e.integer_program import fewest_bytes
from e2e.models.suite import MODELS, NARROW
from e2e.movement import measure
from e2e.values import assert_matches, relative_error
from torch_mlir_layout import CompileError, lowering, optimize, runner
from torch_mlir_layout._extension import native

PERMUTES_BEFORE = {"convnextv2_atto": 34, "wav2vec2": 31, "segformer_b0": 100}
MOST_PERMUTES = {
    "auto": {"convnextv2_atto": 0, "wav2vec2": 11, "segformer_b0": 70, "wavernn_wrapped": 0},
    "all": {
        "convnextv2_atto": 0,
        "convnext_tiny": 0,
        "segformer_b0": 12,
        "wav2vec2": 5,
        "shufflenet_v2": 0,
        "shuffle_block": 0,
        "wavernn_wrapped": 0,
        "layer_norm_2d": 0,
    },
}
STOCK_TOSA_TRANSPOSES = {"resnet18": 38, "mobilenet_v2": 104, "convnextv2_atto": 29, "shufflenet_v2": 125}
# A network of convolutions needs a transpose on the way in and at most one on the way out.
_ONLY_AT_THE_ENDS = ["resnet18", "convnextv2_atto", "mobilenet_v3_small", "squeezenet", "wavernn", "int8_cnn"]
MOST_TOSA_TRANSPOSES = {
    "auto": {**dict.fromkeys(_ONLY_AT_THE_ENDS, 2), "mobilenet_v2": 1, "shufflenet_v2": 17},
    "all": {"shufflenet_v2": 2},
}

_MATCHED = set()


def pytest_generate_tests(metafunc):
    everything = metafunc.config.getoption("--all-models")
    names = [name for name, model in MODELS.items() if everything or model.quick]
    metafunc.parametrize("model", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def model(request):
    model = (MODELS if request.config.getoption("--all-models") else MODELS | NARROW)[request.param]
    yield model
    model.release()


def optimized(model, **options):
    module = model.imported()
    optimize(module, **options)
    return module


def stock(model, target):
    try:
        return lowering.lower(model.imported(), target)
    except (CompileError, MemoryError) as error:  # StableHLO throws bad_alloc on Swin
        pytest.skip(f"the stock lowering refuses the model: {error}")


def assert_matches_eager(module, model):
    """Running takes seconds, so a module that two options both give runs once."""
    digest = hashlib.sha256()
    module.operation.write_bytecode(SimpleNamespace(write=digest.update))
    if digest.digest() not in _MATCHED:
        assert_matches(runner.load(module)(*model.arrays), model.expected, model.tolerance)
        _MATCHED.add(digest.digest())


def test_output_depends_on_the_input(model):
    """Otherwise agreeing with eager would say nothing about the layers before the last bias."""
    with torch.no_grad():
        other = model.network(*model.draw_inputs(seed=2)).numpy()
    assert relative_error([other], model.expected) > 10 * model.tolerance


@pytest.mark.parametrize("absorb", ["auto", "all"])
def test_linalg_matches_eager(model, absorb):
    assert_matches_eager(optimized(model, absorb=absorb), model)


@pytest.mark.parametrize("absorb", ["none", "auto", "all"])
def test_permutes_left(model, absorb):
    module = model.imported()
    before = measure(module)
    report = optimize(module, absorb=absorb)
    after = measure(module)
    assert (report.permutes_before, report.bytes_before) == (before.all_permutes, before.bytes)
    assert (report.permutes_after, report.bytes_after) == (after.all_permutes, after.bytes)
    assert after.bytes <= before.bytes
    assert after.gathers <= before.gathers, "a gather or a strided copy is a shuffle too"
    assert (
        after.constant_permutes - after.weight_permutes <= before.constant_permutes - before.weight_permutes
    )
    if model.name in PERMUTES_BEFORE:
        assert before.all_permutes == PERMUTES_BEFORE[model.name]
    if model.name in MOST_PERMUTES.get(absorb, {}):
        assert after.all_permutes <= MOST_PERMUTES[absorb][model.name]
    if model.name.startswith("gqa_decode") and absorb != "none":
        keys = model.inputs[1].numel()
        assert after.broadcast_elements < keys < before.broadcast_elements


@pytest.mark.parametrize("target", ["linalg", "tosa"])
@pytest.mark.parametrize("absorb", ["auto", "all"])
def test_second_run_changes_nothing(model, target, absorb):
    module = optimized(model, target=target, absorb=absorb)
    once = module.operation.get_asm(large_resource_limit=0)
    optimize(module, target=target, absorb=absorb)
    assert module.operation.get_asm(large_resource_limit=0) == once


@pytest.mark.parametrize("absorb", ["auto", "all"])
def test_tosa(model, absorb):
    before = measure(stock(model, "tosa"))
    module = lowering.lower(optimized(model, target="tosa", absorb=absorb), "tosa")
    assert_matches_eager(module, model)
    after = measure(module)
    assert after.permutes <= before.permutes
    assert after.constant_permutes == 0
    if model.name in STOCK_TOSA_TRANSPOSES:
        assert before.permutes == STOCK_TOSA_TRANSPOSES[model.name]
    if model.name in MOST_TOSA_TRANSPOSES[absorb]:
        assert after.permutes <= MOST_TOSA_TRANSPOSES[absorb][model.name]
    if model.name == "mobilenet_v2":
        nhwc = lowering.lower(optimized(model, target="tosa", absorb=absorb, channels_last_io=True), "tosa")
        assert measure(nhwc).permutes == 0
        actual = runner.load(nhwc)(model.arrays[0].transpose(0, 2, 3, 1))
        assert_matches(actual, model.expected, model.tolerance)


@pytest.mark.parametrize(("target", "absorb"), [("linalg", "auto"), ("linalg", "all"), ("tosa", "all")])
def test_plan_costs_what_an_integer_program_finds(model, target, absorb):
    module = model.imported()
    try:
        planned, prices, ops = native.planning_problem(
            module.body.operations[0].operation, native.Options(target, absorb, [], False)
        )
    except ValueError as error:
        pytest.skip(str(error))
    assert planned == fewest_bytes(prices, ops)


def test_stablehlo(model):
    before = measure(stock(model, "stablehlo"))
    module = lowering.lower(optimized(model, target="stablehlo"), "stablehlo")
    assert measure(module).permutes <= before.permutes
    assert_matches_eager(module, model)
