"""Checks the options of the passes, and hands them to the extension."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from ._extension import native
from .pass_names import DECOMPOSE_SHUFFLE
from .targets import LOWERINGS, Absorb, Preset, Target, as_target, read_order

Layouts = Mapping[int, Sequence[int] | Literal["auto"]]
"""By the index of an argument or a result, the order of its dims."""

PYTORCH = "pytorch"
"""In place of an output type, for a model that goes back to PyTorch."""


def native_options(
    target: Target | Preset = "linalg",
    absorb: Absorb = "auto",
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    input_layouts: Layouts | None = None,
    output_layouts: Layouts | None = None,
    int32_inputs: bool = False,
    legal_ops: Sequence[str] = (),
    print_plan: bool = False,
    fast_math: bool = False,
    lowered_to: str | None = None,
) -> native.Options:
    """`lowered_to` is the output type, if this package will run its lowering.

    Raises ValueError for a value that an option cannot take.
    """
    target = as_target(target)
    if target.fold_permutes is False and (
        channels_last_io or input_layouts or output_layouts or int32_inputs
    ):
        raise ValueError("a target with fold_permutes = false cannot change arguments or results")
    level = (absorb == "auto" and target.absorb) or absorb
    legal_ops, to_pytorch = [*legal_ops, *(target.legal_ops or ())], lowered_to == PYTORCH
    options = native.Options(
        target.base, level, pointwise_ops, channels_last_io, print_plan, legal_ops, to_pytorch
    )
    options.moves_permutes = to_pytorch and bool(target.delegate_moves_permutes)
    target.apply_to(options)
    options.fast_math = bool(fast_math or target.fast_math)
    options.takes_direct_ops = lowered_to == LOWERINGS["linalg"] == LOWERINGS[target.base]
    options.int32_inputs = int32_inputs
    options.input_layouts = _orders("input_layouts", input_layouts)
    options.output_layouts = _orders("output_layouts", output_layouts)
    return options


def decomposition(legal_ops: Sequence[str] = (), prelus: bool = False) -> native.Pass:
    options = native.Options("linalg", "auto", (), False, legal_ops=legal_ops)
    options.rewrites_off = [] if prelus else ["decompose-prelu"]
    return native.passes_named(DECOMPOSE_SHUFFLE, options)[0]


def parse_layout(text: str) -> tuple[int, Sequence[int] | Literal["auto"]]:
    """Read one entry of `Layouts` as the command lines spell it."""
    if not (match := re.fullmatch(r"([0-9]{1,9})=(auto|[0-9]{1,9}(?:,[0-9]{1,9})*)", text)):
        raise ValueError(f"expected an index and an order, as in 0=0,2,3,1 or 0=auto, not {text!r}")
    dims = match[2].split(",")
    return int(match[1]), "auto" if dims == ["auto"] else read_order(text, [int(dim) for dim in dims])


def _orders(what: str, layouts: Layouts | None) -> dict[int, Sequence[int] | None]:
    if layouts is None:
        return {}
    if not isinstance(layouts, Mapping) or not all(
        type(index) is int and 0 <= index < 1 << 30 for index in layouts
    ):
        raise ValueError(f"{what} must map indices, from 0, to an order or 'auto', not {layouts!r}")
    return {
        index: None if order == "auto" else read_order(f"{what}[{index}]", order)
        for index, order in layouts.items()
    }
