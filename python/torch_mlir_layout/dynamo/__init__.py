"""The back end of `torch.compile(model, backend="torch_mlir_layout")`, for the CPU.

AOTAutograd settles writes to arguments, aliases and gradients, and hands over graphs without side effects.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import default_partition, make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch._aot_autograd.descriptors import InputMutationAOTOutput
from torch._guards import TracingContext

from .graph import CompiledGraph, random_op
from .settings import Settings

__all__ = ["backend"]


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Sequence[Any]]:
    """Return a function that compiles `graph` for each set of shapes that it is called with.

    A `mode` chooses among Inductor's kernels, so it changes nothing here. A backward pass runs eagerly.
    """
    settings = Settings.read(options or {})

    def compile_forward(forward: torch.fx.GraphModule, _: Any) -> Any:
        facts: Any = TracingContext.get().fw_metadata
        # Dynamo hands over parameters and buffers as further arguments, and marks them as static.
        weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
        return make_boxed_func(CompiledGraph(forward, weights, settings))

    return aot_autograd(
        fw_compiler=compile_forward,
        bw_compiler=lambda backward, _: make_boxed_func(backward),
        partition_fn=_save_only_the_arguments,
    )(graph, example_inputs)


def _save_only_the_arguments(joint: torch.fx.GraphModule, inputs: Any, **options: Any) -> Any:
    """Most calls outside `torch.no_grad()` never ask for a gradient, and should not pay for one."""
    writes = any(
        isinstance(result, InputMutationAOTOutput) for result in joint.graph.output_node().meta["desc"]
    )
    if writes or random_op(joint.graph):  # It cannot be computed again.
        return default_partition(joint, inputs, **options)
    with config.patch(activation_memory_budget=0):
        return min_cut_rematerialization_partition(joint, inputs, **options)
