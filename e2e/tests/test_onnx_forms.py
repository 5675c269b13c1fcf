"""The table of trusted forms of ONNX ops, and the forms that a sweep of single ops cannot draw."""

import numpy as np
import onnx
import pytest

from e2e.programs import LINALG, OnnxProgram
from e2e.witnesses.values import floats, random_bytes
from tools.conformance.onnx_draws import schemas
from tools.conformance.onnx_recipes import RECIPES
from torch_mlir_layout import CompileError, compile, runner
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.faults.onnx.forms import FORMS
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.verification.comparison import compare


def model_of(graph, opset=19, **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "com.microsoft": 1]>{graph}'
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), n) for n, w in weights.items())
    return model


def check(model, *calls, engine="jit"):
    function, oracle = runner.load(compile(model, output_type=LINALG), engine=engine), onnx_runtime(model)
    for arguments in calls:
        compare(function(*arguments), oracle.run(*arguments).results, 1e-3)


def test_a_trusted_form_allows_the_defaults_of_its_attributes():
    refused = {
        (op, name)
        for op in RECIPES
        for name, attribute in schemas(op)[-1].attributes.items()
        if (form := FORMS.get(f"onnx.{op}")) and attribute.default_value.name
        for value in [onnx.helper.get_attribute_value(attribute.default_value)]
        for value in [np.char.decode(value).tolist() if "STRING" in str(attribute.type) else value]
        if not form.allows(name, value)
    }
    # Only a bilinear resize stays, and the nearest is decomposed.
    assert refused == {("Resize", "mode")}


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("y = com.microsoft.FusedMatMul<alpha = 0.5>(x, x)", "it has alpha = 0.5"),
        ("y = com.microsoft.FusedMatMul(x, x, w)", "it has input 2"),
        ("y = com.microsoft.Inverse(x)", "no form of it has been checked"),
        ("y = com.microsoft.GridSample<sharpness = 1>(x, x)", "sharpness"),
        ("y = com.microsoft.Expand<sharpness = 1>(x, s)", "sharpness"),
    ],
)
def test_what_nothing_reads_is_refused_by_name(node, cause):
    model = model_of(f"main (float[2,2] x) => (float[2,2] y) {{ {node} }}", w=floats(2), s=[2, 2])
    with pytest.raises(CompileError, match=f"is refused: .*{cause}"):
        compile(model, output_type=LINALG)


def test_a_tensor_of_unknown_rank_is_refused():
    model = model_of("main (float[6] x, int64[R] s) => (int64[R] y) { t = Reshape(x, s) y = Shape(t) }")
    with pytest.raises(CompileError, match=r"the rank of t, a result of onnx\.Reshape"):
        compile(model, output_type=LINALG)


@pytest.mark.parametrize(("given", "declared"), [(-1, -1), (None, 3)], ids=["minus one", "stale"])
def test_a_declared_size_does_not_fix_a_dynamic_one(given, declared):
    nodes = "c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w) y = Relu(c)"
    model = model_of(f"main (float[1,2,H,W] x) => (float[1,2,A,B] y) {{ {nodes} }}", w=floats(2, 2, 3, 3))
    for value, size in ((model.graph.input[0], given), (model.graph.output[0], declared)):
        for dim in value.type.tensor_type.shape.dim[2:] if size else ():
            dim.dim_value = size
    check(model, [floats(1, 2, 6, 6)], [floats(1, 2, 9, 4)])


@pytest.mark.parametrize("op", ["AveragePool", "MaxPool"])
def test_an_old_pool_has_no_window_that_starts_in_the_padding(op):
    pool = f"p = {op}<kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x)"
    check(
        model_of(f"main (float[1,1,5,5] x) => (float[1,N] y) {{ {pool} y = Flatten(p) }}", 13),
        [floats(1, 1, 5, 5)],
    )


def test_the_size_of_an_input_broadcasts_where_it_is_one():
    model = model_of("main (float[A,3] x, float[B,?] z) => (float[C,3] y) { r = Relu(x) y = Sub(r, z) }")
    check(model, [floats(1, 3), floats(4, 1)], [floats(4, 3), floats(1, 3)], [floats(2, 3), floats(2, 3)])


def test_sizes_of_one_name_are_not_expanded():
    model = model_of("main (float[N,3] x, float[N,1] z) => (float[N,3] y) { y = Sub(x, z) }")
    assert "broadcast_to" not in str(compile(model))


@pytest.mark.parametrize("engine", ["jit", pytest.param("iree", marks=pytest.mark.slow)])
def test_a_loop_heeds_its_count_and_its_condition(engine):
    """Its body also has an input of the same name as one of the graph's."""
    graph = """main (float[N] x, int64 count) => (float[N] y, float[T,N] all) {
        y, all = Loop(count, first, x) <body = step (int64 i, bool c, float[N] x)
            => (bool d, float[N] w, float[N] e) {
            w = Add(x, x) total = ReduceSum<keepdims = 0>(w) d = Less(total, limit) e = Neg(w) }> }"""
    calls = ([np.ones(size, np.float32), np.array(count)] for size, count in ((3, 10), (2, 2)))
    check(model_of(graph, first=True, limit=np.float32(20)), *calls, engine=engine)


def test_a_loop_checks_the_sizes_that_its_body_declares():
    graph = """main (float[N] x) => (float[N] y) { y = Loop(count, , x)
        <body = step (int64 i, bool c, float[3] v) => (bool d, float[3] w) {
            d = Identity(c) w = Neg(v) }> }"""
    function = runner.load(compile(model_of(graph, count=3), output_type=LINALG))
    np.testing.assert_array_equal(function(floats(3))[0], -floats(3))
    with pytest.raises(ExecutionError, match="another size than it declares"):
        function(floats(2))


@pytest.mark.slow
@pytest.mark.parametrize("length", [4, "T"])
def test_a_recurrent_layer_with_the_batch_first(length):
    """ONNX Runtime lacks that layout, so it runs the other between transposes."""
    head = f"main (float[2,{length},3] x) => (float[2,{length},2,5] y, float[2,2,5] last)"
    layer = 'GRU<hidden_size = 5, direction = "bidirectional", layout = {}>({}, w, r, , lengths, {})'.format
    weights = {
        "w": floats(2, 15, 3),
        "r": floats(2, 15, 5),
        "h": floats(2, 2, 5),
        "lengths": np.int32([2, 4]),
    }
    other = f"""{head} {{ xt = Transpose<perm = [1, 0, 2]>(x) ht = Transpose<perm = [1, 0, 2]>(h)
        a, b = {layer(0, "xt", "ht")}
        y = Transpose<perm = [2, 0, 1, 3]>(a) last = Transpose<perm = [1, 0, 2]>(b) }}"""
    module = compile(model_of(f"{head} {{ y, last = {layer(1, 'x', 'h')} }}", **weights), output_type=LINALG)
    expected = onnx_runtime(model_of(other, **weights)).run(floats(2, 4, 3)).results
    compare(runner.load(module)(floats(2, 4, 3)), expected, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        'mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric">(x, , scales)',
        'mode = "linear", keep_aspect_ratio_policy = "not_larger">(x, , , sizes)',
    ],
)
def test_a_resize_of_dynamic_sizes(settings):
    amounts = {"scales": np.float32([1, 1, 1.5, 1.5]), "sizes": [1, 2, 10, 10]}
    OnnxProgram.of(f"y = Resize<{settings}", floats(1, 2, 5, 7), dynamic=[2, 3], **amounts).check(LINALG)


_CORNER = np.float32([[[[np.inf, 1, 2], [3, 4, 5], [6, 7, 8]]]])
_BYTES = random_bytes(1, 1200, 1, 2) | 224
_EDGE_CASES = {
    "a huge step": OnnxProgram.of(
        "y = Slice(x, a, b, axes, b)", floats(5), dynamic=[0], a=[1], b=[2**63 - 1], axes=[0]
    ),
    "a lone aligned point": OnnxProgram.of(
        "y = AffineGrid<align_corners = 1>(x, size)", floats(1, 2, 3), size=[1, 1, 1, 2]
    ),
    "points outside, and points that are no numbers": OnnxProgram.of(
        'y = GridSample<mode = "nearest">(x, grid)',
        _CORNER,
        grid=np.float32([[[[5, 5], [np.nan, 0.3], [0.3, np.inf]]]]),
    ),
    "hundreds of taps": OnnxProgram.of(
        'y = Resize<mode = "cubic", antialias = 1>(x, , , sizes)',
        floats(1, 1, 2, 2500).astype(np.float16),
        sizes=[1, 1, 2, 3],
    ),
    "a scale that keeps a dynamic size": OnnxProgram.of(
        'y = Resize<nearest_mode = "floor">(x, , s)', floats(1, 1, 4), dynamic=[2], s=np.float32([1, 1, 1.2])
    ),
    "long sums within groups": OnnxProgram.of(
        "y = ConvInteger<group = 2, pads = [0, 1, 0, 0]>(x, w)", _BYTES, w=_BYTES.reshape(4, 600, 1, 1)
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", _EDGE_CASES)
def test_an_edge_of_a_repair(name):
    _EDGE_CASES[name].check(LINALG)


@pytest.mark.slow
def test_a_resize_keeps_an_infinity_from_the_results_in_which_it_has_no_weight():
    nodes = 'y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , , sizes)'
    program = OnnxProgram.of(nodes, np.float32([[[1, np.inf, 3]]]), sizes=[1, 1, 5])
    (result,) = runner.load(compile(program.model, output_type=LINALG))(*program.arguments)
    np.testing.assert_array_equal(result, [[[1, np.inf, np.inf, np.inf, 3]]])
