"""Drawn graphs that use a layer's result many times, so that its nest takes in what it can of them."""

from contextlib import suppress
from random import Random

import pytest
import torch
import torch.nn.functional as F

from e2e.programs import Function
from torch_mlir_layout import build

LAYERS = [
    lambda x, y: x.sum(-1),
    lambda x, y: x.amax((1, 2)),
    lambda x, y: x.mean(0),
    lambda x, y: x @ y,
    lambda x, y: x[0] @ y[0].T,
    lambda x, y: x[0] @ y[0, 0],
    lambda x, y: x.softmax(-1),
    lambda x, y: F.layer_norm(x, x.shape[-1:]),
    lambda x, y: F.conv1d(x, y[..., :1]),
    lambda x, y: F.max_pool2d(x[None], 3, 1, 1)[0],
    lambda x, y: (x @ y.mT).softmax(-1) @ y,
]
STEPS = [
    lambda r, a, b: a + b,
    lambda r, a, b: a.unsqueeze(r.randint(0, a.dim())) - b,
    lambda r, a, b: a.unsqueeze(r.randint(0, a.dim())) * b.unsqueeze(r.randint(0, b.dim())),
    lambda r, a, b: a.permute(r.sample(range(a.dim()), a.dim())) - b,
    lambda r, a, b: a.flatten()[:, None] - b.flatten(),
    lambda r, a, b: a.flatten(-2) + b.mT.flatten(-2),
    lambda r, a, b: a.reshape(b.shape) - b,
    lambda r, a, b: a.sum(r.randrange(a.dim()), keepdim=r.random() < 0.5) - b,
    lambda r, a, b: a.amax(r.randrange(a.dim()), keepdim=r.random() < 0.5),
    lambda r, a, b: a.softmax(r.randrange(a.dim())),
    lambda r, a, b: a.select(r.randrange(a.dim()), -1) - b,
    lambda r, a, b: a.flip(r.randrange(a.dim())) - b,
    lambda r, a, b: a.diagonal(0, -2, -1) - b,
    lambda r, a, b: a.unsqueeze(-1).expand(*a.shape, 3),
    lambda r, a, b: torch.cat([a, b.tanh()], r.randrange(a.dim())),
    lambda r, a, b: torch.stack([a, b], r.randint(0, a.dim())),
    lambda r, a, b: a @ b,
    lambda r, a, b: a.tanh(),
]


def drawn_graph(random, x):
    """Each step is kept with its seed, since tracing runs it again."""
    layer, steps = random.choice(LAYERS), []

    def values(x, y):
        found = [layer(x, y)]
        for step, seed, first, second in steps:
            found.append(step(Random(seed), found[first], found[second]))
        return found

    length = random.randint(1, 5)
    while len(steps) < length:
        found = values(x, x)
        step = random.choice(STEPS), random.random(), -1, random.randrange(len(found))
        with suppress(RuntimeError, IndexError, ValueError):
            result = step[0](Random(step[1]), *(found[at].to("meta") for at in step[2:]))
            if result.dim() in range(1, 5) and result.numel() < 10**5:
                steps.append(step)
    kept = sorted({length, random.randint(0, length)})
    return lambda x, y: [value for at, value in enumerate(values(x, y)) if at in kept]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2, 69])
def test_drawn_graphs_match_eager(seed):
    random = Random(seed)
    torch.manual_seed(seed)
    side = random.choice([3, 4, 8, 9, 17])
    graphs = [drawn_graph(random, torch.ones(side, side, side)) for _ in range(6)]
    model = Function(
        lambda *x: [y for at, graph in enumerate(graphs) for y in graph(*x[2 * at : 2 * at + 2])]
    )
    arguments = tuple(torch.randn(side, side, side) / side**0.5 for _ in range(2 * len(graphs)))
    results = build(model, arguments, verify=False)(*arguments)
    torch.testing.assert_close(list(map(torch.tensor, results)), model(*arguments), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_result_meets_itself_in_pairs(is_dynamic):
    def pairs(x):
        squares, rows = (x * x).sum(1), x @ x[0]
        return squares[:, None] + squares - 2 * x @ x.T, rows[:, None] - rows

    shapes = (({0: torch.export.Dim.DYNAMIC},),) if is_dynamic else None
    function = build(Function(pairs), torch.randn(5, 4), dynamic_shapes=shapes, verify=False)
    x = torch.randn(19 if is_dynamic else 5, 4)
    torch.testing.assert_close(tuple(map(torch.tensor, function(x))), pairs(x), rtol=1e-4, atol=1e-4)
