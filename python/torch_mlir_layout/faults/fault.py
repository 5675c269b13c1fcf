"""A row of the table of known faults."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum
from typing import Any

from .ops import Op

LINALG, TOSA, STABLEHLO = "linalg-on-tensors", "tosa", "stablehlo"
EVERY_OUTPUT = (LINALG, TOSA, STABLEHLO)
ToBackend = Callable[[Any, str | None], None]
"""Lowers a module to backend torch IR, for an output type."""


class Step(Enum):
    """The stock step that is at fault, or before which the op has to be caught."""

    TO_BACKEND = "conversion or decomposition"
    LOWERING = "lowering"


class CannotRepair(Exception):
    """The message says why."""


@dataclass(frozen=True, eq=False)
class Fault:
    name: str
    ops: str
    """Their names, with spaces between. "aten.*" stands for all of a kind."""
    cause: str
    """What torch-mlir does wrong, as a refusal and the docs say it."""
    applies: Callable[[Op], object] = lambda op: True
    repair: str | Callable[[Op], list[Any]] | None = None
    """The name of a function in `repairs`, or a function of `rewiring`. Without one, the op is refused."""
    output_types: Collection[str] = EVERY_OUTPUT
    step: Step = Step.LOWERING
    is_mild: bool = False
    """Whether only NaNs or rounding are at stake, so that an op which cannot be repaired stays."""
