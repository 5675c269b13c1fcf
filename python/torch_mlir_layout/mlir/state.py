"""The state of a function: its last arguments, whose next values are its last results.

An attribute of the function lists the name and the first value of each, and any order that it was given.
Every lowering keeps it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..hosts import host_of
from .constants import read_elements
from .modules import text_of

if TYPE_CHECKING:
    from torch_mlir import ir

STATE = "torch_layout.state"


def declare_state(function: ir.OpView, first_values: Mapping[str, ir.Attribute]) -> None:
    bindings = host_of(function).ir
    with function.context:
        entries = [{"name": bindings.StringAttr.get(name), "value": x} for name, x in first_values.items()]
        function.attributes[STATE] = bindings.ArrayAttr.get(list(map(bindings.DictAttr.get, entries)))


def state_names(function: ir.OpView) -> list[str]:
    return list(_entries(function))


def first_state(function: ir.OpView) -> dict[str, np.ndarray]:
    """As it is stored."""
    state = {}
    for name, (elements, _) in _entries(function).items():
        if (values := read_elements(elements)) is None:
            raise ValueError(f"the first value of the state {name} is missing")
        state[name] = values.copy()
    return state


def state_layouts(function: ir.OpView) -> dict[str, list[int]]:
    """For each state, the model's dims as they are stored."""
    return {name: order for name, (_, order) in _entries(function).items()}


def _entries(function: ir.OpView) -> dict[str, tuple[ir.Attribute, list[int]]]:
    if STATE not in function.attributes:
        return {}
    try:
        return {
            text_of(entry["name"]): (entry["value"], _order(entry)) for entry in function.attributes[STATE]
        }
    except (AttributeError, KeyError, TypeError):
        raise ValueError(f"{STATE} must list a name and a value for each state") from None


def _order(entry: ir.DictAttr) -> list[int]:
    dims = list(range(entry["value"].type.rank))
    order = [dim.value for dim in entry["order"]] if "order" in entry else dims
    if sorted(order) != dims:
        raise ValueError(f"the order of the state {text_of(entry['name'])} is no permutation of its dims")
    return order
