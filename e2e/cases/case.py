"""A small program, with the best form of it that is known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch_mlir import ir

from torch_mlir_layout.importer import import_model

X = {"x": (2, 3, 4, 5)}
XY = {"x": (2, 3, 4, 5), "y": (2, 3, 4, 5)}
CUBE = {"x": (2, 4, 4, 4)}  # equal extents: a wrong axis still passes the verifier

IMPORT_MODES: dict[str, dict[str, Any]] = {"default": {}, "undecomposed": {"decomposition_table": {}}}
"""The import keywords under which the same program reaches the passes as different ops."""


def last(t: torch.Tensor) -> torch.Tensor:
    return t.permute(0, 2, 3, 1)


def first(t: torch.Tensor) -> torch.Tensor:
    return t.permute(0, 3, 1, 2)


@dataclass(eq=False)
class Case:
    """`program` is what a user writes; `best` computes the same with the least transposing known.

    The plugin's result may move no more elements than `best`, or without one, than `program`.
    Parameters named in `inputs` are run-time tensors; those in `constants` are buffers.
    """

    name: str
    inputs: dict[str, tuple[int, ...]]
    program: Callable[..., Any]
    best: Callable[..., Any] | None = None
    constants: dict[str, tuple[int, ...] | torch.Tensor] = field(default_factory=dict)
    dynamic: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The dynamic dims of each input."""
    tosa_transposes: int | None = None
    """The most transposes of activations that the TOSA output may keep."""

    def __repr__(self) -> str:
        return f"Case({self.name})"

    def arguments(self, growth: int = 0) -> tuple[torch.Tensor, ...]:
        """Return seeded inputs whose dynamic dims are `growth` larger than in `inputs`."""
        generator = torch.Generator().manual_seed(0)
        shapes = (
            [size + growth * (dim in self.dynamic.get(name, ())) for dim, size in enumerate(shape)]
            for name, shape in self.inputs.items()
        )
        return tuple(torch.randn(shape, generator=generator) for shape in shapes)

    def network(self, function: Callable[..., Any] | None = None) -> torch.nn.Module:
        generator = torch.Generator().manual_seed(1)
        constants = {
            name: torch.randn(value, generator=generator) if isinstance(value, tuple) else value.clone()
            for name, value in self.constants.items()
        }
        return _Program(function or self.program, list(self.inputs), constants).eval()

    def eager(self, growth: int = 0, function: Callable[..., Any] | None = None) -> list[np.ndarray]:
        results = self.network(function)(*self.arguments(growth))
        return [result.numpy() for result in (results if isinstance(results, tuple) else (results,))]

    def dynamic_shapes(self) -> Any:
        if not self.dynamic:
            return None
        dims = (dict.fromkeys(self.dynamic.get(name, ()), torch.export.Dim.DYNAMIC) for name in self.inputs)
        return (tuple(dims),)

    def raw(self, mode: str, function: Callable[..., Any] | None = None, **options: Any) -> ir.Module:
        options |= {"dynamic_shapes": self.dynamic_shapes(), **IMPORT_MODES[mode]}
        return import_model(self.network(function), self.arguments(), **options)


class _Program(torch.nn.Module):
    def __init__(
        self, function: Callable[..., Any], inputs: list[str], constants: dict[str, torch.Tensor]
    ) -> None:
        super().__init__()
        self.function, self.inputs, self.constants = function, inputs, list(constants)
        for name, value in constants.items():
            self.register_buffer(name, value)

    def forward(self, *arguments: torch.Tensor) -> Any:
        constants = {name: getattr(self, name) for name in self.constants}
        return self.function(**dict(zip(self.inputs, arguments, strict=True)), **constants)
