"""What the guards cost a call, and what verifying costs a build."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download

from e2e import decoding
from e2e.models.suite import MODELS
from torch_mlir_layout import build, compiler
from torch_mlir_layout.guards.operands import Guard
from torch_mlir_layout.guards.scalars import Scalars
from torch_mlir_layout.system.timing import take_turns

from ..tables import print_table
from .speedups import speedup, with_spread

_MOST_FOR_GUARDS, _MOST_FOR_VERIFYING = 1.02, 0.2
_MINILM = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"


def _models() -> Iterator[tuple[str, Any, Sequence[np.ndarray]]]:
    ids = np.arange(1000, 1128)[None]
    yield "BERT (MiniLM), 128 tokens", hf_hub_download(*_MINILM), [ids, np.ones_like(ids), np.zeros_like(ids)]
    decoder = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", dtype=torch.float32)
    yield "A step of distilgpt2", decoding.with_static_cache(decoder, 256), [np.array([[7]]), np.array([9])]
    resnet = MODELS["resnet18"]
    yield "ResNet-18", torch.export.export(resnet.network, resnet.inputs), resnet.arrays


def _unguarded(model: Any) -> Callable[..., Any]:
    with (
        mock.patch.object(Scalars, "require"),
        mock.patch.object(Guard, "index", lambda _, index, *rest, **options: index.value),
    ):
        return build(model, verify=False)


def _verified(model: Any) -> tuple[Callable[..., Any], float]:
    """The function, and the time of verifying it as a share of the rest of its build."""
    spent = []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start, result = time.perf_counter(), function(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return call

    with (
        mock.patch.multiple(
            compiler, run_reference=timed(compiler.run_reference), check=timed(compiler.check)
        ),
        mock.patch.object(compiler.Compiled, "load", timed(compiler.Compiled.load)),
    ):
        function = timed(build)(model)
    return function, sum(spent[:-1]) / (spent[-1] - sum(spent[:-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8, help="to time each model; default: 8")
    seconds, rows, misses = parser.parse_args().seconds, [], []
    torch.set_num_threads(1)
    for name, model, arguments in _models():
        bare, (guarded, share) = _unguarded(model), _verified(model)
        np.testing.assert_allclose(guarded(*arguments)[0], bare(*arguments)[0], atol=1e-4)
        times = take_turns(
            {"guarded": partial(guarded, *arguments), "bare": partial(bare, *arguments)}, seconds
        )
        ratio = speedup(times["guarded"], times["bare"])
        rows.append([name, with_spread(ratio), f"{share:.0%}"])
        misses += [name] * (ratio[1] > _MOST_FOR_GUARDS or share > _MOST_FOR_VERIFYING)
    print_table(["Model", "Time of a call with guards, against none", "Verifying adds to a build"], rows)
    if misses:
        sys.exit(f"over the bounds: {', '.join(misses)}")


if __name__ == "__main__":
    main()
