"""Checks a compiled module against eager PyTorch."""

from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_map_only
from torch_mlir import ir

from ..failures import VerificationError
from ..importer import TRACING, Model
from ..importer.tensors import to_arrays
from ..runner import Engine
from ..system.progress import steps
from .boundary import Boundary
from .comparison import Difference
from .trials import Trial, load_checked, run_trial


def verify_against_eager(
    module: ir.Module,
    model: Model,
    inputs: tuple[tuple[Any, ...], dict[str, Any]],
    *,
    function: str,
    engine: Engine,
    boundary: Boundary,
    tolerance: float | None,
) -> Difference:
    """Compare on `inputs`, the model's (args, kwargs), and on seeded values of the same shapes.

    The examples alone would not do: with zeros or ones, every layout gives the same answer.
    """
    with TRACING:
        eager = model.module() if isinstance(model, ExportedProgram) else model
    generator = torch.Generator().manual_seed(0)
    seeded = tree_map_only(torch.Tensor, lambda tensor: _random_like(tensor, generator), inputs)
    largest = Difference()
    with steps(3) as step:
        step("compiling for the host")
        compiled = load_checked(module, engine)[function]
        for name, values in (("the example inputs", inputs), ("seeded inputs", seeded)):
            step(f"running on {name}")
            trial = Trial(to_arrays(values), run_eagerly(eager, values))
            try:
                largest |= run_trial(compiled, trial, boundary=boundary, tolerance=tolerance)
            except VerificationError as error:
                training = any(
                    layer.training and "Dropout" in type(layer).__name__ for layer in eager.modules()
                )
                hint = "; the model is in training mode, where dropout is random" if training else ""
                raise VerificationError(f"against eager PyTorch on {name}, {error}{hint}") from None
    return largest


def run_eagerly(model: torch.nn.Module, inputs: Any) -> list[np.ndarray]:
    # The model may write to its arguments and buffers, so it gets copies.
    args, kwargs = tree_map_only(torch.Tensor, torch.clone, inputs)
    with TRACING, torch.no_grad():
        buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
        return to_arrays(torch.func.functional_call(model, buffers, args, kwargs))


def _random_like(example: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Integers stay, being mostly indices. Floats stay positive if they were, for logs and roots."""
    if not example.is_floating_point():
        return example
    values = torch.randn(example.shape, generator=generator)
    return (values.abs() if (example >= 0).all() else values).to(example.dtype)
