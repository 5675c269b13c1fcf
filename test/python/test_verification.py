"""What verification runs by default, what it finds, and what it lets pass."""

from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

from e2e.models.quantize import quantize_int8
from e2e.programs import LINALG, Function
from torch_mlir_layout import VerificationError, build, compile, compiler, faults, importer, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.mlir.modules import find_ops
from torch_mlir_layout.options import Options
from torch_mlir_layout.runner.function import CompiledFunction
from torch_mlir_layout.verification.comparison import compare_in_steps
from torch_mlir_layout.verification.trials import Checks, run_reference

aten = torch.ops.aten


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_onnx(graph):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> {graph}'), "m.onnx")
    return "m.onnx"


def calls_of(*arguments, **keywords):
    (calls,) = run_reference(importer.read(*arguments, **keywords), Checks(), None, Options.of()).values()
    return [trial.arguments for _, trial in calls.trials]


@pytest.fixture
def broken_softmax(monkeypatch):
    """From here on, the pipeline takes each softmax of ONNX along the first axis."""
    repair = faults.repair

    def break_it(root, *rest):
        for op in find_ops(root, "torch.operator"):
            if "torch.onnx.axis" in op.attributes:
                op.attributes["torch.onnx.axis"] = type(axis := op.attributes["torch.onnx.axis"]).get(
                    axis.type, 0
                )
        repair(root, *rest)

    monkeypatch.setattr(faults, "repair", break_it)


@pytest.mark.slow
@pytest.mark.parametrize("output", ["m.vmfb", "m.pt2"])
def test_a_finished_file_is_verified_unless_told_not_to(output, broken_softmax, capfd):
    path = save_onnx("""g (float[n,4] x) => (float[n,4] y) {
        a = Tanh(x)  [attend] b = Softmax<axis = 1>(a)  y = Add(b, x) }""")
    assert main(["compile", path, "-o", output]) == 1
    message = capfd.readouterr().err
    assert "result 0 (y) differs" in message and "the first op that differs is Softmax attend" in message
    assert not Path(output).exists()
    assert main(["compile", path, "-o", output, "--no-verify"]) == 0
    assert "nothing was run" in capfd.readouterr().err


def test_a_mismatch_names_the_first_layer_that_differs():
    torch.manual_seed(0)  # With some weights the relu gives only zeros.
    model = nn.Sequential(
        nn.Linear(4, 4), nn.ReLU(inplace=True), Function(lambda x: x.flip(1)), nn.Linear(4, 2)
    )
    with pytest.raises(VerificationError, match=r"the first op that differs is flip in layer 2$"):
        compile(
            model, torch.ones(3, 4), verify=True, decomposition_table={aten.flip.default: lambda x, _: x + 0}
        )


@pytest.mark.slow
def test_a_mismatch_names_an_op_with_several_results():
    table = {aten.topk.default: lambda x, k: (x.sort(-1, True)[0][:k], x.sort()[1][:k])}
    with pytest.raises(VerificationError, match=r"differs is topk \(its result 1\)$"):
        compile(Function(lambda x: x.topk(2)), torch.randn(9), verify=True, decomposition_table=table)


def test_a_fault_at_other_sizes_than_the_examples_is_found():
    only_for_two = {aten.flip.default: lambda x, _: x.roll(1, 0)}
    with pytest.raises(VerificationError, match=r"on the shapes \[3, 4\].*differs is flip"):
        compile(
            Function(lambda x: x.flip(0)),
            torch.ones(2, 4),
            verify=True,
            dynamic_shapes=(([Dim.AUTO, None],),),
            decomposition_table=only_for_two,
        )


def test_other_sizes_keep_to_the_constraints():
    n, model = Dim("n", max=7), Function(lambda x, y, ids: x + y.view(-1, 3).sum(1) + x[ids])
    examples = torch.ones(6), torch.ones(18), torch.tensor([0, 1, 2, 0, 1, 2])
    calls = calls_of(model, examples, dynamic_shapes=(([n], [3 * n], [n]),))
    assert [[len(a) for a in call] for call in calls] == [[6, 18, 6], [6, 18, 6], [5, 15, 5], [4, 12, 4]]
    assert calls[2][2].tolist() == [0, 1, 2, 0, 1]


def test_sizes_and_integers_are_chosen_until_the_reference_takes_them():
    path = save_onnx("""g (float[b,1,t] x, int64[b] i) => (float[b,1,?] y) <float[1,1,2] w = {1, 2}> {
        wide = Conv<dilations = [40]>(x, w)  table = Constant<value_floats = [3.0]>()
        axes = Constant<value_ints = [1, 2]>()  found = Gather(table, i)  s = Unsqueeze(found, axes)
        y = Mul(wide, s) }""")
    calls = calls_of(path)
    assert [x.shape for x, _ in calls] == [(2, 1, 64), (3, 1, 63), (4, 1, 62)]
    assert not any(i.any() for _, i in calls)


def test_it_says_so_if_the_reference_takes_nothing(capfd):
    path = save_onnx("""g (float[n] x) => (float[7,11] y) {
        s = Constant<value_ints = [7, 11]>()  y = Reshape(x, s) }""")
    assert build(path)(np.ones(77, "f"))[0].shape == (7, 11)
    assert "nothing was run, since ONNX Runtime cannot run" in capfd.readouterr().err
    assert main(["compile", path, "-o", "m.vmfb", "--verify"]) == 2
    assert main(["compile", path, "-o", "m.pt2", "--shape", "0=77"]) == 0
    assert "results match ONNX Runtime" in capfd.readouterr().err


def test_a_column_of_indices_stays_valid():
    model = Function(lambda x, boxes: x[boxes[:, 0].long()] * boxes[:, 1:])
    boxes = torch.tensor([[1, 1.5, 2], [0, 1.5, 2.5]])
    (_, given), (_, seeded) = calls_of(model, (torch.ones(2, 2), boxes))
    assert seeded[:, 0].tolist() == [1, 0] and (seeded[:, 1:] != given[:, 1:]).all()


def test_a_random_result_is_not_compared_and_the_others_are(capsys):
    model = Function(lambda x: (x.flip(0), F.dropout(x, 0.5) + torch.rand_like(x)))
    compile(model, torch.ones(8), verify=True)
    assert "depends on random numbers" in capsys.readouterr().err
    with pytest.raises(VerificationError, match="result 0 differs"):
        compile(
            model, torch.ones(8), verify=True, decomposition_table={aten.flip.default: lambda x, _: x + 0}
        )


def test_magnified_rounding_is_no_mismatch_where_an_argument_gives_indices_too(capsys):
    path = save_onnx("""g (float[256] x) => (float[256] y, int64[256] whole) <float large = {1e7}> {
        small = Tanh(x)  phase = Mul(small, large)  y = Sin(phase)  whole = Cast<to = 7>(x) }""")
    compile(path, verify=True)
    assert "rounding alone changes" in capsys.readouterr().err


def test_a_random_length_is_no_mismatch(capsys):
    path = save_onnx("""g (float[4096] x) => (float[n] y) <int64[1] zero = {0}, float[1] most = {4000}> {
        share = RandomUniform<shape = [1]>()  length = Mul(share, most)  end = Cast<to = 7>(length)
        y = Slice(x, zero, end) }""")
    compile(path, verify=True)
    assert capsys.readouterr().err.startswith("what depends on random numbers")


@pytest.mark.slow
def test_a_quantized_model_is_judged_in_its_steps(capsys):
    torch.manual_seed(0)
    layers = [layer for _ in range(4) for layer in (nn.Conv2d(16, 16, 3, padding=1), nn.ReLU())]
    x = torch.randn(1, 16, 24, 24)
    compile(quantize_int8(nn.Sequential(*layers).eval(), (x,)), x, LINALG, verify="jit")
    assert "results match" in capsys.readouterr().err


@pytest.mark.parametrize("scale", [None, 0.25])
def test_the_bounds_in_steps(scale):
    def result(integers):
        return integers.astype(np.int8) if scale is None else np.float32(integers * scale)

    wanted = np.arange(-20, 20)
    compare_in_steps("it", result(wanted + 8 * (wanted % 8 == 0)), result(wanted))
    for wrong in (wanted + 9 * (wanted == 0), wanted + 1 + (wanted == 0), wanted[::-1]):
        with pytest.raises(VerificationError, match="quantization steps"):
            compare_in_steps("it", result(wrong), result(wanted))


def test_linalg_is_verified_on_iree(monkeypatch):
    engines, load_all, functions_in = [], runner.load_all, compiler.functions_in
    monkeypatch.setattr(compiler, "functions_in", lambda code: engines.append("iree") or functions_in(code))
    monkeypatch.setattr(runner, "load_all", lambda m, **k: engines.append(k["engine"]) or load_all(m, **k))
    for output_type in (LINALG, "stablehlo"):
        compile(nn.ReLU(), torch.ones(2), output_type, verify=True)
    assert engines == ["iree", "jit"]


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Embedding(50, 64), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 50)
        ).bfloat16()

    def forward(self, ids):
        return self.layers(ids).float()


@pytest.mark.parametrize(
    ("make", "example"),
    [
        (lambda: Function(lambda x: x.softmax(-1).topk(3)), torch.zeros(1, 10)),
        (lambda: nn.Sequential(nn.Conv2d(3, 8, 3), nn.InstanceNorm2d(8)), torch.zeros(1, 3, 32, 32)),
        (Mixed, torch.arange(50)[None]),
    ],
)
def test_no_false_alarm(make, example, capsys):
    torch.manual_seed(0)
    compile(make().eval(), example, LINALG, verify="jit")
    assert "results match" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("first", "count", "complaint"), [(2**-17, 1, None), (2**-17, 2, "2 of 500"), (0.5, 1, "1 of 500")]
)
def test_one_in_500_choices_may_tip_if_it_is_close(first, count, complaint):
    """The compiled model puts the first entries on the other side of the threshold if they equal `first`."""
    model, example = Function(lambda x: x.relu() > 0), torch.rand(500) + 1
    example[:count] = first
    table = {aten.gt.Scalar: lambda x, _: (x != 0).logical_and(x != first)}
    with pytest.raises(VerificationError, match=complaint) if complaint else nullcontext():
        compile(model, example, verify=True, decomposition_table=table)


def test_a_memo_that_the_export_has_filled_is_made_again(capsys):
    table = lru_cache(lambda n: torch.arange(n) * 0.5)
    compile(Function(lambda x: x * table(x.shape[0])), torch.ones(4), verify=True)
    assert "results match" in capsys.readouterr().err


def peaks(heat, sizes):
    """CenterNet's decoding, with fewer peaks than it takes."""
    heat = heat.sigmoid()
    scores, places = (heat * (F.max_pool2d(heat, 5, 1, 2) == heat)).flatten(1).topk(40)
    return scores, places % 16, sizes.flatten(1).gather(1, places)


def routed(x, router, experts):
    weights, chosen = (F.silu(F.layer_norm(x, [64])) @ router / 8).float().softmax(-1).topk(2)
    return (experts[chosen] * weights[..., None].to(x.dtype)).sum(1)


def with_nans(x):
    return x.masked_fill(x > 0.5, torch.nan).relu()


TIES = {
    "masked": (lambda x: x.masked_fill(x < 1, -torch.inf).topk(8), [(3, 20)], torch.float32),
    "relu": (lambda x: x.relu().topk(30, 0, largest=False), [(50, 3)], torch.float32),
    "by blocks": (lambda x: (x - 3).relu().topk(4), [(3, 2000)], torch.float32),
    "argsort": (lambda x: (x > 0).long().argsort(1, descending=True), [(3, 50)], torch.float32),
    "kthvalue": (lambda x: x.round().kthvalue(20), [(3, 50)], torch.float32),
    "mode": (lambda x: x.round().mode(), [(3, 50)], torch.float32),
    "pool": (
        lambda x: F.max_pool2d(with_nans(x), 3, 2, 1, return_indices=True),
        [(1, 2, 9, 9)],
        torch.float32,
    ),
    "branch": (
        lambda x: torch.cond(x.sum() < 1e9, lambda x: x.relu().topk(40)[1], lambda x: x.topk(40)[1], (x,)),
        [(3, 50)],
        torch.float32,
    ),
    "peaks": (peaks, [(2, 1, 16, 16)] * 2, torch.float32),
    "half": (lambda x: x.sigmoid().topk(100).indices, [(1, 5000)], torch.float16),
    "half sort": (lambda x, y: y[(x.sigmoid() * 3 + x.tanh()).argsort()], [(3000,)] * 2, torch.float16),
    "router": (routed, [(2000, 64), (64, 16), (16, 8)], torch.bfloat16),
}


def tied(name):
    torch.manual_seed(0)
    function, shapes, dtype = TIES[name]
    return Function(function), [torch.randn(shape).to(dtype) for shape in shapes]


@pytest.mark.slow
@pytest.mark.parametrize("name", TIES)
def test_ties_are_no_mismatch(name, capsys):
    build(*tied(name))
    assert "results match" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["masked", "argsort", "peaks", "half", "half sort", "router"])
@pytest.mark.parametrize("spoil", [lambda x: x[..., ::-1], lambda x: x + 1], ids=["reversed", "one more"])
def test_ties_excuse_no_wrong_result(name, spoil, monkeypatch):
    def spoilt(*given):
        *others, last = call(*given)
        return [*others, spoil(last)]

    call = CompiledFunction.__call__
    monkeypatch.setattr(CompiledFunction, "__call__", spoilt)
    monkeypatch.setattr(compiler, "_first_wrong_layer", lambda *_: "")
    with pytest.raises(VerificationError, match="on the example inputs"):
        build(*tied(name))


@pytest.mark.slow
def test_ties_in_state_are_no_mismatch():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(40))

        def forward(self, x):
            return self.total.add_(x.relu().topk(40).indices) * 2

    build(Counting(), torch.randn(50))


@pytest.mark.slow
def test_ties_are_no_mismatch_for_torch_compile():
    model, examples = tied("argsort")
    with torch.inference_mode():
        torch.compile(model, backend="torch_mlir_layout")(*examples)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "op"), [("float", "Relu"), ("float16", "Sigmoid")])
def test_ties_of_onnx_are_no_mismatch(kind, op):
    build(
        save_onnx(f"""g ({kind}[2,900] x) => ({kind}[2,600] y, int64[2,600] i) <int64[1] k = {{600}}> {{
            a = {op}(x)  y, i = TopK(a, k) }}""")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "examples", "is_defined"),
    [
        (torch.bucketize, (torch.randn(50), torch.linspace(-1, 1, 20)), True),
        (torch.searchsorted, (torch.rand(3, 20).cumsum(1), torch.randn(3, 50)), True),
        (torch.bucketize, (torch.randn(50).bfloat16(), torch.linspace(-1, 1, 20).bfloat16()), True),
        (torch.searchsorted, (torch.zeros(20), torch.randn(50)), False),
        (lambda x: (x * 32767).to(torch.int16), (torch.rand(300) * 2 - 1,), True),
        (lambda x: (x * 255).to(torch.uint8), (torch.zeros(300),), True),
        (lambda x: (x * 32767).clamp(min=0).to(torch.int16), (torch.rand(300),), False),
    ],
)
def test_seeded_values_keep_what_an_argument_means(function, examples, is_defined, capsys):
    build(Function(function), examples)
    assert ("undefined" not in capsys.readouterr().err) == is_defined


@pytest.mark.slow
@pytest.mark.parametrize("example", [torch.ones(4, 6).long(), torch.ones(4, 6).bool(), torch.arange(6.0)])
def test_a_fault_that_a_blank_or_sorted_example_hides_is_found(example):
    only_the_last = {aten.amax.default: lambda x, *_: x[..., -1] + 0}
    with pytest.raises(VerificationError, match="on varied inputs"):
        compile(
            Function(lambda x: x.float().amax(-1)), example, verify=True, decomposition_table=only_the_last
        )


@pytest.mark.slow
def test_varied_integers_raise_no_false_alarm():
    x, ones = torch.randn(2, 5, 8), torch.ones(2, 5).long()
    build(Function(lambda n: 7 // n), ones)
    # Only the compiled function has this check.
    checks = Function(
        lambda n: (torch.compiler.is_exporting() and torch._assert_async(n.all(), "0"), n + 1)[1]
    )
    build(checks, ones)

    class Encoder(nn.TransformerEncoder):
        def forward(self, x, mask):
            return super().forward(x, src_key_padding_mask=mask == 0)

    build(Encoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1).eval(), (x, ones))
