"""Small programs, in PyTorch or in ONNX's text, and what becomes of them once compiled and run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import torch
from torch_mlir import ir

import torch_mlir_layout
from torch_mlir_layout import lowering, runner
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.importer.pytorch.tensors import to_arrays
from torch_mlir_layout.mlir.modules import new_context
from torch_mlir_layout.verification.comparison import compare, default_tolerance

LINALG, TOSA, STABLEHLO = "linalg-on-tensors", "tosa", "stablehlo"


class Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def _run(
    module: Any, output_type: str, arguments: Sequence[np.ndarray], on_jit: bool
) -> Sequence[np.ndarray]:
    engine = "tosa" if output_type == TOSA and not on_jit else "jit"
    (function,) = runner.load_all(module, engine=engine, check_bounds=engine == "jit").values()
    return function(*arguments)


@dataclass(frozen=True)
class TorchProgram:
    function: Callable[..., Any]
    arguments: tuple[torch.Tensor, ...]
    options: dict[str, Any] = field(default_factory=dict)

    def check(self, output_type: str, tolerance: float | None = None) -> None:
        """Raises unless it gives eager PyTorch's values."""
        model, arguments = Function(self.function).eval(), to_arrays(self.arguments)
        module = torch_mlir_layout.compile(model, self.arguments, output_type, **self.options)
        with torch.no_grad():
            expected = to_arrays(model(*self.arguments))
        results = _run(module, output_type, arguments, "dynamic_shapes" in self.options)
        compare(results, expected, tolerance or default_tolerance([*arguments, *expected]))


@dataclass(frozen=True)
class OnnxProgram:
    model: onnx.ModelProto
    arguments: tuple[np.ndarray, ...]

    @classmethod
    def of(
        cls, nodes: str, x: np.ndarray, *, dynamic: Sequence[int] = (), opset: int = 21, **weights: Any
    ) -> "OnnxProgram":
        """`nodes` compute y from x and the weights. `dynamic` are dims of x."""
        header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
        model = onnx.parser.parse_model(f"{header} main (float x) => (float y) {{ {nodes} }}")
        shape = [None if dim in dynamic else size for dim, size in enumerate(x.shape)]
        dtype = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", dtype, shape))
        model.graph.output[0].ClearField("type")
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items()
        )
        model = onnx.shape_inference.infer_shapes(model)
        # ONNX infers no rank after a loop, or a squeeze of dynamic sizes.
        if not (result := model.graph.output[0].type.tensor_type).HasField("shape"):
            result.shape.dim.extend(onnx.TensorShapeProto.Dimension() for _ in shape)
        return cls(model, (x,))

    def compiled(self, output_type: str) -> tuple[Any, Sequence[np.ndarray]]:
        """The lowered module, and ONNX Runtime's results."""
        expected = onnx_runtime(self.model).run(*self.arguments).results
        return torch_mlir_layout.compile(self.model, output_type=output_type), expected

    def check(self, output_type: str, tolerance: float | None = None) -> None:
        """Raises unless it gives ONNX Runtime's values."""
        module, expected = self.compiled(output_type)
        results = _run(module, output_type, self.arguments, False)
        compare(results, expected, tolerance or default_tolerance([*self.arguments, *expected]))


@dataclass(frozen=True)
class MlirProgram:
    """A program that is given as MLIR, since no importer writes it."""

    text: str
    arguments: tuple[np.ndarray, ...]
    reference: Callable[..., np.ndarray]

    def check(self, output_type: str) -> None:
        module = lowering.lower(lowering.to_backend(ir.Module.parse(self.text, new_context())), output_type)
        compare(_run(module, output_type, self.arguments, False), [self.reference(*self.arguments)], 0)
