"""Real networks: values against eager, and the permutes left. `--all-models` runs the whole suite.

The bounds are the figures in e2e/published, from which the docs' tables are made.
"""

import hashlib
from types import SimpleNamespace

import pytest
import torch

from e2e.compiled import lowered_with_float64, with_report
from e2e.exported import export_with_report, permutes_of
from e2e.integer_program import fewest_bytes
from e2e.models.suite import MODELS, NARROW
from e2e.movement import measure
from e2e.published import published
from e2e.tosa import demands
from e2e.values import assert_matches, relative_error
from tools.fuzz.lowered import buys_speed_with_copies, integer_kernels, misprediction
from torch_mlir_layout import CompileError, compile, optimize, runner
from torch_mlir_layout._extension import native
from torch_mlir_layout.mlir.modules import find_ops

PERMUTES = published("permutes", "permutes")
TOSA_TRANSPOSES = published("tosa", "transposes")
TOSA_CONSTANT_TRANSPOSES = published("tosa", "constant_transposes")
WITH_UNIT_PERMUTES = {"convnextv2_atto": 34, "segformer_b0": 100}

STOCK_FAILS = {"swin_t": {"tosa": CompileError}}
TOO_MANY_LAYOUTS_TO_LIST = {"swin_t", "mobilevit_xxs"}

_MATCHED = set()


def pytest_generate_tests(metafunc):
    everything = metafunc.config.getoption("--all-models")
    names = [name for name, model in MODELS.items() if everything or model.quick]
    cases = [pytest.param(name, marks=[pytest.mark.quick] * (name == "shuffle_block")) for name in names]
    metafunc.parametrize("model", cases, indirect=True, scope="module")


@pytest.fixture(scope="module")
def model(request):
    model = (MODELS if request.config.getoption("--all-models") else MODELS | NARROW)[request.param]
    yield model
    model.release()


def optimized(model, target, **options):
    return compile(model.imported(), layout_target=target, **options)


def compiled(model, output_type, **options):
    return with_report(compile, model.raw(output_type), (), output_type, **options)


def stock(model, target):
    """The stock lowering's output, or None once it has failed in the way that it is known to."""
    if error := STOCK_FAILS.get(model.name, {}).get(target):
        module = model.imported()
        with pytest.raises(error):
            lowered_with_float64(module, target)
        return None
    return lowered_with_float64(model.imported(), target)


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
    assert_matches_eager(compiled(model, "linalg-on-tensors", absorb=absorb)[0], model)


@pytest.mark.parametrize("absorb", ["none", "auto", "all"])
def test_permutes_left(model, absorb):
    module, report = with_report(compile, imported := model.imported(), absorb=absorb)
    before, after = measure(imported), measure(module)
    assert (report.permutes_before, report.bytes_before) == (before.all_permutes, before.bytes)
    assert (report.permutes_after, report.bytes_after) == (after.all_permutes, after.bytes)
    if not buys_speed_with_copies(report):
        assert after.bytes <= before.bytes
        assert after.gathers <= before.gathers, "a gather or a strided copy is a shuffle too"
    assert (
        after.constant_permutes - after.weight_permutes <= before.constant_permutes - before.weight_permutes
    )
    # Models with no permute have no row.
    claimed = PERMUTES[model.name]
    assert before.permutes == claimed["Stock"]
    assert after.permutes <= claimed[f"absorb={absorb}"]
    if model.name in WITH_UNIT_PERMUTES:
        assert (before.all_permutes, after.unit_permutes) == (WITH_UNIT_PERMUTES[model.name], 0)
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


def test_tosa(model):
    before, claimed = stock(model, "tosa"), TOSA_TRANSPOSES[model.name]
    imported = model.imported()
    embeds = bool(find_ops(imported.operation, "torch.aten.embedding"))
    is_quantized = "quantize" in imported.operation.get_asm(large_resource_limit=0)
    for column, absorb in (("Plugin", "auto"), ("absorb=all", "all")):
        module, report = compiled(model, "tosa", absorb=absorb)
        assert_matches_eager(module, model)
        after = measure(module)
        assert misprediction(report, after, is_quantized=is_quantized) is None
        assert after.permutes <= claimed[column]
        assert after.constant_permutes <= TOSA_CONSTANT_TRANSPOSES[model.name][column]
        assert embeds or not find_ops(module.operation, "tosa.gather")
        if before is not None:
            assert after.permutes <= measure(before).permutes == claimed["Stock"]
            assert demands(module) <= demands(before)
            assert integer_kernels(module) >= integer_kernels(before)
    nhwc, _ = compiled(model, "tosa", channels_last_io=True)
    assert measure(nhwc).permutes <= claimed["channels_last_io"]
    if model.name == "mobilenet_v2":
        actual = runner.load(nhwc)(model.arrays[0].transpose(0, 2, 3, 1))
        assert_matches(actual, model.expected, model.tolerance)


@pytest.mark.parametrize(("target", "absorb"), [("linalg", "auto"), ("linalg", "all"), ("tosa", "all")])
def test_plan_costs_what_an_integer_program_finds(model, target, absorb):
    module = model.imported()
    function, options = module.body.operations[0].operation, native.Options(target, absorb, [], False)
    if model.name in TOO_MANY_LAYOUTS_TO_LIST:
        with pytest.raises(ValueError, match="too many layouts"):
            native.planning_problem(function, options)
    else:
        planned, prices, ops = native.planning_problem(function, options)
        assert planned == fewest_bytes(prices, ops)


def test_stablehlo(model):
    before, (module, _) = stock(model, "stablehlo"), compiled(model, "stablehlo")
    assert measure(module).permutes <= measure(before).permutes
    if not find_ops(module.operation, "stablehlo.scatter"):  # The JIT cannot run one.
        assert_matches_eager(module, model)


def test_round_trip(model):
    program, report = export_with_report(model.network, model.inputs)
    with torch.no_grad():
        assert_matches([program.module()(*model.inputs).numpy()], model.expected, model.tolerance)
    assert permutes_of(program) <= report.permutes_after <= report.permutes_before
