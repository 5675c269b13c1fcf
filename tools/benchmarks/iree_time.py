"""Times `iree-compile` on a ResNet's stem at several batches, for the plugin's module and for stock's."""

import sys
import time
from functools import partial

import torch
from torch import nn

from torch_mlir_layout import compile

from ..tables import print_table
from .iree_artifacts import LINALG, bytecode, compile_cached

_MOST_TIMES_STOCK = 4


def seconds_for(model: nn.Module, batch: int, **options: bool) -> float:
    module = bytecode(compile(model, torch.randn(batch, 3, 224, 224), LINALG, **options))
    start = time.perf_counter()
    compile_cached(module, "default", cache=None)
    return time.perf_counter() - start


def main() -> None:
    stem = nn.Sequential(nn.Conv2d(3, 64, 7, 2, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    block = nn.Sequential(*stem, nn.Conv2d(64, 64, 3, 1, 1), nn.ReLU(), nn.Conv2d(64, 128, 3, 2, 1))
    rows, ratios = [], []
    for name, model in {"The stem": stem, "With two more layers": block}.items():
        for batch in (1, 8, 32, 128):
            seconds = partial(seconds_for, model.eval(), batch)
            stock, *ours = seconds(fold_permutes=False), seconds(), seconds(fast_math=True)
            ratios.append(max(ours) / stock)
            rows.append([name, batch, *(f"{figure:.1f}" for figure in (stock, *ours, ratios[-1]))])
    print_table(["Network", "Batch", "Stock, s", "Plugin, s", "fast_math, s", "Largest ratio"], rows)
    sys.exit(max(ratios) > _MOST_TIMES_STOCK)


if __name__ == "__main__":
    main()
