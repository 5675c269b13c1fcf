"""Grouped-query attention that reaches the passes as one op."""

import pytest
import torch
import torch.nn.functional as F

from e2e.cases import Case
from e2e.movement import measure, shape_and_dtype
from e2e.values import assert_matches
from tools.fuzz.interpreter import Interpreter
from torch_mlir_layout import lowering, optimize
from torch_mlir_layout.mlir.modules import find_ops

INPUTS = {"q": (2, 6, 2, 8), "k": (2, 2, 5, 8), "v": (2, 2, 5, 8)}
SHARINGS = {
    "flag": lambda t: t,
    "interleave": lambda t: t.repeat_interleave(3, 1),
    "expand": lambda t: t[:, :, None].expand(-1, -1, 3, -1, -1).flatten(1, 2),
}


def optimized(share, mask_shape, form, **options):
    def program(q, k, v, mask=None):
        k, v = share(k), share(v)
        return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=k.shape[1] < 6, **options)

    case = Case("attention", INPUTS | ({"mask": mask_shape} if mask_shape else {}), program)
    module = case.raw("undecomposed")
    optimize(lowering.to_backend(module) if form == "backend" else module)
    results = Interpreter(module).call("main", case.arguments())
    assert_matches([result.numpy() for result in results], case.eager(), 1e-5)
    return module


def heads(module):
    """Returns the number of heads of the queries and of the keys."""
    attentions = (op for op in find_ops(module.operation) if "attention" in op.name)
    return [shape_and_dtype(op.operands[index])[0][1] for op in attentions for index in (0, 1)]


@pytest.mark.parametrize("form", ["raw", "backend"])
@pytest.mark.parametrize("mask_shape", [None, (2, 5), (2, 1, 1, 5), (1, 6, 2, 5), (6, 1, 5)])
@pytest.mark.parametrize("sharing", SHARINGS)
def test_queries_are_regrouped_and_keys_not_copied(sharing, mask_shape, form):
    module = optimized(SHARINGS[sharing], mask_shape, form)
    # The stock pipeline decomposes some forms of the op.
    assert heads(module) == [2, 2] or (form == "backend" and heads(module) == [])
    assert measure(module).broadcast_elements < torch.Size(INPUTS["k"]).numel()


def test_tiled_keys_are_not_a_group():
    assert heads(optimized(lambda t: t.repeat(1, 3, 1, 1), None, "raw")) == [6, 6]


@pytest.mark.parametrize("sharing", SHARINGS)
def test_a_causal_mask_is_made_explicit_and_regrouped(sharing):
    assert heads(optimized(SHARINGS[sharing], None, "raw", is_causal=True)) == [2, 2]
