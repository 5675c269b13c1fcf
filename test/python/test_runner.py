"""The runner, on both engines, against eager PyTorch and numpy."""

import numpy as np
import pytest
import torch
from torch_mlir import ir

import torch_mlir_layout
from torch_mlir_layout import CompileError
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.fx_importer import to_numpy
from torch_mlir_layout.importer.pytorch.tensors import to_arrays
from torch_mlir_layout.mlir.modules import new_context
from torch_mlir_layout.runner import load, load_all

engines = pytest.mark.parametrize("engine", ["jit", "iree"])


def parse(text):
    return ir.Module.parse(text, new_context())


def binary(name, op, shape, dtype):
    tensor = f"!torch.vtensor<[{shape}],{dtype}>"
    return f"""func.func @{name}(%a: {tensor}, %b: {tensor}) -> {tensor} {{
      %0 = torch.aten.{op} %a, %b : {tensor}, {tensor} -> {tensor}
      return %0 : {tensor}
    }}"""


class SeveralResults(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Conv2d(3, 4, 3, padding=1)

    def forward(self, x):
        y = self.convolution(x).relu()
        return y, y > 0.25, y.sum(), y, x, self.convolution.bias


@pytest.mark.parametrize(
    ("engine", "output_type"),
    [("jit", name) for name in ("raw", "torch", "linalg-on-tensors", "tosa", "stablehlo")]
    + [("iree", "tosa"), ("tosa", "tosa"), ("tosa", "torch")],
)
def test_runs_every_output_type_and_changes_nothing(engine, output_type, request):
    if engine == "tosa":
        request.getfixturevalue("arm_tools")
    torch.manual_seed(0)
    model, x = SeveralResults(), torch.randn(1, 3, 4, 5)
    module = torch_mlir_layout.compile(model, x, output_type)
    text, argument = str(module), to_numpy(x)
    function = load(module, engine=engine)
    for _ in range(2):
        for got, wanted in zip(function(argument), to_arrays(model(x)), strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)
    assert str(module) == text
    np.testing.assert_array_equal(argument, x)


@engines
def test_every_dtype(engine):
    dtypes = {
        "i1": torch.bool,
        "ui8": torch.uint8,
        "si8": torch.int8,
        "si16": torch.int16,
        "si32": torch.int32,
        "si64": torch.int64,
        "f16": torch.float16,
        "bf16": torch.bfloat16,
        "f32": torch.float32,
        "f64": torch.float64,
    }
    functions = load_all(
        parse("".join(binary(f"of_{n}", "mul.Tensor", "2,3", n) for n in dtypes)), engine=engine
    )
    for name, dtype in dtypes.items():
        a, b = (torch.tensor(rows).to(dtype) for rows in ([[0, 1, 2], [3, 15.1, 5]], [[7, 0, 5], [4, 13, 2]]))
        (got,) = functions[f"of_{name}"](to_numpy(a), to_numpy(b))
        assert got.dtype == to_numpy(a).dtype
        assert got.tolist() == (a * b).tolist()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_jit_narrows_doubles_and_does_math_in_16_bits(dtype):
    class Narrow(torch.nn.Module):
        def forward(self, x):
            return x.to(dtype), x.to(dtype).erf(), x.to(dtype).tanh()

    x = torch.linspace(-2, 2, 11, dtype=torch.float64)
    results = load(torch_mlir_layout.compile(Narrow(), x))(x.numpy())
    for got, wanted in zip(results, Narrow()(x), strict=True):
        np.testing.assert_allclose(got.astype(np.float32), wanted.float(), atol=torch.finfo(dtype).eps)


@engines
def test_dynamic_empty_and_rank_zero(engine):
    shapes = {"dynamic": "?,?", "empty": "2,0", "rank_zero": ""}
    module = parse("".join(binary(name, "maximum", shape, "f32") for name, shape in shapes.items()))
    functions = load_all(module, engine=engine)
    random = np.random.default_rng(0)
    calls = [
        ("dynamic", (2, 3)),
        ("dynamic", (5, 1)),
        ("dynamic", (0, 4)),
        ("empty", (2, 0)),
        ("rank_zero", ()),
    ]
    for name, shape in calls:
        # The second argument is not contiguous.
        a, b = random.standard_normal(shape, "f"), random.standard_normal(shape[::-1], "f").T
        np.testing.assert_array_equal(functions[name](a, b)[0], np.maximum(a, b), strict=True)


@engines
def test_scalar_arguments_and_results(engine):
    module = parse("""
      func.func @alone(%n: !torch.int) -> !torch.int {
        %0 = torch.aten.mul.int %n, %n : !torch.int, !torch.int -> !torch.int
        return %0 : !torch.int
      }
      func.func @mixed(%x: !torch.vtensor<[?],f32>, %f: !torch.float)
          -> (!torch.bool, !torch.vtensor<[?],f32>, !torch.int, !torch.float) {
        %zero = torch.constant.int 0
        %size = torch.aten.size.int %x, %zero : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
        %any = torch.aten.gt.int %size, %zero : !torch.int, !torch.int -> !torch.bool
        return %any, %x, %size, %f : !torch.bool, !torch.vtensor<[?],f32>, !torch.int, !torch.float
      }""")
    functions = load_all(module, engine=engine)
    assert functions["alone"](-(2**20)) == (2**40,)
    results = functions["mixed"](np.float32([1, 2, 3]), 0.1)
    assert [result.tolist() for result in results] == [True, [1, 2, 3], 3, 0.1]


def test_hundreds_of_functions_from_one_compilation():
    functions = load_all(parse("".join(binary(f"f{n}", "mul.Tensor", n, "si64") for n in range(200))))
    for n in range(200):
        assert functions[f"f{n}"](np.arange(n), np.arange(n))[0].tolist() == [i * i for i in range(n)]


def test_a_function_may_have_the_name_of_one_in_the_c_library():
    function = load(parse(binary("malloc", "mul.Tensor", 2, "si64")))
    assert function(np.array([2, 3]), np.array([4, 5]))[0].tolist() == [8, 15]


def test_a_failed_run_time_check_raises_and_the_function_still_works():
    function = load(parse(binary("f", "mul.Tensor", "?", "si64")))
    with pytest.raises(ExecutionError, match="mismatched size"):
        function(np.arange(3), np.arange(4))
    assert function(np.arange(3), np.arange(3))[0].tolist() == [0, 1, 4]


def test_bounds_checks_catch_an_index_out_of_range():
    module = parse("""func.func @f(%x: tensor<4xf32>, %i: index) -> f32 {
      %0 = tensor.extract %x[%i] : tensor<4xf32>
      return %0 : f32
    }""")
    function = load_all(module, check_bounds=True)["f"]
    assert function(np.float32([5, 6, 7, 8]), 3) == (8,)
    with pytest.raises(ExecutionError, match="out-of-bounds"):
        function(np.float32([5, 6, 7, 8]), 4)


def test_arguments_that_do_not_fit_are_refused():
    function = load(parse(binary("f", "mul.Tensor", "?,2", "f32")))
    good = np.ones((3, 2), np.float32)
    with pytest.raises(ValueError, match="takes 2 arguments, but got 1"):
        function(good)
    for bad in (good.astype(np.float64), good.T, good[0]):
        with pytest.raises(ValueError, match=r"argument 1 must be float32\[\?, 2\]"):
            function(good, bad)


def test_choosing_a_function():
    module = parse(binary("product", "mul.Tensor", "", "si64") + binary("larger", "maximum", "", "si64"))
    assert load(module, function="larger")(3, 4) == (4,)
    with pytest.raises(ValueError, match="name one of: product, larger"):
        load(module)
    with pytest.raises(ValueError, match="no public function 'sum'"):
        load(module, function="sum")


def test_missing_weights_are_refused():
    module = parse("""func.func @f() -> tensor<4xf32> {
      %0 = arith.constant dense_resource<__elided__> : tensor<4xf32>
      return %0 : tensor<4xf32>
    }""")
    with pytest.raises(ValueError, match="weights are missing"):
        load(module)


def test_the_tosa_engine_takes_every_dtype_and_several_functions(arm_tools):
    dtypes = {
        "ui8": torch.uint8,
        "si64": torch.int64,
        "i1": torch.bool,
        "f16": torch.half,
        "bf16": torch.bfloat16,
    }
    transpose = """func.func @of_T(%a: !torch.vtensor<[2,3],T>) -> !torch.vtensor<[3,2],T> {
      %0 = torch.aten.t %a : !torch.vtensor<[2,3],T> -> !torch.vtensor<[3,2],T>
      return %0 : !torch.vtensor<[3,2],T>
    }"""
    functions = load_all(parse("".join(transpose.replace("T", name) for name in dtypes)), engine="tosa")
    for name, dtype in dtypes.items():
        values = to_numpy(torch.tensor([[0, 1, 2], [3, 200, 5]]).to(dtype))
        np.testing.assert_array_equal(functions[f"of_{name}"](values)[0], values.T, strict=True)
    with pytest.raises(ValueError, match="past int32"):
        functions["of_si64"](np.full((2, 3), 2**40))


def test_the_tosa_engine_says_what_it_cannot_run(arm_tools, monkeypatch):
    with pytest.raises(CompileError, match="dynamic size"):
        load(parse(binary("f", "maximum", "?", "f32")), engine="tosa")
    with pytest.raises(ValueError, match="cannot run linalg"):
        load(torch_mlir_layout.compile(torch.nn.ReLU(), torch.ones(2), "linalg-on-tensors"), engine="tosa")
    rows = torch_mlir_layout.compile(torch.nn.Embedding(3, 2), torch.tensor([0]), "tosa")
    with pytest.raises(ExecutionError, match=r"reference model refuses main: .*Gather"):
        load(rows, engine="tosa")(np.array([3]))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ImportError, match="pip install ai-ml-sdk-model-converter"):
        load(parse(binary("f", "maximum", 2, "f32")), engine="tosa")


def test_iree_flags_reach_the_compiler():
    with pytest.raises(CompileError, match=r"IREE.*--no-such-flag"):
        load(parse(binary("f", "maximum", 2, "f32")), engine="iree", iree_flags=["--no-such-flag"])


def test_bounds_checks_excuse_only_the_stride_of_a_unit_dim():
    view = "memref<?x2xf32, strided<[?, 1]>>"
    module = parse(f"""func.func @f(%x: tensor<4x4xf32>, %rows: index, %step: index) -> f32 {{
      %all = bufferization.to_buffer %x read_only : tensor<4x4xf32> to memref<4x4xf32>
      %part = memref.subview %all[0, 0] [%rows, 2] [%step, 1] : memref<4x4xf32> to {view}
      %dense = memref.cast %part : {view} to memref<?x2xf32>
      %first = func.call @first(%dense) : (memref<?x2xf32>) -> f32
      return %first : f32
    }}
    func.func private @first(%rows: memref<?x2xf32>) -> f32 attributes {{no_inline}} {{
      %0 = arith.constant 0 : index
      %first = memref.load %rows[%0, %0] : memref<?x2xf32>
      return %first : f32
    }}""")
    function, x = load_all(module, check_bounds=True)["f"], np.full((4, 4), 7, np.float32)
    assert function(x, 1, 1) == (7,)
    with pytest.raises(ExecutionError, match="stride mismatch"):
        function(x, 2, 1)


@pytest.mark.slow
def test_tosa_starts_its_extremes_from_infinity():
    class Extremes(torch.nn.Module):
        def forward(self, x):
            return torch.max_pool2d(x, 2, padding=1), x.amax(-1), (-x).amin(-1)

    x = torch.full((1, 2, 4, 4), -torch.inf)
    results = load(torch_mlir_layout.compile(Extremes(), x, "tosa"))(x.numpy())
    for result, expected in zip(results, to_arrays(Extremes()(x)), strict=True):
        np.testing.assert_array_equal(result, expected)
