"""Runs other projects' transpose optimisers on the model suite."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Left:
    """The permutes of activations that an optimiser left, counted as the plugin counts its own."""

    bytes: int
    permutes: int


def moves_data(shape: Sequence[int], order: Sequence[int]) -> bool:
    moved = [dim % len(shape) for dim in order if shape[dim] != 1]
    return moved != sorted(moved)
