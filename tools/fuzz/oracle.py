"""Decides whether results agree with a program's eager values."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from torch_mlir_layout.fx_importer import to_numpy

from . import eager
from .onnx_oracle import weighted_sum, with_zero_weights
from .onnx_runtime import Signature
from .program import Node, Program, Unsuitable, Value, concrete
from .steps import Runs

_NOISY_REPLAYS = 24
_LONG_ROW = 1000
# By op, the position of its dim.
_BREAK_TIES_ANYHOW = {"aten.topk": 2, "aten.kthvalue": 2, "aten.sort": 1, "aten.argsort": 1}
_ROUND_WITHIN = ("onnx.QLinearConv", "onnx.QLinearMatMul")
_SUMS_THAT_CANCEL = re.compile(r"norm|conv|mm$|matmul|linear$", re.IGNORECASE)


class _QuantizesANan(Exception):
    """ONNX leaves the result of that open."""


class Oracle:
    """Allows for rounding, and for what rounding can flip.

    A new layout may sum in another order, and a `floor` or an `argmax` after that turns the last bit
    into a whole step. So an element that differs is excused if it also moves about as far when the
    program is replayed in eager PyTorch with rounding noise.

    Kernels disagree on whether they multiply by a zero, of a padding or among the weights of an attention
    or an interpolation, which makes a NaN of an infinity. So an element may also be what the oracle's
    other kernels give, within the same rounding.
    """

    def __init__(self, program: Program, add: Callable[[Program, Node], list[Value]] = Program.add) -> None:
        self._program, self._add = program, add
        self.inputs = _arrays(program.inputs, program.runs)
        self.is_static = program.runs == 1
        self._expected = _arrays(program.outputs, program.runs)
        dtypes = {value.dtype for node in program.nodes for value in node.results}
        self._epsilon = max(torch.finfo(t).eps for t in {torch.float32, *dtypes} if t.is_floating_point)
        self._generator, self._replays = torch.Generator().manual_seed(0), 0
        # How far the replays so far have moved each element.
        self._spread = [[np.zeros(array.shape) for array in run] for run in self._expected]

    def disagreement(self, actual: Runs, reference: Runs | None = None) -> str | None:
        """How `actual` differs from the eager values, or from another `reference` for the same program."""
        reference = reference or self._expected
        for run, results in enumerate(actual):
            for index, (result, expected) in enumerate(zip(results, reference[run], strict=True)):
                # Lowering drops the sign of an integer type.
                if result.dtype == np.int8 and expected.dtype == np.uint8:
                    result = result.view(np.uint8)
                if (result.shape, result.dtype) != (expected.shape, expected.dtype):
                    return f"result {index} has the wrong type, {result.dtype}{list(result.shape)}"
                is_off = self._is_off(np.ones(result.shape, bool), result, expected, run, index)
                try:
                    if is_off.any() and (other := self._with_other_kernels):
                        is_off = other._is_off(is_off, result, other._expected[run][index], run, index)
                except _QuantizesANan:
                    continue
                if is_off.any():
                    return f"result {index} has wrong values"
        return None

    def _is_off(
        self, suspects: np.ndarray, result: np.ndarray, expected: np.ndarray, run: int, index: int
    ) -> np.ndarray:
        """Those of the `suspects` that noise does not excuse. It replays only as often as that takes."""
        if result.shape != expected.shape:
            return suspects
        distance, rounding = _distance(result, expected), self._rounding(expected)
        while True:
            suspects = suspects & (distance > rounding + 4 * self._spread[run][index])
            if not suspects.any() or self._replays == _NOISY_REPLAYS:
                return suspects
            self._replay_with_noise()

    @cached_property
    def _with_other_kernels(self) -> "Oracle | None":
        """None unless the program meets an infinity or a NaN."""
        values = (value for node in self._program.nodes for value in node.results)
        if all(t.isfinite().all() for value in values for t in value.tensors if t.is_floating_point()):
            return None
        with suppress(Unsuitable):
            return Oracle(self._program.replay(_add_with_other_kernels), _add_with_other_kernels)
        return None

    def _rounding(self, expected: np.ndarray) -> np.ndarray:
        if expected.dtype.kind in "biu":
            return np.zeros(expected.shape)
        magnitude = np.abs(np.nan_to_num(expected.astype(np.complex128), nan=0, posinf=0, neginf=0))
        return max(2e-5, 2 * self._epsilon) * (magnitude + 0.1)

    def _replay_with_noise(self) -> None:
        def add_with_noise(program: Program, node: Node) -> list[Value]:
            if node.op in _ROUND_WITHIN:
                return _add_in_steps(program, node, add_with_noise)
            with _rounded_terms(node, self._generator):
                results = self._add(program, node)
            if node.op in _BREAK_TIES_ANYHOW:
                _break_ties_anew(node, results[-1], self._generator)
            for value in [] if node.is_source else results:
                for run, tensor in enumerate(value.tensors):
                    operands = [operand.tensors[run] for operand in node.operands()]
                    value.tensors[run] = _with_noise(tensor, operands, self._generator, node.op)
            return results

        self._replays += 1
        with suppress(Unsuitable, _QuantizesANan):
            noisy = self._program.replay(add_with_noise)
            for run, results in enumerate(_arrays(noisy.outputs, noisy.runs)):
                spread = self._spread[run]
                for index, (result, expected) in enumerate(zip(results, self._expected[run], strict=True)):
                    if result.shape == expected.shape:
                        spread[index] = np.maximum(spread[index], _distance(result, expected))


def _add_with_other_kernels(program: Program, node: Node) -> list[Value]:
    if node.op == "onnx.QuantizeLinear" and any(x.isnan().any() for x in node.arguments[1].tensors):
        raise _QuantizesANan
    with torch.backends.mkldnn.flags(enabled=False), sdpa_kernel(SDPBackend.MATH), with_zero_weights():
        results = program.add(node)
    for run in range(program.runs):
        if node.op.startswith("aten.var_mean"):
            # PyTorch's running mean loses an infinity, unless that comes last.
            x, *rest = concrete(node.arguments, run)
            results[1].tensors[run] = weighted_sum(partial(_mean_of, node.op, rest), x).to(x.dtype)
        elif node.op in ("aten.batch_norm", "aten.instance_norm"):
            # For a contiguous tensor PyTorch folds the mean into the bias, and so subtracts infinite weights.
            x, *rest = concrete(node.arguments, run)
            results[0].tensors[run] = eager.execute(node.op, [torch.stack([x, x], -1)[..., 0], *rest])
        elif re.match(r"aten\.conv", node.op) and results[0].dtype == torch.float16:
            # PyTorch's transposed convolution adds up in half precision, and may overflow on the way.
            operands = [x.float() if torch.is_tensor(x) else x for x in concrete(node.arguments, run)]
            results[0].tensors[run] = eager.execute(node.op, operands).half()
        elif "max_pool" in node.op and len(results) == 2 and results[0].dtype.is_floating_point:
            # The first of several NaNs, where PyTorch takes the last.
            x, *rest = concrete(node.arguments, run)
            results[1].tensors[run] = eager.execute(
                node.op, [x.nan_to_num(torch.inf, neginf=-torch.inf), *rest]
            )[1]
    return results


def _add_in_steps(program: Program, node: Node, add: Callable[[Program, Node], list[Value]]) -> list[Value]:
    """Adds a QLinear op as the plain one between dequantizes and a quantize, where noise can tip a tie."""
    signature, *inputs = node.arguments
    is_convolution = node.op.endswith("Conv")

    def call(name: str, *operands: Value, **attributes: Any) -> Value:
        return add(program, Node(f"onnx.{name}", [Signature(attributes, 1), *operands], []))[0]

    operands = [
        call("DequantizeLinear", *inputs[:3]),
        call("DequantizeLinear", *inputs[3:6], axis=0 if is_convolution else -1),
    ]
    if inputs[8:]:
        operands.append(call("DequantizeLinear", inputs[8], call("Mul", inputs[1], inputs[4]), axis=0))
    real = call(node.op.removeprefix("onnx.QLinear"), *operands, **signature.attributes)
    return [call("QuantizeLinear", real, *inputs[6:8])]


def _mean_of(op: str, rest: list[Any], x: torch.Tensor) -> list[torch.Tensor]:
    return [eager.execute(op, [x.double(), *rest])[1]]


def _arrays(values: list[Value], runs: int) -> Runs:
    return [[to_numpy(value.tensors[run]) for value in values] for run in range(runs)]


def _distance(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Elementwise; zero between two NaNs, and infinite between a NaN and anything else."""
    with np.errstate(all="ignore"):
        actual, expected = actual.astype(np.complex128), expected.astype(np.complex128)
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        return np.where(same, 0, np.nan_to_num(np.abs(actual - expected), nan=np.inf, posinf=np.inf))


def _break_ties_anew(node: Node, indices: Value, generator: torch.Generator) -> None:
    """PyTorch promises no index among equal entries, so it is asked again with the entries shuffled."""
    for run in range(len(indices.tensors)):
        x, *rest = concrete(node.arguments, run)
        if x.dim():
            dim = rest[_BREAK_TIES_ANYHOW[node.op] - 1]
            order = torch.randperm(x.shape[dim], generator=generator)
            found = eager.execute(node.op, [x.index_select(dim, order), *rest])
            indices.tensors[run] = order[found if isinstance(found, torch.Tensor) else found[1]]


@contextmanager
def _rounded_terms(node: Node, generator: torch.Generator) -> Iterator[None]:
    """A sum is off as if each of its terms were off in the last bit, however little is left of them."""
    exact = {id(value): (value, value.tensors) for value in node.operands() if value.dtype == torch.float32}
    for value, tensors in exact.values() if _SUMS_THAT_CANCEL.search(node.op) else ():
        noises = (torch.randn(tensor.shape, generator=generator) for tensor in tensors)
        value.tensors = [
            x * (1 + torch.finfo(x.dtype).eps * one) for x, one in zip(tensors, noises, strict=True)
        ]
    try:
        yield
    finally:
        for value, tensors in exact.values():
            value.tensors = tensors


def _with_noise(
    result: torch.Tensor, operands: list[torch.Tensor], generator: torch.Generator, op: str
) -> torch.Tensor:
    if not result.is_floating_point() or not result.numel():
        return result
    read = torch.cat([torch.zeros(1), *(o.flatten().double() for o in operands if o.is_floating_point())])
    # A long row in half precision holds nearly every number, so there a sample only seems to be picked.
    if op != "aten.grid_sampler" and torch.isin(result.double().nan_to_num(), read.nan_to_num()).all():
        return result  # The op only moved or picked elements, which rounds nothing.
    # A sum that cancels is off by a share of its terms, not of its result.
    scale = result.double().abs().nan_to_num(0, 0, 0) + read.abs().nan_to_num(0, 0, 0).median()
    # The error of a long sum grows with the root of its length, and that of a position in a resize with
    # the position itself.
    longest = max((size for operand in operands for size in operand.shape), default=0)
    if longest > _LONG_ROW and result.element_size() > 2:
        scale = (scale + result.double().abs().nan_to_num(0, 0, 0).median()) * (
            2 * longest if op == "onnx.Resize" else longest**0.5 / 2
        )
    # A weight of an interpolation is off in the last bit of 1, however small it is.
    if op == "onnx.Resize" and result.element_size() > 2:
        scale = scale + read.abs().nan_to_num(0, 0, 0).max()
    # The mean is rounded as its terms are, and the generator's epsilon lets a norm magnify that tenfold.
    if op.endswith("Normalization"):
        scale = scale + 10 * read.abs().nan_to_num(0, 0, 0).max() * (result.element_size() > 2)
    # PyTorch also computes the positions in half precision.
    if op == "aten.grid_sampler" and result.element_size() == 2:
        scale = scale + longest * read.abs().nan_to_num(0, 0, 0).median()
    noise = torch.randn(result.shape, generator=generator, dtype=torch.float64)
    epsilon = max(torch.finfo(result.dtype).eps, torch.finfo(torch.float32).eps)
    return (result + epsilon * scale * noise).to(result.dtype)
