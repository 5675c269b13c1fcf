"""How to call each op on a given tensor. The fuzzer and the test of the op table share this.

Most calls follow from the op's schema. The rest are described by family, one file each.
"""

from . import axes, barriers, channels, conversions, matmuls, queries, reshapes  # noqa: F401
from .registry import Crossing, Recipe, recipe_for

__all__ = ["Crossing", "Recipe", "recipe_for"]
