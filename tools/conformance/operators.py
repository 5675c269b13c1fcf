"""Compiles PyTorch's own samples of its operators (OpInfo), and runs them beside eager PyTorch.

An operator gets the worst verdict of its samples. Operators that draw random numbers or leave memory unset
are left out, as are samples that `torch.export` cannot trace or that have an empty tensor.
"""

import math
import re
import sys
import typing
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch._export import utils as export_utils
from torch._prims_common import is_integer_dtype
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import torch_mlir_layout
from torch_mlir_layout import runner
from torch_mlir_layout.failures import CompileError, ExecutionError

from . import campaign
from .results import Kind, Verdict, refusal

_LEFT_OUT = re.compile(
    # These are random, or leave memory unset.
    r"rand|bernoulli|dropout|rrelu|multinomial|normal($|\.)|uniform|cauchy|exponential$|geometric"
    r"|fractional|lowrank|empty|resize"
    # These are private, or are not functions of dense tensors on a CPU.
    r"|jiterator|sparse|^(to$|item|torch\.|_|signal\.)"
)
_OPERATORS = {op.full_name: op for op in op_db if not _LEFT_OUT.search(op.full_name)}
# PyTorch does not say which of equal entries these give the index of.
_BREAK_TIES = ("topk", "kthvalue", "mode")
# The argument that has to stay sorted.
_IN_ORDER = {"bucketize": 1, "searchsorted": 0}
_DTYPES = ("float32", "float16", "int64", "uint8", "bool")
_INDEX_TYPES = (torch.int32, torch.int64)
_LINALG = "linalg-on-tensors"
_NOT_IN_NUMPY = (torch.bfloat16, torch.complex32)
# The samples of an operator take these in turn, since a NaN would hide what a sum makes of an infinity.
_NON_FINITES = ((math.nan, math.inf, -math.inf), (math.inf,), (math.nan,), (-math.inf,))
# What one of a sample's tensors has to be.
_SHAPES: dict[str, Callable[[torch.Tensor], bool] | None] = {
    "any": None,
    "empty": lambda x: not x.numel(),
    "scalar": lambda x: not x.dim(),
}

Tensors = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class Settings:
    output_type: str
    engine: runner.Engine
    dtype: torch.dtype
    dynamic: bool
    non_finite: bool
    stray_indices: bool
    shapes: str
    samples: int
    offset: int
    iree_cache: Path


class _Call(torch.nn.Module):
    """Calls an operator as a sample does. The sample's tensors are the module's arguments."""

    def __init__(self, op: OpInfo, sample: SampleInput) -> None:
        super().__init__()
        leaves, structure = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))

        def call(*tensors: torch.Tensor) -> object:
            # The operator gets copies, because some write to their operands.
            copies = (tensor.clone() for tensor in tensors)
            operands = [next(copies) if torch.is_tensor(leaf) else leaf for leaf in leaves]
            first, others, keywords = pytree.tree_unflatten(operands, structure)
            return op(first, *others, **keywords)

        self._call = call

    def forward(self, *tensors: torch.Tensor) -> Tensors:
        return tuple(pytree.tree_leaves(self._call(*tensors)))


def _judge(settings: Settings, name: str) -> Verdict:
    op = _OPERATORS[name]
    torch.manual_seed(0)
    # The last samples are the least plain ones.
    samples = list(op.sample_inputs("cpu", settings.dtype))[::-1]
    if is_wanted := _SHAPES[settings.shapes]:
        samples = [one for one in samples if any(map(is_wanted, filter(torch.is_tensor, _leaves(one))))]
    first, step = settings.offset % max(len(samples), 1), max(len(samples) // settings.samples, 1)
    verdicts = [
        _judge_sample(op, sample, index, settings)
        for index, sample in enumerate(samples[first::step][: settings.samples])
    ]
    return max(verdicts, key=lambda verdict: verdict.kind.severity, default=Verdict(Kind.LEFT_OUT))


def _leaves(sample: SampleInput) -> list[Any]:
    return pytree.tree_leaves((sample.input, sample.args, sample.kwargs))


def _judge_sample(op: OpInfo, sample: SampleInput, index: int, settings: Settings) -> Verdict:
    model, leaves = _Call(op, sample), _leaves(sample)
    try:
        examples = tuple(
            leaf.detach().clone(memory_format=torch.contiguous_format)
            for leaf in filter(torch.is_tensor, leaves)
        )
        arguments = tuple(map(_grown, examples)) if settings.dynamic else examples
        if op.name in _IN_ORDER:
            arguments = _in_order(arguments, _IN_ORDER[op.name], sample.kwargs.get("sorter") is not None)
        expected = model(*arguments)
        if not arguments or any(t.dtype in _NOT_IN_NUMPY for t in (*arguments, *expected)):
            return Verdict(Kind.LEFT_OUT)
        if settings.shapes != "empty" and not all(t.numel() for t in (*arguments, *expected)):
            return Verdict(Kind.LEFT_OUT)
        has_indices = op.name not in _IN_ORDER and any(x.dtype in _INDEX_TYPES for x in arguments)
        if settings.stray_indices and not has_indices:
            return Verdict(Kind.LEFT_OUT)
        program = _export(model, examples, settings.dynamic)
    except Exception:
        return Verdict(Kind.LEFT_OUT)

    try:
        module = torch_mlir_layout.compile(program, output_type=settings.output_type)
        function = runner.load(module, engine=settings.engine, cache_dir=settings.iree_cache)
        if settings.stray_indices:
            return _judge_strays(model, function, arguments)
        # Eager PyTorch gets these only once the operator has compiled, since it crashes on some.
        if settings.non_finite:
            spoilt, ordered = _with_non_finites(arguments, index), _IN_ORDER.get(op.name)
            arguments = tuple(arguments[at] if at == ordered else x for at, x in enumerate(spoilt))
            if (answer := _answer(model, arguments)) is None:
                return Verdict(Kind.LEFT_OUT)
            expected = answer
        results = function(*(argument.numpy() for argument in arguments))
    except (CompileError, ExecutionError, ValueError) as error:
        return refusal(str(error))
    except Exception as error:
        return Verdict(Kind.CRASH, f"{type(error).__name__}: {error}")

    has_ties = op.name in _BREAK_TIES and arguments[0].unique().numel() < arguments[0].numel()
    kept = slice(1 if has_ties else None)
    if (mismatch := _mismatch(results[kept], expected[kept])) is None:
        return Verdict(Kind.MATCH)
    for answer in _other_answers(model, arguments, expected, results):
        if answer is not None and _mismatch(results[kept], answer[kept]) is None:
            return Verdict(Kind.MATCH)
    if settings.output_type != _LINALG and _mismatch(results, _with_nans_of(results, expected)) is None:
        try:
            runner.load(torch_mlir_layout.compile(program, output_type=_LINALG))(*arguments)
        except ExecutionError as error:
            return Verdict(Kind.UNGUARDED, str(error))
    shapes = [tuple(argument.shape) for argument in arguments]
    others = [leaf for leaf in leaves if not torch.is_tensor(leaf)]
    return Verdict(Kind.WRONG, f"on {shapes} with {others} {list(sample.kwargs)}: {mismatch}")


def _judge_strays(model: torch.nn.Module, function: Callable[..., Any], arguments: Tensors) -> Verdict:
    """A call that returns must give what eager PyTorch gives. One that fails alone is a refusal."""
    verdict = Verdict(Kind.MATCH)
    for strays in _with_strays(arguments):
        expected = _answer(model, strays)
        try:
            results = function(*(argument.numpy() for argument in strays))
        except ExecutionError as error:
            verdict = verdict if expected is None else refusal(str(error))
            continue
        if mismatch := "PyTorch refuses it" if expected is None else _mismatch(results, expected):
            indices = [x.flatten()[-1].item() for x in strays if x.dtype in _INDEX_TYPES]
            shapes = [tuple(x.shape) for x in strays]
            return Verdict(Kind.WRONG, f"on {shapes} with last integers of {indices}: {mismatch}")
    return verdict


def _with_strays(arguments: Tensors) -> Iterator[Tensors]:
    """End each integer argument in turn on the numbers around each size, and on one that 32 bits make 0."""
    sizes = {1, *(size for x in arguments for size in (*x.shape, x.numel()))}
    numbers = sorted({number for size in sizes for number in (size, -size, -size - 1)})
    for at, tensor in enumerate(arguments):
        if tensor.dtype in _INDEX_TYPES:
            for number in numbers + [2**32] * (tensor.dtype == torch.int64):
                stray = tensor.clone()
                stray.view(-1)[-1] = number
                yield (*arguments[:at], stray, *arguments[at + 1 :])


def _answer(model: torch.nn.Module, arguments: Sequence[torch.Tensor]) -> Tensors | None:
    try:
        return model(*arguments)
    except (AssertionError, IndexError, RuntimeError, ValueError):
        return None


def _export(model: torch.nn.Module, examples: Tensors, dynamic: bool) -> torch.export.ExportedProgram:
    """Raises if the program is not a function of its arguments alone."""
    free = tuple(dict.fromkeys(range(example.dim()), torch.export.Dim.AUTO) for example in examples)
    program = torch.export.export(model, examples, dynamic_shapes=(free,) if dynamic else None)
    exported = program.module()
    torch.testing.assert_close(exported(*examples), exported(*examples), equal_nan=True)
    return program


def _grown(tensor: torch.Tensor) -> torch.Tensor:
    """Add 2 to each size above 1, and repeat the elements to fill the room."""
    shape = torch.Size(size + 2 if size > 1 else size for size in tensor.shape)
    return tensor.flatten()[torch.arange(shape.numel()) % tensor.numel()].view(shape)


def _in_order(arguments: Tensors, index: int, has_sorter: bool) -> Tensors:
    """Growing puts the sequence of a search out of order. Its sorter is the last argument."""
    values, order = arguments[index].sort()
    return (*arguments[:-1], order) if has_sorter else (*arguments[:index], values, *arguments[index + 1 :])


def _with_non_finites(arguments: Tensors, index: int) -> Tensors:
    """Plant them in copies of the float arguments, in at most half of the elements, rounded up."""
    random, copies = Random(index), tuple(argument.clone() for argument in arguments)
    for tensor in filter(torch.is_floating_point, copies):
        values = _NON_FINITES[index % len(_NON_FINITES)][: (tensor.numel() + 1) // 2]
        places = random.sample(range(tensor.numel()), len(values))
        tensor.view(-1)[places] = torch.tensor(values, dtype=tensor.dtype)
    return copies


def _mismatch(results: Sequence[np.ndarray], expected: Tensors) -> Exception | None:
    try:
        for result, reference in zip(results, expected, strict=True):
            rtol, atol = (2e-2, 2e-2) if reference.dtype == torch.float16 else (2e-3, 2e-4)
            ours, theirs = torch.from_numpy(np.array(result)), reference.resolve_conj().resolve_neg()
            torch.testing.assert_close(ours, theirs, rtol=rtol, atol=atol, equal_nan=True)
    except (AssertionError, TypeError, ValueError) as error:
        return error
    return None


def _with_nans_of(results: Sequence[np.ndarray], expected: Tensors) -> Tensors:
    """`expected`, with each result's entries wherever that has a NaN, or neither is finite."""

    def merged(result: np.ndarray, theirs: torch.Tensor) -> torch.Tensor:
        if (ours := torch.tensor(result)).shape != theirs.shape:
            return theirs
        return ours.where(ours.isnan() | ~(ours.isfinite() | theirs.isfinite()), theirs)

    return tuple(map(merged, results, expected))


def _other_answers(
    model: torch.nn.Module, arguments: Tensors, expected: Tensors, results: Sequence[np.ndarray]
) -> Iterator[Tensors | None]:
    """What else eager PyTorch gives, where its own kernels differ or it leaves a value undefined."""

    def in_wider_floats(wider: dict[torch.dtype, torch.dtype]) -> Tensors | None:
        answer = _answer(model, [x.to(wider.get(x.dtype, x.dtype)) for x in arguments])
        return answer and tuple(x.to(like.dtype) for x, like in zip(answer, expected, strict=True))

    # Some kernels round or overflow in half precision at each step, and a module need not.
    yield in_wider_floats({torch.float16: torch.float32})
    if all(x.isfinite().all() for x in arguments):
        return
    yield in_wider_floats(dict.fromkeys((torch.float16, torch.float32), torch.float64))
    with torch.backends.mkldnn.flags(enabled=False):
        without_onednn = _answer(model, arguments)
    yield without_onednn
    with _StridedOperands():
        strided = _answer(model, arguments)
    yield strided
    answers = []
    for number in (0, 1):
        with _UndefinedCasts(number):
            answers.append(_answer(model, arguments) or ())
    if [x.shape for x in answers[0]] == [x.shape for x in results]:
        yield tuple(
            a.where((a == b) | (a != a), torch.from_numpy(np.array(ours)).to(a.dtype))
            for a, b, ours in zip(*answers, results, strict=True)
        )


class _StridedOperands(TorchDispatchMode):
    """Many ops have another kernel for tensors that are not contiguous."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not (op.is_view or op._schema.is_mutable):
            args = pytree.tree_map_only(torch.Tensor, lambda x: torch.stack([x, x], -1)[..., 0], args)
        return op(*args, **kwargs or {})


class _UndefinedCasts(TorchDispatchMode):
    """PyTorch does not define the cast of an infinity or a NaN to an integer. Here it gives `number`."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self._number = number

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        if op is torch.ops.aten._to_copy.default and is_integer_dtype(result.dtype):
            return result.masked_fill(~args[0].isfinite(), self._number)
        return result


@contextmanager
def _cheaper_decompositions() -> Iterator[None]:
    """Save a quarter of a sweep's time, which PyTorch spends on the same set-up for every program.

    It lists all composite ops once for each namespace, and evaluates an annotation for each kernel that it
    registers. Unlike `collections.abc`, `typing` caches those.
    """
    list_once = cache(export_utils._materialize_cpp_cia_ops)
    with (
        patch.object(export_utils, "_materialize_cpp_cia_ops", list_once),
        patch.object(torch._ops, "Callable", typing.Callable),
    ):
        yield


def main(argv: Sequence[str] | None = None) -> int:
    parser = campaign.new_parser(__doc__)
    add = parser.add_argument
    add("--dtype", choices=_DTYPES, default="float32")
    add("--dynamic", action="store_true", help="export with every size free, and call with larger sizes")
    add("--non-finite", action="store_true", help="plant NaN and infinity in the float arguments")
    add("--stray-indices", action="store_true", help="plant indices that are out of range")
    add("--shapes", choices=_SHAPES, default="any", help="take only samples that have such a tensor")
    add("--samples", type=int, default=4, help="how many samples of each operator to take, evenly spaced")
    add("--offset", type=int, default=0, help="how many samples to skip before the first")
    options = parser.parse_intermixed_args(argv)
    if options.samples < 1:
        parser.error("--samples must be at least 1")
    output_type, engine = campaign.route(options)
    dtype = getattr(torch, options.dtype)
    settings = Settings(
        output_type,
        engine,
        dtype,
        options.dynamic,
        options.non_finite,
        options.stray_indices,
        options.shapes,
        options.samples,
        options.offset,
        options.folder / "cache",
    )
    words = ["operators", output_type, engine, options.dtype, "dynamic" if options.dynamic else "static"]
    words += ["non-finite"] * options.non_finite + ["stray-indices"] * options.stray_indices
    words += [options.shapes, f"{options.samples}-from-{options.offset}"]
    names = [name for name, op in _OPERATORS.items() if op.supports_dtype(dtype, "cpu")]
    plain = replace(settings, engine="jit", dtype=torch.float32, stray_indices=False, shapes="any", samples=1)
    warm_up = partial(_judge, plain, "abs")
    sweep = campaign.Sweep("-".join(words), names, partial(_judge, settings), warm_up)
    with warnings.catch_warnings(action="ignore"), _cheaper_decompositions():
        return campaign.run(sweep, options)


if __name__ == "__main__":
    sys.exit(main())
