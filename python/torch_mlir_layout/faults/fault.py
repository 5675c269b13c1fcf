"""A row of the table of known faults, and the decorators that add one.

A row is a function: its name is the row's, and the first paragraph of its docstring says what goes wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    import torch

LINALG, TOSA, STABLEHLO = "linalg-on-tensors", "tosa", "stablehlo"
EVERY_OUTPUT = (LINALG, TOSA, STABLEHLO)
ToBackend = Callable[[Any, str | None], None]
"""Lowers a module to backend torch IR, for an output type."""
Function = TypeVar("Function", bound=Callable[..., Any])


class Step(Enum):
    """The stock step that is at fault, or before which the op has to be caught."""

    TO_BACKEND = "conversion or decomposition"
    LOWERING = "lowering"


class Stage(Enum):
    """Where a row acts, if `repair` does not apply it."""

    ONNX_GRAPH = "reading ONNX"
    DECOMPOSITIONS = "PyTorch's decompositions"
    FX_GRAPH = "importing the FX graph"
    BACKEND_PIPELINE = "the backend pipeline"
    WITHIN_LOWERING = "within the lowering"
    LOWERED = "after the lowering"


class CannotRepair(Exception):
    """The message says why."""


class TensorType(NamedTuple):
    shape: tuple[int | None, ...]
    dtype: torch.dtype


@dataclass(frozen=True, eq=False)
class Fault:
    function: Callable[..., Any]
    """At a `Step` it tells whether an `Op` has the fault. At a `Stage` it is the repair."""
    step: Step | Stage
    ops: str
    """Their names, with spaces between. "aten.*" stands for all of a kind."""
    repair: str | Callable[[Any], list[Any]] | None = None
    """The name of a function to trace, as "file.function" beside the row's table; or a function that edits
    the `Op` and returns the ops to look at again. Without one, the op is refused."""
    output_types: Collection[str] = EVERY_OUTPUT

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def cause(self) -> str:
        return " ".join((self.function.__doc__ or self.name).split("\n\n")[0].split()).removesuffix(".")


FAULTS: list[Fault] = []
"""The rows of the files that have been imported."""


def fault(*fields: Any, **named_fields: Any) -> Callable[[Function], Function]:
    """Makes the function a row. The arguments are the other fields of `Fault`."""

    def add(function: Function) -> Function:
        FAULTS.append(Fault(function, *fields, **named_fields))
        return function

    return add


conversion_fault = partial(fault, Step.TO_BACKEND)
lowering_fault = partial(fault, Step.LOWERING)


def rows_of(step: Step | Stage, output_type: str | None = None) -> list[Fault]:
    return [
        row
        for row in FAULTS
        if row.step == step and (output_type in row.output_types or row.output_types == EVERY_OUTPUT)
    ]
