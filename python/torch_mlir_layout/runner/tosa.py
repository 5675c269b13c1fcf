"""Runs TOSA on the specification's reference model, through Arm's converter."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch_mlir import ir

from ..failures import CompileError, ExecutionError
from ..lowering.activations import float64_in_tosa
from ..mlir.constants import read_elements
from ..mlir.modules import clone, defining_op, find_ops, public_functions, terminator
from ..mlir.signature import Signature, as_int32
from ..system.processes import run_tool

_CONVERTER, _REFERENCE_MODEL = "model-converter", "tosa_reference_model"
_STAGE = "converting to a TOSA flatbuffer"
_COMPARISONS = ("tosa.equal", "tosa.greater", "tosa.greater_equal")


def _check_tools(*tools: str) -> None:
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        raise ImportError(
            f"the tosa engine needs {' and '.join(missing)} on PATH; in an environment of their own, "
            "run: pip install ai-ml-sdk-model-converter tosa-tools"
        )


def to_flatbuffer(module: ir.Module, name: str) -> bytes:
    """The content of a .tosa file for one function."""
    _check_tools(_CONVERTER)
    graph = _Graph(clone(module), name)
    if graph.sources != list(range(graph.inputs, graph.inputs + len(graph.sources))) or not graph.sources:
        raise CompileError(_STAGE, "each result has to be a new tensor, and no argument or other result")
    return graph.flatbuffer


class TosaEngine:
    """A module converted to one flatbuffer for each function."""

    def __init__(self, module: ir.Module) -> None:
        _check_tools(_CONVERTER, _REFERENCE_MODEL)
        self._graphs = {name: _Graph(clone(module), name) for name in public_functions(module)}

    def call(self, name: str, signature: Signature, arrays: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        graph, names = self._graphs[name], signature.names.arguments
        values = [*arrays, *graph.run(name, [_narrowed(*item, names) for item in enumerate(arrays)])]
        # NumPy reads bfloat16 as untyped bytes.
        return tuple(
            value.view(kind.dtype).copy() if value.dtype.kind == "V" else value.astype(kind.dtype)
            for value, kind in zip((values[i] for i in graph.sources), signature.results, strict=True)
        )


class _Graph:
    def __init__(self, module: ir.Module, name: str) -> None:
        if cause := float64_in_tosa(module.operation) or _too_wide_a_constant(module):
            raise CompileError(_STAGE, cause)
        functions = public_functions(module)
        function = functions.pop(name)
        for other in functions.values():
            other.erase()
        if any(None in kind.shape or not kind.is_tensor for kind in Signature.of(function).arguments):
            raise CompileError(_STAGE, f"{name} takes a scalar or a dynamic size, which TOSA cannot")

        # In a flatbuffer a tensor has one name, so it cannot be two results, or an argument and a result.
        body = function.regions[0].blocks[0]
        end = terminator(body)
        results = list(map(_before_widening, end.operands))
        values = list(dict.fromkeys((*body.arguments, *results)))
        self.sources = [values.index(value) for value in results]
        """For each result, its position among the arguments and then the flatbuffer's outputs."""
        outputs = values[len(body.arguments) :]
        self.inputs, self._outputs = len(body.arguments), len(outputs)
        ir.Operation.create("func.return", operands=outputs, loc=end.location, ip=ir.InsertionPoint(end))
        end.erase()
        kind = ir.FunctionType.get(function.type.inputs, [value.type for value in outputs], module.context)
        function.attributes["function_type"] = ir.TypeAttr.get(kind, module.context)
        if "res_attrs" in function.attributes:
            del function.attributes["res_attrs"]

        with tempfile.TemporaryDirectory() as folder:
            module.operation.write_bytecode(f"{folder}/graph.mlirbc")
            words = ["-i", "graph.mlirbc", "-o", "graph.tosa", "--tosa-flatbuffer"]
            if cause := _failure_of([_CONVERTER, *words], folder):
                raise CompileError(_STAGE, cause)
            self.flatbuffer = Path(folder, "graph.tosa").read_bytes()

    def run(self, name: str, arrays: list[np.ndarray]) -> list[np.ndarray]:
        inputs = [f"TosaInput_{index}" for index in range(len(arrays))]
        outputs = [f"TosaOutput_{index}" for index in range(self._outputs)]
        if not outputs:
            return []
        words = ["--tosa_file", "graph.tosa"]
        for flag, tensors in (("ifm", inputs), ("ofm", outputs)):
            words += [
                f"--{flag}_name={','.join(tensors)}",
                f"--{flag}_file={','.join(f'{t}.npy' for t in tensors)}",
            ]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "graph.tosa").write_bytes(self.flatbuffer)
            for tensor, array in zip(inputs, arrays, strict=True):
                np.save(f"{folder}/{tensor}.npy", array)
            if cause := _failure_of([_REFERENCE_MODEL, *words], folder):
                raise ExecutionError(f"the TOSA reference model refuses {name}: {cause}")
            return [np.load(f"{folder}/{tensor}.npy") for tensor in outputs]


def _too_wide_a_constant(module: ir.Module) -> str | None:
    """The converter would saturate it, which does no harm only to a bound."""
    for op in find_ops(module.operation, "tosa.const"):
        if op.name != "tosa.const" or not str(op.result.type).endswith("i64>"):
            continue
        values, users = read_elements(op.attributes["values"]), {use.owner.name for use in op.result.uses}
        for number in () if values is None or not values.size else (values.min(), values.max()):
            harmless = {*_COMPARISONS, "tosa.minimum" if number > 0 else "tosa.maximum"}
            if not -(2**31) <= number < 2**31 and users - harmless:
                return f"a {min(users - harmless)} takes the constant {number}, but has only 32 bits"
    return None


def _before_widening(result: ir.Value) -> ir.Value:
    """The converter narrows all that has 64 bits, so that a cast between 32 and 64 bits is no op to it."""
    if not defining_op(result, "tosa.cast"):
        return result
    source = result.owner.operands[0]
    dtypes = {str(value.type.element_type) for value in (result, source)}
    return _before_widening(source) if dtypes in ({"i32", "i64"}, {"f32", "f64"}) else result


def _narrowed(index: int, array: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """The converter drops the sign of integers, and makes 64-bit arguments 32 bits wide."""
    if array.dtype.kind == "u":
        array = array.view(f"i{array.itemsize}")
    if array.dtype == np.int64:
        return as_int32(index, array, names)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def _failure_of(command: list[str], folder: str) -> str | None:
    """Run a tool, and return the gist of what it prints if it fails."""
    done = run_tool(command, cwd=folder, stdin=subprocess.DEVNULL, errors="replace")
    if done.returncode == 0:
        return None
    return (
        " ".join(done.stderr.strip().splitlines()[:2])[:400] or f"{command[0]} exits with {done.returncode}"
    )
