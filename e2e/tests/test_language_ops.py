"""ONNX Runtime's own ops for language models, and weights of 4 bits, against ONNX Runtime and PyTorch."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from e2e.programs import LINALG
from torch_mlir_layout import CompileError, build, compile, runner
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.verification.comparison import compare

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def packed(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def model_of(graph, **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> main {graph}'
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), n) for n, w in weights.items())
    return model


def check(model, *calls, engine="jit"):
    function, oracle = runner.load(compile(model, output_type=LINALG), engine=engine), onnx_runtime(model)
    for arguments in calls:
        compare(function(*arguments), oracle.run(*arguments).results, 2e-4)
    return function


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inputs", "outputs", "block", "bits", "zeros", "level"),
    [
        (256, 203, 32, 4, None, 4),
        (256, 203, 32, 4, None, 0),
        (192, 200, 64, 4, "packed", 4),
        (192, 200, 16, 4, "packed", 1),
        (40, 9, 16, 4, "float", 4),
        (64, 24, 32, 8, "packed", 4),
    ],
)
def test_a_matmul_of_few_bits(inputs, outputs, block, bits, zeros, level):
    blocks = -(-inputs // block)
    weights = {
        "w": packed(outputs, blocks, block * bits // 8),
        "s": normal(outputs * blocks) / 20,
        "b": normal(outputs),
    }
    if zeros:
        weights["z"] = (
            packed(outputs * -(-blocks * bits // 8)) if zeros == "packed" else normal(outputs * blocks) + 8
        )
    sizes = f"K = {inputs}, N = {outputs}, bits = {bits}, block_size = {block}, accuracy_level = {level}"
    node = f"com.microsoft.MatMulNBits<{sizes}>(x, w, s, {'z' * bool(zeros)}, , b)"
    graph = f"(float[n,{inputs}] x) => (float[n,{outputs}] y) {{ y = {node} }}"
    special = normal(5, inputs) * np.float32([[1], [1], [1e30], [1e-30], [0]])
    special[:2, 5] = np.nan, np.inf
    calls = (
        [[normal(rows, inputs)] for rows in (1, 2, 13)] + [[row[None]] for row in special] + [[special[:2]]]
    )
    check(model := model_of(graph, **weights), *calls, engine="iree")
    if bits == 4 and zeros != "float":
        text = compile(model, output_type="iree").operation.get_asm(large_resource_limit=0)
        assert f"tensor<{inputs // 8 * 208}xi32>" in text
        assert level == 4 or "xi16>" not in text


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_torchaos_weights_stay_packed(is_symmetric, tmp_path):
    from torchao.quantization import IntxWeightOnlyConfig, MappingType, PerGroup, quantize_

    mapping = MappingType.SYMMETRIC if is_symmetric else MappingType.ASYMMETRIC
    quantize_(
        model := nn.Sequential(nn.Linear(512, 500)), IntxWeightOnlyConfig(torch.int4, PerGroup(32), mapping)
    )
    function = build(model, x := torch.randn(3, 512))
    function.save(tmp_path / "m.vmfb")
    assert (tmp_path / "m.vmfb").stat().st_size < 0.8 * 512 * 500
    x[0, 3], x[1, 9] = torch.inf, torch.nan
    compare(function(x), [model(x).detach().numpy()], 1e-4)


_NODES = {
    "rms": "y = SimplifiedLayerNormalization<axis = -1, epsilon = 0.001>(x, g)",
    "skip": "a, , , b = com.microsoft.SkipSimplifiedLayerNormalization(x, x, g, h)  y = Add(a, b)",
    "centred": "y = com.microsoft.SkipLayerNormalization<epsilon = 0.1>(x, x, g, h, g)",
    "gelus": "a = com.microsoft.BiasGelu(x, g)  b = com.microsoft.FastGelu(a, h) "
    "y = com.microsoft.QuickGelu(b)",
    "rotary": "y = com.microsoft.RotaryEmbedding(x, p, c, s)",
    "partly": "y = com.microsoft.RotaryEmbedding<interleaved = 1, num_heads = 2, rotary_embedding_dim = 8>"
    "(x, o, c, s)",
    "rows": "r = com.microsoft.GatherBlockQuantized<block_size = 16>(t, p, u, z)  y = Add(x, r)",
}


@pytest.mark.parametrize("name", _NODES)
def test_each_op(name):
    weights = {"g": normal(32), "h": normal(32), "c": normal(20, 4), "s": normal(20, 4), "o": [3]}
    weights |= {"t": packed(20, 16), "u": normal(20, 2), "z": packed(20, 1)}
    model = model_of(f"(float[b,n,32] x, int64[b,n] p) => (float[b,n,32] y) {{ {_NODES[name]} }}", **weights)
    check(model, *([normal(*sizes, 32), RANDOM.integers(0, 20, sizes)] for sizes in ((1, 1), (2, 5))))


def decoder(attributes, is_packed):
    operands = "x, , " if is_packed else "q, k, v"
    layer = f"com.microsoft.GroupQueryAttention<num_heads = 6, kv_num_heads = 2{attributes}>"
    return model_of(
        f"""(float[b,n,160] x, int64[b,t] mask, float[b,2,p,d] keys, float[b,2,p,d] values)
        => (float[b,n,96] y, float[b,2,t,d] k1, float[b,2,t,d] v1, float[b,2,t,d] k2, float[b,2,t,d] v2) {{
        sum = ReduceSum<keepdims = 0>(mask, one)  less = Sub(sum, one)  last = Cast<to = 6>(less)
        shape = Shape(mask)  length = Gather(shape, second)  total = Cast<to = 6>(length)
        q, k, v = Split<axis = 2>(x, parts)
        first, k1, v1 = {layer}({operands}, keys, values, last, total, c, s)
        again, k2, v2 = {layer}(first, k, v, values, keys, last, total, c, s)
        y = Identity(again) }}""",
        one=[1],
        second=1,
        parts=[96, 32, 32],
        c=np.cos(angles := normal(80, 8)),
        s=np.sin(angles),
    )


def step(batch, new, past):
    return normal(batch, new, 160), np.ones((batch, past + new), np.int64), *normal(2, batch, 2, past, 16)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("attributes", "is_packed", "engine"),
    [
        (", do_rotary = 1", True, "iree"),
        (
            ", do_rotary = 1, rotary_interleaved = 1, local_window_size = 3, softcap = 2.0, scale = 0.3",
            False,
            "jit",
        ),
    ],
)
def test_grouped_attention(attributes, is_packed, engine):
    calls = step(2, 5, 0), step(2, 1, 9), step(1, 3, 4), step(1, 1, 0)
    function = check(decoder(attributes, is_packed), *calls, engine=engine)
    assert "mask.shape[1] == x.shape[1] + keys.shape[2]" in function.constraints
    padded = step(2, 1, 9)
    padded[1][0, -2:] = 0
    for arguments, words in ((padded, "takes no padding"), (step(1, 1, 80), "more positions than angles")):
        with pytest.raises(ExecutionError, match=words):
            function(*arguments)


@pytest.mark.slow
def test_a_decoder_is_verified_without_examples(capsys):
    build(decoder("", True))
    assert "results match ONNX Runtime" in capsys.readouterr().err


def test_what_no_repair_reads_is_refused():
    with pytest.raises(CompileError, match=r"GroupQueryAttention .* is refused.*smooth softmax"):
        compile(decoder(", smooth_softmax = 1", True), output_type=LINALG)


def test_small_integers_times_scales_keep_their_values():
    numbers, scales = torch.randint(-8, 8, (64, 37), dtype=torch.int8), torch.rand(37)

    class Scaled(nn.Module):
        def forward(self, x):
            weight = numbers.float() * scales
            return x @ weight, x @ weight.bfloat16().float()

    function = build(Scaled(), x := torch.randn(3, 64), verify=False)
    compare(function(x), [one.numpy() for one in Scaled()(x)], 1e-4)


def attention(attributes):
    layer = f"com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, {attributes}>"
    return model_of(
        f"""(float[b,n,64] x, float[b,1,p,16] past, int32[b] last, int32 total, int64[b,n] places)
        => (float[b,n,32] y, float[b,1,t,16] k, float[b,1,t,16] v) {{
        y, k, v = {layer}(x, , , past, past, last, total, c, s, places) }}""",
        c=normal(20, 8),
        s=normal(20, 8),
    )


@pytest.mark.slow
def test_a_first_prompt_reads_only_its_first_position():
    def call(new, past):
        lengths = np.full(2, past + new - 1, np.int32), np.array(past + new, np.int32)
        return normal(2, new, 64), normal(2, 1, past, 16), *lengths, RANDOM.integers(0, 12, (2, new))

    check(attention("do_rotary = 1"), call(3, 0), call(1, 0), call(1, 4))


def test_a_window_of_no_positions_is_refused():
    with pytest.raises(CompileError, match="hides every position"):
        compile(attention("local_window_size = 0"), output_type=LINALG)


@pytest.mark.parametrize(("attributes", "angles"), [(", rotary_embedding_dim = 4", 4), ("", 2)])
def test_angles_that_do_not_fit_the_heads_are_refused(attributes, angles):
    node = f"y = com.microsoft.RotaryEmbedding<num_heads = 2{attributes}>(x, p, c, c)"
    model = model_of(
        f"(float[1,3,16] x, int64[1,3] p) => (float[1,3,16] y) {{ {node} }}", c=normal(9, angles)
    )
    with pytest.raises(CompileError, match=f"its tables have {angles} angles"):
        compile(model, output_type=LINALG)


def test_only_what_the_file_allows_is_rounded():
    nodes = """y = com.microsoft.MatMulNBits<K = 64, N = 24, block_size = 32, accuracy_level = 4>(x, w, s)
        d = DequantizeLinear<axis = 0, block_size = 32>(q, t)  z = MatMul(x, d)"""
    q, x = RANDOM.integers(-8, 8, (64, 24), np.int8), normal(2, 64)
    q[0], x[:, 0] = 0, 1e4
    weights = {"w": packed(24, 2, 16), "s": normal(48), "q": q, "t": normal(2, 24)}
    graph = f"(float[n,64] x) => (float[n,24] y, float[n,24] z) {{ {nodes} }}"
    check(model_of(graph, **weights), [x], engine="iree")
