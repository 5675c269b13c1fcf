"""Compiles some layers as one module, and compares each with eager PyTorch on one thread and on two."""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves

import torch_mlir_layout
from e2e.compiled import channels_last_at_any_size
from e2e.values import relative_error
from tools.fuzz.sandbox import Crash, Sandbox
from torch_mlir_layout.cpu import Scheduled
from torch_mlir_layout.cpu.compiler import compile_module
from torch_mlir_layout.runner.compiling import for_iree
from torch_mlir_layout.runner.vmfb import functions_in
from torch_mlir_layout.targets import Target

from .bounds import add_bounds_checks

CPUS = ("host", "x86-64-v3", "x86-64-v2")
CALLS = 4
"""Each layer is called at its example's sizes, at its smallest, at drawn ones, and with NaN and infinity."""
_TOLERANCES = {torch.float64: 1e-12, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
_FAST_MATH_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Free:
    """A dynamic size, with its value in each call."""

    sizes: Sequence[int]


@dataclass(frozen=True)
class Argument:
    shape: Sequence[int | Free]
    dtype: torch.dtype = torch.float32
    is_finite: bool = False

    def draw(self, call: int, may_be_non_finite: bool = False) -> torch.Tensor:
        shape = [size.sizes[call] if isinstance(size, Free) else size for size in self.shape]
        if self.dtype == torch.bool:
            # Some rows are false throughout.
            return (torch.rand(shape) < 0.7) & (torch.rand(*shape[:-1], 1) < 0.8)
        if not self.dtype.is_floating_point:
            return draw_integers(shape, self.dtype)
        values = torch.randn(shape).to(self.dtype)
        if call == CALLS - 1 and may_be_non_finite and not self.is_finite and values.numel():
            for number in (torch.nan, torch.inf, -torch.inf):
                values.view(-1)[torch.randint(values.numel(), ())] = number
        return values


def draw_integers(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Half of them are at the ends of a byte's range."""
    low = 0 if dtype == torch.uint8 else -128
    return torch.randint(low - 128, low + 384, list(shape)).clamp(low, low + 255).to(dtype)


@dataclass
class Case:
    """`function` takes the `held` modules and tensors, and then the arguments."""

    name: str
    function: Callable[..., Any]
    arguments: Sequence[Argument]
    nests: Collection[str]
    """It has to get one of these. Then none of its layers may be left without a nest."""
    held: Sequence[nn.Module | torch.Tensor] = field(default_factory=list)


class _Layer(nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.case = case
        for i, one in enumerate(case.held):
            (self.add_module if isinstance(one, nn.Module) else self.register_buffer)(f"held{i}", one)

    def forward(self, *arguments):
        held = [getattr(self, f"held{i}") for i in range(len(self.case.held))]
        return tree_leaves(self.case.function(*held, *arguments))


class _Layers(nn.ModuleList):
    def forward(self, *arguments):
        remaining = iter(arguments)
        return [layer(*(next(remaining) for _ in layer.case.arguments)) for layer in self]


@channels_last_at_any_size()
def to_linalg(cases: Sequence[Case]) -> Any:
    arguments = [argument for case in cases for argument in case.arguments]
    dims = [
        {dim: torch.export.Dim.DYNAMIC for dim, size in enumerate(argument.shape) if isinstance(size, Free)}
        for argument in arguments
    ]
    return torch_mlir_layout.compile(
        _Layers(map(_Layer, cases)).eval(),
        [argument.draw(0) for argument in arguments],
        "linalg-on-tensors",
        dynamic_shapes=(tuple(dims),) if any(dims) else None,
    )


def target_for(cpu: str, fast_math: bool = False) -> Target:
    # That limit is the default of IREE.
    flags = [f"--iree-llvmcpu-target-cpu={cpu}", "--iree-llvmcpu-stack-allocation-limit=32768"]
    return Target(fast_math=fast_math, iree_flags=flags)


def run(scheduled: Scheduled, target: Target, calls: list[list[np.ndarray]], margin: int | None = 0) -> list:
    """The results of the calls on one thread, and then on two. With a `margin`, the kernels check bounds."""
    if margin is not None:
        with scheduled.module.context:
            add_bounds_checks(scheduled.module, margin)
    binary = compile_module(scheduled.module, [*target.iree_flags, "--mlir-disable-threading"])
    with closing(Sandbox(deadline=30)) as sandbox:
        return sandbox.call(_call, binary, calls)


def _call(binary: bytes, calls: list[list[np.ndarray]]) -> list[list[np.ndarray]]:
    functions = [function for threads in (1, 2) for function in functions_in(binary, threads).values()]
    return [[np.array(result) for result in function(*call)] for function in functions for call in calls]


def _as_array(tensor: torch.Tensor) -> np.ndarray:
    is_brain = tensor.dtype == torch.bfloat16
    return tensor.float().numpy().astype("bfloat16") if is_brain else tensor.numpy()


def find_faults(
    cases: Sequence[Case], cpu: str, fast_math: bool = False, checks_bounds: bool = True
) -> list[str]:
    """Each layer that lacks its nest or gives a wrong value, in words."""
    target = target_for(cpu, fast_math)
    scheduled, faults = for_iree(to_linalg(cases), target), []
    for i, case in enumerate(cases):
        layers = [layer for layer in scheduled.layers if layer.place.layer.split(".")[0] == str(i)]
        nests = [layer.nest or f"none, since {layer.reason}" for layer in layers]
        if case.nests and not (all(layer.nest for layer in layers) and {*nests} & {*case.nests}):
            faults.append(f"{case.name} has the nests {nests}")
    calls = [
        [argument.draw(call, not fast_math) for case in cases for argument in case.arguments]
        for call in range(CALLS)
    ]
    # These are the kernels of PyTorch that treat NaN and infinity as the formulas do.
    with torch.no_grad(), torch.backends.mkldnn.flags(enabled=False), sdpa_kernel(SDPBackend.MATH):
        expected = [_Layers(map(_Layer, cases)).eval()(*call) for call in calls]
    try:
        actual = run(
            scheduled, target, [[*map(_as_array, call)] for call in calls], 0 if checks_bounds else None
        )
    except Crash as crash:
        return [*faults, f"{crash}, as it does out of bounds, in one of {[case.name for case in cases]}"]
    for call, results in enumerate(map(iter, actual)):
        for case, tensors in zip(cases, expected[call % CALLS], strict=True):
            for tensor in tensors:
                error = relative_error([next(results)], [tensor.double().numpy()])
                if error > max(_TOLERANCES.get(tensor.dtype, 0), _FAST_MATH_TOLERANCE * fast_math):
                    faults.append(f"{case.name} is off by {error:.1e} in call {call % CALLS}")
    return list(dict.fromkeys(faults))
