"""ExecuTorch's backend-independent permute passes, run directly on the edge-dialect graph."""

import time
from dataclasses import dataclass

import torch
from executorch.backends.transforms.canonicalize_view_copy_permute_pass import CanonicalizeViewCopyPermutePass
from executorch.backends.transforms.fuse_cascaded_transpose_or_permute_ops import (
    FuseCascadedTransposeOrPermuteOps,
)
from executorch.backends.transforms.fuse_transpose_or_permute_op_pairs_pass import (
    FuseTransposeOrPermuteOpPairsPass,
)
from executorch.backends.transforms.postpone_permute_below_squeeze_view import (
    PostponePermuteOpBelowSqueezeOrUnsqueezeLikeView,
)
from executorch.backends.transforms.propagate_view_copy_permute_pass import (
    PropagateViewCopyPermuteDownPass,
    PropagateViewCopyPermuteUpPass,
)
from executorch.backends.transforms.remove_clone_ops import RemoveCloneOpsTransform
from executorch.backends.transforms.remove_permutes_around_elementwise_ops import (
    RemovePermutesAroundElementwiseOps,
)
from executorch.backends.transforms.replace_nop_transpose_or_permute_with_view import (
    ReplaceNopTransposeOrPermuteWithViewPass,
)
from executorch.exir import EdgeCompileConfig, to_edge
from executorch.exir.dialects._ops import ops as edge_ops

from e2e.models import Model

from . import Left, moves_data

_REGIONS = (
    ReplaceNopTransposeOrPermuteWithViewPass,
    PostponePermuteOpBelowSqueezeOrUnsqueezeLikeView,
    FuseCascadedTransposeOrPermuteOps,
    RemovePermutesAroundElementwiseOps,
    FuseTransposeOrPermuteOpPairsPass,
)
_PROPAGATION = (
    PropagateViewCopyPermuteDownPass,
    PropagateViewCopyPermuteUpPass,
    CanonicalizeViewCopyPermutePass,
)


@dataclass(frozen=True)
class Outcome:
    left: Left
    """After the region passes; with `propagate`, after the propagation passes too if that is less."""
    seconds: float
    """The time of the region passes alone, without export."""


def run(model: Model, propagate: bool = False) -> Outcome:
    exported = torch.export.export(model.network, model.inputs)
    config = EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=True)
    program = to_edge(exported, compile_config=config).exported_program()
    inputs = set(program.graph_signature.user_inputs)
    # The passes cross no clone, which every `contiguous` leaves, so ExecuTorch's backends remove them first.
    graph_module = RemoveCloneOpsTransform()(program.graph_module).graph_module

    start = time.perf_counter()
    for kind in _REGIONS:
        graph_module = kind()(graph_module).graph_module
    seconds = time.perf_counter() - start
    left = _count(graph_module.graph, inputs)
    if propagate:
        for kind in _PROPAGATION:
            graph_module = kind()(graph_module).graph_module
        left = min(left, _count(graph_module.graph, inputs))
    return Outcome(left, seconds)


def _count(graph: torch.fx.Graph, inputs: set[str]) -> Left:
    activations = set()
    sizes = []
    for node in graph.nodes:
        if node.name in inputs or activations.intersection(node.all_input_nodes):
            activations.add(node)
            if node.target == edge_ops.edge.aten.permute_copy.default:
                operand = node.args[0].meta["val"]
                if moves_data(operand.shape, node.args[1]):
                    sizes.append(operand.numel() * operand.element_size())
    return Left(sum(sizes), len(sizes))
