"""In linalg, convolutions and pools have their channels last, and the report counts the transposes left."""

import math
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from e2e.cases import Case
from e2e.compiled import channels_last_at_any_size, with_report
from e2e.integer_kernels import integer_convolution
from e2e.programs import LINALG
from e2e.values import assert_matches
from tools.fuzz.lowered import integer_kernels
from torch_mlir_layout import Target, compile, pipeline, runner
from torch_mlir_layout.cpu import lower_with_iree
from torch_mlir_layout.hosts import IREE, TORCH_MLIR
from torch_mlir_layout.mlir.modules import clone, defining_op, find_ops, text_of
from torch_mlir_layout.options import Options

_VIEWS = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.cast")


def images(x, dense, bias, depthwise, grouped, pointwise, transposed):
    x = F.conv2d(x, dense, bias, (1, 2), (2, 1), (2, 1)).relu()
    x = x + F.conv2d(x, depthwise, bias, padding=(1, 2), groups=6)
    x = F.conv2d(F.conv2d(x, grouped, bias, groups=2), grouped, padding=1, groups=2)
    x = x * F.conv2d(F.adaptive_avg_pool2d(x, 1), pointwise, bias).sigmoid()
    pools = F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, count_include_pad=False)
    x = F.conv_transpose2d(torch.cat(pools, 1), transposed, bias, (2, 3), (1, 3), (1, 0))
    return F.avg_pool2d(x, 2)


def sequences(x, dense, bias, depthwise, grouped, pointwise, transposed):
    x = F.conv1d(x, dense, bias, 2, 1).relu()
    x = F.conv1d(x + F.conv1d(x, depthwise, bias, padding=1, groups=6), grouped, dilation=2, groups=2)
    x = torch.cat([F.avg_pool1d(x, 3, 1, 1), F.conv1d(x, pointwise)], 1)
    return F.conv_transpose1d(x, transposed, bias, 2, 1)


def volumes(x, dense, bias, pointwise, **_):
    x = F.conv3d(x, dense, bias, padding=(1, 0, 1)).relu()
    x = F.conv3d(F.max_pool3d(x, (2, 3, 2), (1, 2, 1), (1, 1, 0), (2, 1, 1)), pointwise)
    return F.avg_pool3d(x, (3, 2, 2), (2, 1, 1), (1, 0, 1), count_include_pad=False)


def in_half(x, **weights):
    return images(x.half(), **{name: (weight / 4).half() for name, weight in weights.items()})


def layers(program, shape, dynamic=()):
    kernel = (3, 2, 3)[: len(shape) - 2]
    weights = {
        "dense": (6, shape[1], *kernel),
        "bias": (6,),
        "depthwise": (6, 1, *(3, 5, 3)[: len(kernel)]),
        "grouped": (6, 3, *kernel),
        "pointwise": (6, 6, *[1] * len(kernel)),
        "transposed": (12, 6, *kernel),
    }
    name = f"{program.__name__}{'-dynamic' * bool(dynamic)}"
    return Case(name, {"x": shape}, program, constants=weights, dynamic={"x": dynamic} if dynamic else {})


CASES = [
    layers(images, (2, 3, 13, 22)),
    layers(images, (2, 3, 13, 22), (0, 2, 3)),
    layers(sequences, (1, 5, 29)),
    layers(sequences, (2, 5, 29), (0, 2)),
    layers(volumes, (2, 2, 6, 8, 5)),
    layers(volumes, (2, 2, 6, 8, 5), (0, 2)),
    layers(in_half, (1, 3, 13, 22)),
]


@channels_last_at_any_size()
def compiled(case, **options):
    shapes = case.dynamic_shapes()
    return with_report(compile, case.network(), case.arguments(), LINALG, dynamic_shapes=shapes, **options)


def transposes_of_activations(module):
    activations, found = set(), []
    for function in find_ops(module.operation, "func.func"):
        activations.update(function.regions[0].blocks[0].arguments)
        for op in function.regions[0].blocks[0].operations:
            if any(x in activations for inner in find_ops(op.operation) for x in inner.operands):
                activations.update(op.results)
                found += [op] * (op.operation.name == "linalg.transpose")
    return found


def layer_names(module):
    names = {op.name.removeprefix("linalg.") for op in find_ops(module.operation, "linalg.")}
    return {name for name in names if "conv" in name or "pooling" in name}


def assert_channels_are_last(module, report):
    assert not any("_nc" in name or "_ngc" in name for name in layer_names(module))
    assert len(transposes_of_activations(module)) == report.permutes_after == 2


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_only_the_ends_are_transposed(case):
    module, report = compiled(case)
    assert_channels_are_last(module, report)
    assert report.permutes_before == 0
    if not case.dynamic:
        kinds = [op.results[0].type for op in transposes_of_activations(module)]
        assert sum(math.prod(t.shape) * t.element_type.width // 8 for t in kinds) == report.bytes_after
    (function,) = runner.load_all(module, check_bounds=True).values()
    for growth in (0, 3) if case.dynamic else (0,):
        (x,) = case.arguments(growth)
        if len(x) > 1:
            x[-1].view(-1)[0] = math.nan
        expected = case.network()(x).numpy()
        assert_matches(function(x.numpy()), [expected], 1e-2 if expected.dtype == np.float16 else 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_iree_compiles_each_form(case):
    function = runner.load(compiled(case)[0], engine="iree")
    (x,) = case.arguments(3)
    expected = case.network()(x).numpy()
    assert_matches(function(x.numpy()), [expected], 1e-2 if expected.dtype == np.float16 else 1e-5)


@channels_last_at_any_size()
def test_a_plan_before_the_decompositions_counts_the_same():
    module, options = CASES[0].raw("default"), Options.of(LINALG, raw=True)
    planning, lowering = pipeline.route(module, options)
    assert_channels_are_last(module, pipeline.run(module, options, (*planning, *lowering)))


def test_weights_are_stored_as_the_layers_take_them():
    module, _ = compiled(CASES[0])
    for op in find_ops(module.operation, "linalg.transpose"):
        source = defining_op(op.operands[0])
        while source and source.name in _VIEWS:
            source = defining_op(source.operands[0])
        assert source is None or source.name != "arith.constant"


def test_a_patch_embedding_is_a_matmul_of_the_image_that_is_transposed_anyway():
    def program(x, w):
        return F.conv2d(x, w, stride=(8, 4)).flatten(2).mT

    case = Case("patches", {"x": (1, 3, 32, 40)}, program, constants={"w": (24, 3, 8, 4)})
    module, report = compiled(case, verify="jit")
    assert layer_names(module) == set()
    assert len(transposes_of_activations(module)) == report.permutes_after == 1


def test_an_image_that_several_ops_read_is_transposed_once():
    def program(x, w):
        x = F.pad(x, (1, 0, 0, 2))
        return F.conv2d(x, w, padding=1) + x, F.max_pool2d(x, 2), x.permute(0, 2, 3, 1)

    case = Case("shared", {"x": (2, 3, 5, 7)}, program, constants={"w": (3, 3, 3, 3)})
    module, report = compiled(case, verify="jit")
    assert len(transposes_of_activations(module)) == report.permutes_after == 3


def test_the_indices_of_a_pool_keep_it_as_it_is():
    def program(x, w):
        return F.max_pool2d(F.conv2d(x, w), 3, 2, 1, return_indices=True)

    case = Case("indices", {"x": (1, 3, 9, 11)}, program, constants={"w": (4, 3, 2, 3)})
    module, report = compiled(case)
    assert layer_names(module) == {"conv_2d_nhwc_hwcf", "pooling_nchw_max"}
    assert len(transposes_of_activations(module)) == report.permutes_after
    assert_matches(runner.load(module)(case.arguments()[0].numpy()), case.eager(), 1e-5)


@pytest.mark.parametrize(("batch", "stride"), [(1, 1), ("?", 2)])
@channels_last_at_any_size()
def test_an_integer_kernel_stays_one(batch, stride):
    source, image = integer_convolution(9, 8, batch, stride)
    expected = runner.load(clone(source))(image)
    module, report = with_report(compile, source, output_type=LINALG)
    assert_channels_are_last(module, report)
    assert integer_kernels(module) == 1
    np.testing.assert_array_equal(runner.load(module)(image), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"absorb": "none"},
        {"absorb": "all"},
        {"fold_permutes": False},
        {"disable": ["channels-last-layers"]},
        {"layout_target": Target(matmul_gain=0)},
        {"layout_target": Target(transpose_dtypes=["si8"])},
    ],
)
@channels_last_at_any_size()
def test_layers_may_keep_their_channels_first(options):
    case = Case("one", {"x": (1, 3, 5, 6)}, partial(F.conv2d, padding=1), constants={"weight": (4, 3, 2, 3)})
    module = compile(case.network(), case.arguments(), LINALG, **options)
    assert layer_names(module) == {"conv_2d_nchw_fchw"}
    assert transposes_of_activations(module) == []


@pytest.mark.parametrize(
    ("program", "shape", "weight"),
    [
        (F.conv2d, (1, 16, 17, 33), (32, 16, 2, 2)),
        (partial(F.conv_transpose1d, stride=2), (1, 32, 256), (32, 32, 4)),
        (lambda x: F.max_pool2d(x, 4, 1), (1, 64, 35, 35), None),
    ],
)
def test_layers_with_too_little_work_stay_as_written(program, shape, weight):
    """Each has just enough work at its shape, and too little with one column less."""
    for width, transposes in ((shape[-1], 2), (shape[-1] - 1, 0)):
        constants = {"weight": weight} if weight else {}
        case = Case("one", {"x": (*shape[:-1], width)}, lambda x, **w: program(x, **w), constants=constants)
        module, report = with_report(compile, case.network(), case.arguments(), LINALG)
        assert len(transposes_of_activations(module)) == report.permutes_after == transposes
        assert "channels_last" not in str(module)


def pooling(name, shape, visibility=""):
    image = f"!torch.vtensor<[{shape}],f32>"
    return f"""func.func {visibility} @{name}(%x: {image}) -> {image} {{
      %false = torch.constant.bool false
      %1 = torch.constant.int 1
      %3 = torch.constant.int 3
      %ones = torch.prim.ListConstruct %1, %1 : (!torch.int, !torch.int) -> !torch.list<int>
      %kernel = torch.prim.ListConstruct %3, %3 : (!torch.int, !torch.int) -> !torch.list<int>
      %y = torch.aten.max_pool2d %x, %kernel, %ones, %ones, %ones, %false
        : {image}, {"!torch.list<int>, " * 4} !torch.bool -> {image}
      return %y : {image}
    }}"""


@pytest.mark.parametrize("host", [TORCH_MLIR, IREE], ids=["torch-mlir", "iree"])
def test_the_lowering_follows_the_plan_of_each_function(host):
    image = "!torch.vtensor<[?,32,8,9],f32>"
    text = f"""{pooling("small", "2,32,8,9")} {pooling("large", "?,32,8,9")}
      {pooling("callee", "?,32,8,9", "private")}
      func.func @caller(%x: {image}) -> {image} {{
        %y = func.call @callee(%x) : ({image}) -> {image}
        return %y : {image}
      }}"""
    module = host.ir.Module.parse(text, host.new_context())
    options = Options.of("iree", raw=True)
    planning, lowering = pipeline.route(module, options)
    pipeline.run(module, options, planning)
    if host is IREE:
        module = lower_with_iree(module, ())
    else:
        pipeline.run(module, options, lowering)
    pools = {
        text_of(op.parent.attributes["sym_name"]).removesuffix("$async"): op.name
        for op in find_ops(module.operation, "linalg.pooling")
    }
    last = "linalg.pooling_nhwc_max"
    assert pools == {"small": "linalg.pooling_nchw_max", "large": last, "caller": last}
    assert "channels_last" not in str(module)
