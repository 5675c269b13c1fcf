"""Real networks with seeded random weights."""

from .model import Model
from .suite import MODELS

__all__ = ["MODELS", "Model"]
