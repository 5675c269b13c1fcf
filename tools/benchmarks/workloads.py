"""What the speed benchmark runs: a program or a file, its inputs and its results, all kept between runs."""

import io
import pickle
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType

from e2e import models
from e2e.models.quantize import quantize_onnx
from e2e.values import relative_error
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.system.cache import cached
from torch_mlir_layout.system.timing import take_turns

from .iree_artifacts import CACHE, processor

Arrays = tuple[np.ndarray, ...]
Shape = tuple[int, ...]

_PACKAGES = ("torch", "torchvision", "timm", "transformers", "onnxscript", "onnxruntime")


def _kept(key: tuple[object, ...], compute: Callable[[], Any]) -> Any:
    """An entry holds until a model's definition or a package changes."""
    sources = [Path(__file__), *sorted(Path(models.__file__).parent.glob("*.py"))]
    words = [repr((key, *map(version, _PACKAGES))).encode(), *map(Path.read_bytes, sources)]
    return pickle.loads(cached(CACHE, words, lambda: pickle.dumps(compute())))


@dataclass(frozen=True)
class Network:
    """A model of PyTorch's, which is checked against eager."""

    model: models.Model
    shapes: tuple[Shape, ...] = ()
    """The sizes at which a dynamic model runs."""

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def cases(self) -> dict[str, Shape]:
        named = {f"{self.name}_{'x'.join(map(str, shape))}": shape for shape in self.shapes}
        return named or {self.name: self.model.input_shapes[0]}

    def source(self) -> torch.export.ExportedProgram:
        def export() -> io.BytesIO:
            torch.export.save(self.model.program, file := io.BytesIO())
            return io.BytesIO(file.getvalue())

        return torch.export.load(_kept((self.name, "program"), export))

    def as_onnx(self, shape: Shape) -> bytes:
        """The peers always get static sizes."""

        def export() -> bytes:
            program = torch.onnx.export(self.model.network, self._inputs(shape), verbose=False)
            return program.model_proto.SerializeToString()

        return _kept((self.name, "onnx", shape), export)

    def arrays(self, shape: Shape) -> Arrays:
        return tuple(tensor.numpy() for tensor in self._inputs(shape))

    def fault(self, results: Arrays, shape: Shape) -> str | None:
        run = torch.no_grad(lambda: [self.model.network(*self._inputs(shape)).numpy()])
        error = relative_error(results, _kept((self.name, "expected", shape), run))
        return None if error <= self.model.tolerance else f"differs from eager by {error:.1e}"

    def release(self) -> None:
        self.model.release()

    def _inputs(self, shape: Shape) -> tuple[torch.Tensor, ...]:
        return replace(self.model, input_shapes=(shape,)).inputs


@dataclass(frozen=True)
class QuantizedFile:
    """An int8 ONNX file, which is checked against ONNX Runtime running its ops one by one."""

    name: str
    make: Callable[[], bytes] = field(compare=False)
    inputs: Callable[[], Arrays] = field(compare=False)
    tolerance: float
    """A share of the result's norm. A last-bit difference before a quantizer becomes a whole step."""

    @property
    def cases(self) -> dict[str, Shape]:
        return {self.name: ()}

    def source(self) -> onnx.ModelProto:
        return onnx.load_from_string(self.as_onnx(()))

    def as_onnx(self, shape: Shape) -> bytes:
        return _kept((self.name, "onnx", processor()), self.make)

    def arrays(self, shape: Shape) -> Arrays:
        return self.inputs()

    def fault(self, results: Arrays, shape: Shape) -> str | None:
        arrays = self.inputs()
        key = (self.name, "expected", processor(), *(array.tobytes() for array in arrays))
        return _int8_fault(results, _kept(key, lambda: _op_by_op(self.source(), arrays)), self.tolerance)

    def release(self) -> None:
        """Nothing of a file stays in memory."""


Workload = Network | QuantizedFile


def _op_by_op(file: onnx.ModelProto, arrays: Arrays) -> Arrays:
    return onnx_runtime(file).run(*arrays).results


def _int8_fault(results: Arrays, expected: Arrays, tolerance: float) -> str | None:
    if results[0].shape != expected[0].shape:
        return f"has the shape {results[0].shape}"
    error = np.linalg.norm(results[0] - expected[0]) / np.linalg.norm(expected[0])
    return None if error <= tolerance else f"differs from the file's ops by {error:.1e} of the norm"


def from_hub(repository: str, name: str) -> bytes:
    return Path(hf_hub_download(repository, name)).read_bytes()


def quantized(model: models.Model, tolerance: float) -> bytes:
    """Quantize with the type of activations for which ONNX Runtime is fastest here, and still right."""
    calls = {}
    for activations in (QuantType.QUInt8, QuantType.QInt8):
        with tempfile.TemporaryDirectory() as folder:
            path = quantize_onnx(model.network, model.inputs, True, Path(folder), activation_type=activations)
            file = onnx.load(path)
        call = onnx_runtime(file).at_full_speed(model.arrays, 1)
        # Without VNNI, its sums of products can saturate.
        if not _int8_fault(call(), _op_by_op(file, model.arrays), tolerance):
            calls[file.SerializeToString()] = call
    if not calls:
        raise ValueError(f"ONNX Runtime is wrong on {model.name} with either type of activations")
    samples = take_turns(calls, 0)
    return min(samples, key=lambda file: statistics.median(samples[file]))
