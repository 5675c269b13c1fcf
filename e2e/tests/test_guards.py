"""A call that a module does not hold for fails, by checks within the module, and any other is right."""

import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

from e2e.programs import LINALG, Function
from torch_mlir_layout import CompileError, build, compile, importer, lowering, runner
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.guards.conditions import guard_arguments
from torch_mlir_layout.mlir.modules import public_functions

AUTO, N = Dim.AUTO, Dim("n", min=4, max=32)
TABLE = torch.arange(20.0).view(5, 4)


def ramp(*shape):
    return torch.arange(float(np.prod(shape))).view(shape)


def assert_right(function, model, *arguments):
    results = function(*(a.numpy() if isinstance(a, torch.Tensor) else a for a in arguments))
    expected = model(*arguments)
    for got, want in zip(results, expected if isinstance(expected, tuple) else [expected], strict=True):
        np.testing.assert_allclose(got, want.detach(), atol=1e-3, rtol=1e-5)


# A program, the shapes of its example, its dynamic dims, shapes that hold, and shapes with what they break.
CONDITIONS = {
    "bounds": (
        lambda x: x.mean(0) if x.shape[0] > 32 else x.sum(0),
        [[16]], [[N]], [[32]], {r"arguments_0.shape\[0\] <= 32": [[33]], ">= 4": [[3]]},
    ),
    "equal": (
        lambda a, b: torch.cat([a, b], 1),
        [[6, 4], [6, 4]], [{0: N}, {0: N}], [[5, 4], [5, 4]], {"==": [[5, 4], [7, 4]]},
    ),
    "derived": (
        lambda a, b: a + b[1::2],
        [[5], [11]], [[N], [2 * N + 1]], [[7], [15]], {r"2 \* arguments_0": [[7], [14]]},
    ),
    "divisible": (lambda x: x.view(-1, 3).sum(1), [[12]], [[AUTO]], [[9]], {"% 3 == 0": [[10]]}),
    "branch": (
        lambda x: x * 2 if x.shape[0] > x.shape[1] // 2 or x.shape[0] % 4 == 1 else -x,
        [[8, 6]], [[AUTO, AUTO]], [[4, 7]], {"// 2": [[3, 7]]},
    ),
    "rounded_up": (
        lambda x: F.pad(x, (0, -(x.shape[0] // -4) * 4 - x.shape[0])).reshape(-1, 4).sum(1),
        [[14]], [[AUTO]], [[11]], {"// -4": [[3]]},
    ),
    "window": (
        lambda x: F.conv1d(x, torch.ones(1, 1, 4), stride=4),
        [[1, 1, 16]], [{2: AUTO}], [[1, 1, 11]], {r"shape\[2\] >= ": [[1, 1, 3]]},
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "engine"), [*((name, "jit") for name in CONDITIONS), ("equal", "iree"), ("branch", "iree")]
)
def test_the_conditions_of_the_export(name, engine):
    program, example, dims, right, wrong = CONDITIONS[name]
    model = Function(program)
    module = compile(model, [ramp(*shape) for shape in example], LINALG, dynamic_shapes=(tuple(dims),))
    function = runner.load(module, engine=engine)
    for words, shapes in wrong.items():
        with pytest.raises(ExecutionError, match=f"exported only for .*{words}"):
            function(*(ramp(*shape).numpy() for shape in shapes))
    assert_right(function, model, *(ramp(*shape) for shape in right))


def test_a_bare_runtime_is_guarded_and_a_saved_program_keeps_its_conditions(tmp_path):
    class Pairs(nn.Module):
        def forward(self, *, frames):
            return frames["left"].view(-1, 2).sum(1)

    program = torch.export.export(
        Pairs(), (), {"frames": {"left": ramp(8)}}, dynamic_shapes=[{"left": [AUTO]}]
    )
    torch.export.save(program, tmp_path / "m.pt2")
    build(tmp_path / "m.pt2").save(tmp_path / "m.vmfb")
    command = [
        Path(sys.executable).with_name("iree-run-module"),
        f"--module={tmp_path}/m.vmfb",
        "--function=main",
    ]
    assert "3xf32=2 2 2" in subprocess.check_output([*command, "--input=6xf32=1"], text=True)
    done = subprocess.run([*command, "--input=7xf32=1"], capture_output=True, text=True)
    assert done.returncode and "exported only for frames.left.shape[0] % 2 == 0" in done.stderr


@pytest.mark.parametrize("engine", ["jit", "iree"])
def test_a_number_that_the_export_has_fixed(engine):
    model, given = Function(lambda x, n, scale, negate: -x * n * scale if negate else x), [3, 0.1, True]
    function = runner.load(compile(model, (TABLE, *given), LINALG), engine=engine)
    assert_right(function, model, TABLE, *given)
    for index, other in enumerate([4, 0.2, False]):
        with pytest.raises(ExecutionError, match=f"arguments_{index + 1} == {given[index]}"):
            function(TABLE.numpy(), *given[:index], other, *given[index + 1 :])


@pytest.mark.parametrize(
    "condition",
    [
        "(a - 9) % 4 == 1 or not (a // b >= 2 and -a < -3)",
        "math.trunc(0.3 * float(a - 6)) != math.ceil(b / 4) - 1",
        "max(1, a - 3, b) * min(a, 4) ** 2 > abs(b - a) * 7.5",
    ],
)
def test_a_condition_means_what_it_does_in_python(condition):
    module = importer.import_model(Function(torch.neg), ramp(2, 3), dynamic_shapes=(([AUTO, AUTO],),))
    text = re.sub(r"\b[ab]\b", lambda m: f"arguments[0].shape[{int(m[0] == 'b')}]", condition)
    guard_arguments(public_functions(module)["main"], [text], ["x"])
    function = runner.load(module)
    for a, b in np.ndindex(13, 8):
        try:
            holds = b > 0 and bool(function(np.ones((a, b), "f")))
        except ExecutionError:
            holds = False
        assert holds == (b > 0 and eval(condition, {"a": a, "b": b, "math": math})), (a, b)
    with pytest.raises(CompileError, match=r"holds only for math.sqrt\(x.shape\[0\]\) > 2"):
        guard_arguments(public_functions(module)["main"], ["math.sqrt(arguments[0].shape[0]) > 2"], ["x"])


@pytest.mark.parametrize("output_type", ["tosa", "stablehlo"])
def test_a_lowering_without_assertions_drops_them(output_type):
    module = importer.import_model(Function(torch.neg), ramp(8), dynamic_shapes=(([N],),))
    assert "torch.runtime.assert" in str(module)
    assert "assert" not in str(lowering.lower(lowering.to_backend(module), output_type))


def rows(index):
    return index[:, None].expand(2, 4)


# Each takes a table of 5 rows and two indices of rows.
READS_AND_WRITES = {
    "embedding": lambda x, i: F.embedding(i, x),
    "index_select": lambda x, i: x.index_select(0, i),
    "gather": lambda x, i: x.gather(0, rows(i)),
    "index": lambda x, i: x.t()[:, i],
    "computed": lambda x, i: x[:3][(i - 2).clamp(min=-4)],
    "select": lambda x, i: x[i[0]],
    "embedding_bag": lambda x, i: F.embedding_bag(i, x, torch.tensor([0, 1]), mode="sum"),
    "cross_entropy": lambda x, i: F.cross_entropy(x.t()[:2], i),
    "one_hot": lambda x, i: F.one_hot(i, 5),
    "index_put": lambda x, i: (x + 1).index_put((i,), x[:2] * 2),
    "index_add": lambda x, i: x.index_add(0, i, x[:2] * 2),
    "scatter": lambda x, i: x.scatter(0, rows(i), x[:2] * 2),
    "scatter_add": lambda x, i: x.scatter_add(0, rows(i), x[:2] * 2),
    "scatter_reduce": lambda x, i: x.scatter_reduce(0, rows(i), x[:2] * 2, "amax"),
}
FROM_THE_END = ("index", "select", "index_put")


@pytest.mark.parametrize("engine", ["jit", pytest.param("iree", marks=pytest.mark.slow)])
def test_every_index(engine):
    """One function has them all, each with indices of its own."""
    programs, good = READS_AND_WRITES.values(), [torch.tensor([4, 0]) for _ in READS_AND_WRITES]
    model = Function(lambda x, *indices: tuple(f(x, i) for f, i in zip(programs, indices, strict=True)))
    function = runner.load(compile(model, (TABLE, *good), LINALG), engine=engine)
    for position, name in enumerate(READS_AND_WRITES):
        before, after = good[:position], good[position + 1 :]
        for bad in (5, -6, 1 << 40, -(1 << 40)):
            with pytest.raises(ExecutionError, match="index out of bounds"):
                function(*(a.numpy() for a in (TABLE, *before, torch.tensor([bad, 0]), *after)))
        if name in FROM_THE_END:
            assert_right(function, model, TABLE, *before, torch.tensor([-5, -1]), *after)
        elif name != "computed":
            with pytest.raises(ExecutionError, match="index out of bounds"):
                function(*(a.numpy() for a in (TABLE, *before, torch.tensor([-1, 0]), *after)))
    assert_right(function, model, TABLE, *good)


def test_positions_past_a_table_name_their_layer():
    class Positions(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(8, 4)

        def forward(self, x):
            return x + self.table(torch.arange(x.shape[0]))

    model = Positions()
    function = build(model, ramp(4, 4), dynamic_shapes=[{0: AUTO}])
    assert_right(function, model, ramp(8, 4))
    with pytest.raises(ExecutionError, match="in layer table has an index out of bounds for a size of 8"):
        function(ramp(9, 4).numpy())


@pytest.mark.slow
def test_a_write_at_negative_positions_that_are_computed():
    model = Function(
        lambda x, y: (x * 2).index_put((torch.arange(-2, 0),), y).index_put((torch.arange(2) - 4,), -y)
    )
    for output_type, engine in ((LINALG, "jit"), ("tosa", "tosa")):
        module = compile(model, (TABLE, ramp(2, 4)), output_type)
        assert_right(runner.load(module, engine=engine), model, TABLE, ramp(2, 4))


@pytest.mark.parametrize(
    ("nodes", "right", "wrong", "cause"),
    [
        ("y = Concat<axis = 1>(a, b)", [(3, 2), (3, 5)], [(3, 2), (4, 5)], "sizes differ in dim 0"),
        ("s = Shape(b)  y = Reshape(a, s)", [(3, 2), (2, 3)], [(3, 2), (2, 4)], "that many elements"),
        ("s = Constant<value_ints=[-1,4]>()  y = Reshape(a, s)", [(6, 2), (1, 1)], [(5, 2), (1, 1)], "many"),
        ("s = Shape(b)  y = Expand(a, s)", [(1, 2), (6, 2)], [(2, 2), (6, 2)], "cannot expand dim 0"),
        ("i = Cast<to = 7>(b)  y = Gather(a, i)", [(3, 2), (1, 3)], [(2, 2), (1, 3)], "out of bounds"),
        (
            "i = Cast<to = 7>(b)  y = GatherElements<axis = 1>(a, i)",
            [(2, 9), (2, 3)], [(2, 9), (3, 3)], "more indices than entries in dim 0",
        ),
    ],
)  # fmt: skip
def test_the_sizes_that_an_onnx_graph_needs(nodes, right, wrong, cause):
    """Sizes of one name may differ where no op minds, as they may in ONNX Runtime."""
    result = "[?,?,?]" if "Gather(" in nodes else "[?,?]"
    text = '<ir_version: 9, opset_import: ["": 19]>'
    text += f"main (float[n,m] a, float[n,k] b) => (float{result} y) {{ {nodes} }}"
    model = importer.read(proto := onnx.parser.parse_model(text))
    function, arguments = runner.load(compile(proto, (), LINALG)), [ramp(*shape).numpy() for shape in right]
    np.testing.assert_array_equal(function(*arguments)[0], model.reference.run(*arguments).results[0])
    with pytest.raises(ExecutionError, match=cause):
        function(*(ramp(*shape).numpy() for shape in wrong))


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("graph", "right", "wrong", "cause"),
    [
        (
            "(float[m,3,4] a, float[n,4,2] b) => (float[?,3,2] y) { y = MatMul(a, b) }",
            (ones(1, 3, 4), ones(5, 4, 2)), (ones(2, 3, 4), ones(5, 4, 2)), "cannot expand dim 0",
        ),
        (
            "(float[n,3,4] a, float[n,4,2] b) => (float[?,3,2] y) { y = MatMul(a, b) }",
            (ones(5, 3, 4), ones(5, 4, 2)), (ones(2, 3, 4), ones(5, 4, 2)), "sizes differ",
        ),
        (
            "(float[1,c,5] a, float[2,3,3] b) => (float[1,2,3] y) { y = Conv(a, b) }",
            (ones(1, 3, 5), ones(2, 3, 3)), (ones(1, 4, 5), ones(2, 3, 3)), "other channels",
        ),
        (
            "(float[2,4] a, int64[1,2] b) => (float[1] y) { y = GatherND(a, b) }",
            (ramp(2, 4).numpy(), [[1, -4]]), (ones(2, 4), [[0, 5]]), "out of bounds for a size of 4",
        ),
        (
            "(float[1] a, int64[1] b) => (float[1] y) { y = Gather(a, b) }",
            (ones(1), [-1]), (ones(1), [1]), "out of bounds for a size of 1",
        ),
        (
            "(float[2,4] a, int64[1,2] b, float[1] c) => (float[2,4] y) { y = ScatterND(a, b, c) }",
            (ones(2, 4), [[1, 3]], -ones(1)), (ones(2, 4), [[0, 5]], ones(1)), "out of bounds",
        ),
        (
            "(float[n] a, int64[2] b) => (float[?] y, float[?] z) { y, z = Split(a, b) }",
            (ones(5), [4, 1]), (ones(5), [4, 4]), "do not add up",
        ),
        (
            "(float[n] a, int64[1] b) => (float[?] y) { y, z = TopK(a, b) }",
            (ones(5), [5]), (ones(5), [6]), "k above",
        ),
        (
            "(float[4,2] a, int64[2] b) => (float[4,2] y) { y = ReverseSequence(a, b) }",
            (ramp(4, 2).numpy(), [4, 0]), (ones(4, 2), [5, 1]), "out of bounds",
        ),
        ("(int64 a, int64 b) => (int64[?] y) { y = Range(a, b, a) }", (-2, -9), (0, 5), "step of 0"),
        (
            "(int16 a, int16 b, int16 c) => (int16[?] y) { y = Range(a, b, c) }",
            np.int16([-20000, 20000, 5000]), np.int16([0, 5, 0]), "step of 0",
        ),
        (
            "(float[1,2,h,w] a) => (float[1,2,?,?] y)"
            "{ y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(a) }",
            [ones(1, 2, 2, 5)], [ones(1, 2, 1, 1)], "at least 2 in dim 2",
        ),
        (
            "(float[1,1,h] a) => (float[1,1,?] y) <float[1,1,3] b = {1, 2, 3}>"
            "{ y = ConvTranspose<pads = [3, 3]>(a, b) }",
            [ones(1, 1, 5)], [ones(1, 1, 2)], "pads away",
        ),
        (
            "(float[1,2,5] a, float[2,2,k] b) => (float[1,2,?] y) { y = Conv(a, b) }",
            (ones(1, 2, 5), ones(2, 2, 5)), (ones(1, 2, 5), ones(2, 2, 7)), "room for its kernel",
        ),
        (
            "(float[2,4] a, int64[1,1] b, float[n,m] c) => (float[2,4] y) { y = ScatterND(a, b, c) }",
            (ones(2, 4), [[1]], -ones(1, 4)), (ones(2, 4), [[1]], ones(1, 5)), "sizes differ",
        ),
        (
            "(float[n] a, int64[1] b) => (float[?] y) { y = Tile(a, b) }",
            (ones(2), [3]), (ones(2), [-1]), "negative count",
        ),
        ("(int64 a, int64 b) => (int64[?] y) { y = Range(a, b, a) }", (3, 1), (0, 5), "step of 0"),
    ],
)  # fmt: skip
def test_a_call_that_onnx_runtime_refuses_fails(graph, right, wrong, cause):
    proto = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> main {graph}')
    function, right = runner.load(compile(proto, (), LINALG), engine="iree"), [*map(np.asarray, right)]
    np.testing.assert_array_equal(function(*right)[0], importer.read(proto).reference.run(*right).results[0])
    with pytest.raises(ExecutionError, match=cause):
        function(*map(np.asarray, wrong))


@pytest.mark.parametrize("engine", ["jit", pytest.param("iree", marks=pytest.mark.slow)])
def test_a_division_of_integers_by_zero(engine):
    model = Function(lambda x, a, b, c: (torch.div(x, a, rounding_mode="trunc"), x % b, x // c))
    x, good = torch.tensor([7, -7, 0]), [torch.tensor([2, 3, -1]) for _ in range(3)]
    function = runner.load(compile(model, (x, *good), LINALG), engine=engine)
    assert_right(function, model, x, *good)
    for position in range(3):
        with pytest.raises(ExecutionError, match="divides by zero"):
            function(
                x.numpy(), *(b.numpy() * (np.arange(3) + (i != position) > 0) for i, b in enumerate(good))
            )


@pytest.mark.slow
def test_the_least_integer_divided_by_minus_one():
    model = Function(lambda x, y: (x // y, x % y, x // -1, x.int() // y.int()))
    arguments = torch.tensor([-(2**63), -(2**31), 7]), torch.tensor([-1, -1, -1])
    results = runner.load(compile(model, arguments, LINALG))(*(x.numpy() for x in arguments))
    assert [x.tolist() for x in results] == [x.tolist() for x in model(*arguments)]


@pytest.mark.slow
def test_the_offsets_of_bags():
    model, indices = Function(lambda i, o: F.embedding_bag(i, TABLE, o, mode="sum")), torch.tensor([4, 0, 2])
    function = runner.load(compile(model, (indices, torch.tensor([0, 1, 2])), LINALG))
    assert_right(function, model, indices, torch.tensor([0, 0, 3]))
    for offsets, cause in (([1, 1, 2], "not 0"), ([0, 2, 1], "out of order"), ([0, 1, 4], "out of bounds")):
        with pytest.raises(ExecutionError, match=cause):
            function(indices.numpy(), np.array(offsets))


@pytest.mark.slow
def test_each_of_two_dynamic_indices_is_checked():
    model, sizes = Function(lambda i, j: TABLE[i, j]), (([N], [N]),)
    function = runner.load(compile(model, (torch.arange(4), torch.arange(4)), LINALG, dynamic_shapes=sizes))
    assert_right(function, model, torch.arange(5), -torch.arange(5))
    with pytest.raises(ExecutionError, match="for a size of 4"):
        function(np.zeros(5, int), np.arange(5))


@pytest.mark.slow
def test_the_host_reads_the_checks_of_all_embeddings_at_once():
    positions = torch.arange(5)[None]

    def embed(words, kinds):
        places = positions[:, : words.shape[1]]
        return F.embedding(words, TABLE) + F.embedding(kinds, TABLE[:2]) + F.embedding(places, TABLE)

    model, good = Function(embed), torch.tensor([[0, 1, 1]])
    module = compile(model, (good, good.clone()), LINALG, dynamic_shapes=(({1: Dim("n", max=4)},) * 2,))
    assert len(re.findall(r"tensor.extract %\w+\[\]", str(module))) == 1
    function = runner.load(module, engine="iree")
    assert_right(function, model, good * 4, good)
    for words, kinds, size in ((5, 1, 5), (1, 2, 2), (-1, 2, 5)):
        with pytest.raises(ExecutionError, match=f"for a size of {size}"):
            function(good.numpy() * words, good.numpy() * kinds)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "conditions"),
    [
        (lambda x: x * 2 if x.shape[0] == 1 else x * 3, ["rows >= 2"]),
        (lambda x: x + 1 if x.numel() > 1 else x, ["rows >= 2 or columns >= 2"]),
        (lambda x: x.mean(0) if x.shape[0] > 1 else x[0], []),
        (lambda x: x.squeeze(1), ["columns != 1"]),
        (lambda x: x * 3 if x.shape[0] == 1 and x.shape[1] == 1 else x, ["rows >= 2 or columns >= 2"]),
        (lambda x: x.relu() if x.shape[0] > 1 else x, ["rows >= 2"]),
        (lambda x: x[-2:].mean(0), ["rows >= 2"]),
        (lambda x: x[1] + x[:, -1].sum(), ["rows >= 2"]),
        (lambda x: x.topk(2).values, ["columns >= 2"]),
        (lambda x: F.pad(x, (0, 1), mode="reflect"), ["columns >= 2"]),
        (lambda x: F.pad(x, (2, 1), mode="circular"), ["columns >= 2"]),
        (lambda x: x if x[::2].relu().shape[0] == 1 else -x, ["(1 + rows) // 2 != 1", "rows >= 2"]),
    ],
)
def test_a_model_that_differs_at_a_size_of_one(program, conditions):
    model = importer.read(Function(program), torch.zeros(4, 5), dynamic_shapes=(([AUTO, AUTO],),))
    names = {"rows": "arguments[0].shape[0]", "columns": "arguments[0].shape[1]"}
    assert model.constraints.conditions == [
        re.sub("rows|columns", lambda m: names[m[0]], c) for c in conditions
    ]


@pytest.mark.slow
def test_a_feature_map_may_have_a_side_of_one():
    model = nn.Sequential(
        nn.Conv2d(1, 2, 3, 2, 1), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    ).eval()
    function = runner.load(compile(model, ramp(1, 1, 16, 16), LINALG, dynamic_shapes=[{2: AUTO, 3: AUTO}]))
    for sides in ((4, 4), (1, 9)):
        assert_right(function, model, ramp(1, 1, *sides))


def test_a_loaded_program_takes_sizes_of_one(tmp_path):
    model = Function(
        lambda x: x.view(*x.shape[:2], 2, 4).transpose(1, 2).softmax(-1).transpose(1, 2).reshape(x.shape)
    )
    sizes = (({0: Dim("batch"), 1: Dim("length")},),)
    torch.export.save(torch.export.export(model, (ramp(2, 5, 8),), dynamic_shapes=sizes), tmp_path / "m.pt2")
    function = runner.load(compile(tmp_path / "m.pt2", (), LINALG))
    for shape in ((2, 1, 8), (1, 3, 8)):
        assert_right(function, model, ramp(*shape))


def test_the_strides_of_an_example_are_no_condition():
    model = nn.Linear(4, 2)
    module = compile(model, ramp(2, 9, 4)[:, :-1], LINALG, dynamic_shapes=[{0: AUTO, 1: AUTO}])
    assert_right(runner.load(module), model, ramp(3, 5, 4))


def test_a_broken_condition_leaves_the_state():
    class Cache(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.zeros(64, 4))

        def forward(self, x, position):
            return self.rows.index_copy_(0, position, x.sum(0, keepdim=True)).sum(0)

    step = build(Cache(), (ramp(8, 4), torch.tensor([0])), dynamic_shapes=[{0: N}, None], verify=False)
    ones = np.ones((33, 4), "f")
    step(ones[:4], np.array([0]))
    with pytest.raises(ExecutionError, match=r"<= 32$"):
        step(ones, np.array([1]))
    assert step(ones[:5], np.array([1]))[0].tolist() == [9] * 4


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["jit", "iree"])
def test_each_form_of_a_bag_at_other_sizes(engine):
    def bags(table, indices, offsets):
        ends = torch.cat([offsets, torch.full((1,), indices.shape[0])])
        return (
            *(F.embedding_bag(indices, table, offsets, mode=mode, padding_idx=2) for mode in ("mean", "max")),
            F.embedding_bag(indices, table, ends, mode="sum", include_last_offset=True),
            F.embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=indices * 0.5),
        )

    model, table = Function(bags), -TABLE
    table[1, 0], table[2, 1], table[3, 2] = math.nan, math.inf, -math.inf
    example = table, torch.tensor([0, 1, 2, 3]), torch.tensor([0, 1, 2])
    module = compile(model, example, LINALG, dynamic_shapes=((None, [AUTO], [AUTO]),))
    function = runner.load(module, engine=engine)
    for indices, offsets in ([2, 1, 0, 4, 1, 2, 3], [0, 3, 3, 5, 6, 7]), ([3, 3], [0, 0]):
        assert_right(function, model, table, torch.tensor(indices), torch.tensor(offsets))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["jit", "iree"])
def test_repeats_that_only_a_call_can_tell(engine):
    model = Function(lambda x, repeats: x.t().repeat_interleave(repeats, 1) * 2)
    function = runner.load(compile(model, (TABLE, torch.ones(5, dtype=torch.int64)), LINALG), engine=engine)
    for repeats in ([0, 3, 0, 2, 0], [1, 0, 0, 0, 7], [0] * 5):
        assert_right(function, model, TABLE, torch.tensor(repeats))
    with pytest.raises(ExecutionError, match="negative number of repeats"):
        function(TABLE.numpy(), np.array([2, -1, 0, 0, 1]))
    with pytest.raises(ExecutionError):
        function(TABLE.numpy(), np.array([2**55, 0, 0, 0, 1]))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["jit", "iree"])
def test_writes_at_a_tensor_of_rank_0(engine):
    def writes(x, position):
        y = x.clone()
        y[position] = 7
        return y, x.index_put((position,), x[0], accumulate=True), x.index_add(0, position.abs(), x[:1])

    model = Function(writes)
    function = runner.load(compile(model, (TABLE, torch.tensor(1)), LINALG), engine=engine)
    for position in (4, -2):
        assert_right(function, model, TABLE, torch.tensor(position))
    for position in (5, -6):
        with pytest.raises(ExecutionError, match="run-time check"):
            function(TABLE.numpy(), np.array(position))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "size", "cause"),
    [
        (lambda x: x[:1] * 2, 0, "index out of bounds"),
        (lambda x: torch.cat([x, -x])[-4:] * 2, 1, ">= 4"),
        (lambda x: F.avg_pool1d(x.expand(1, 3, -1), 2), 1, "at least 2|>= "),
    ],
)
def test_nothing_is_read_past_a_size_that_pytorch_rules_out(program, size, cause):
    model = Function(program)
    function = runner.load(compile(model, ramp(9), LINALG, dynamic_shapes=(([AUTO],),)))
    assert_right(function, model, ramp(7))
    with pytest.raises(ExecutionError, match=cause):
        function(ramp(size).numpy())


@pytest.mark.slow
def test_a_branch_on_one_token_that_shows_only_under_a_mask():
    model = Function(lambda x, mask: x.masked_fill(mask == 0, 0) if x.shape[0] > 1 else x)
    example = ramp(4), torch.ones(4, dtype=torch.int64)
    conditions = importer.read(model, example, dynamic_shapes=(([AUTO], [AUTO]),)).constraints.conditions
    assert "arguments[0].shape[0] >= 2" in conditions


@pytest.mark.slow
def test_a_factor_that_is_too_small_for_a_fraction_is_refused():
    model = Function(lambda x: -x if x.shape[0] * 1e-7 < 1e-6 else x)
    with pytest.raises(CompileError, match="cannot check"):
        compile(model, ramp(4), LINALG, dynamic_shapes=(([AUTO],),))
