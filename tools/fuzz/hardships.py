"""Inputs on which a rewrite that is right in exact arithmetic can go wrong."""

from dataclasses import dataclass
from random import Random

import torch


@dataclass(frozen=True)
class Hardships:
    non_finite: bool = False
    offset: bool = False
    """Whether inputs lie far from zero, for their spread."""
    long_row: bool = False
    half: bool = False

    @classmethod
    def draw(cls, random: Random) -> "Hardships":
        return cls(*(random.random() < share for share in (0.3, 0.3, 0.2, 0.3)))

    def offset_for(self, dtype: torch.dtype) -> float:
        return 0 if not self.offset else 1000 if dtype.itemsize > 2 else 30


NONE = Hardships()
