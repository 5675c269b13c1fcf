"""Checks the options of the passes, and hands them to the extension."""

from collections.abc import Sequence
from typing import Literal

from ._extension import native
from .targets import Preset, Target, as_target

Absorb = Literal["none", "auto", "all"]


def native_options(
    target: Target | Preset = "linalg",
    absorb: Absorb = "auto",
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    int32_inputs: bool = False,
    legal_ops: Sequence[str] = (),
    print_plan: bool = False,
) -> native.Options:
    """Raises ValueError for a value that an option cannot take."""
    target = as_target(target)
    options = native.Options(target.base, absorb, pointwise_ops, channels_last_io, print_plan, legal_ops)
    target.apply_to(options)
    options.int32_inputs = int32_inputs
    return options
