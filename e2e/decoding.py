"""Greedy decoding with a cache, by a model of the `transformers` library or by its compiled step."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram

from torch_mlir_layout.runner.function import CompiledFunction

Step = Callable[[int, int], Any]
"""Takes a token and its position, and gives the scores of the next."""


def decode(step: Step, prompt: Sequence[int], count: int) -> list[int]:
    """The `count` tokens after `prompt`, which is fed one token at a time too."""
    tokens = list(prompt)
    for position in range(len(prompt) + count - 1):
        best = int(step(tokens[position], position).argmax())
        if position + 1 == len(tokens):
            tokens.append(best)
    return tokens[len(prompt) :]


def with_static_cache(model: Any, length: int, **options: Any) -> ExportedProgram:
    from transformers import GenerationConfig, convert_and_export_with_cache

    sizes = {"batch_size": 1, "max_cache_len": length}
    model.generation_config = GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config=sizes
    )
    return convert_and_export_with_cache(model, **options)


@torch.no_grad()
def example_cache(model: Any, **inputs: Any) -> Any:
    """Returns a cache that holds three positions."""
    return model(torch.tensor([[1, 2, 3]]), use_cache=True, **inputs)[1]


def eager_step(model: Any, cache: Any = None, **inputs: Any) -> Step:
    @torch.no_grad()
    def step(token: int, _: int) -> torch.Tensor:
        nonlocal cache
        scores, cache = model(torch.tensor([[token]]), cache=cache, use_cache=True, **inputs)[:2]
        return scores

    return step


def static_step(function: CompiledFunction) -> Step:
    """The cache needs no reset, since a step masks all that lies after its position."""
    return lambda token, position: function(np.array([[token]]), np.array([position]))[0]


def growing_step(function: CompiledFunction, *fixed: np.ndarray) -> Step:
    """It starts from an empty cache. `fixed` are the last arguments."""
    kinds = function.signature.arguments
    cache = [kind.zeros(0) for kind in kinds[1 : len(kinds) - len(fixed)]]

    def step(token: int, _: int) -> np.ndarray:
        scores, *results = function(np.array([[token]]), *cache, *fixed)
        cache[:] = results[: len(cache)]
        return scores

    return step
