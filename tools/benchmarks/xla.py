"""Times each model on XLA's CPU back end, lowered to StableHLO by stock torch-mlir and with the plugin.

`--copies` instead times each kind of copy there, from which the `stablehlo` preset has its costs.
"""

import argparse
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import partial

import jax
import numpy as np
from jax import numpy as jnp
from jax.extend.backend import get_backend
from torch_mlir import ir

from e2e.literals import inline_literals
from e2e.models import MODELS, Model
from e2e.values import relative_error
from torch_mlir_layout import Target, lowering, optimize
from torch_mlir_layout.failures import CompileError
from torch_mlir_layout.system.timing import take_turns
from torch_mlir_layout.targets import named_target

from ..tables import add_models_option, each_model, print_table
from .speedups import speedup, with_spread

_IMAGES = ((1, 56, 56, 64), (1, 28, 28, 128), (4, 56, 56, 96))
_COPIES: dict[str, Callable[[jax.Array, jax.Array], jax.Array]] = {
    "transpose": lambda image, _: image.transpose(0, 2, 1, 3),
    "transpose, innermost": lambda image, _: image.transpose(0, 3, 1, 2),
    "gather of rows": lambda image, order: image.at[:, order].get(mode="promise_in_bounds"),
    "gather of elements": lambda image, order: image[jnp.ix_(*map(jnp.arange, image.shape[:-1]), order)],
    "cat": lambda image, _: jnp.concatenate([image[:, :, 1:], image[:, :, :1]], 2),
    "cat, innermost": lambda image, _: jnp.concatenate([image[..., 8:], image[..., :8]], 3),
    "pad": lambda image, _: jnp.pad(image, ((0, 0), (1, 1), (1, 1), (0, 0))),
    "strided_slice": lambda image, _: jax.lax.slice(image, (0,) * 4, image.shape, (1, 2, 1, 1)),
    "broadcast": lambda image, _: jnp.broadcast_to(image[:, :, :1], image.shape),
}


def loaded(text: str, inputs: Sequence[np.ndarray]) -> Callable[[], jax.Array]:
    backend = get_backend("cpu")
    executable = backend.compile_and_load(text, backend.devices()[:1])
    arguments = [jax.device_put(array) for array in inputs]
    return lambda: executable.execute(arguments)[0].block_until_ready()


def stablehlo(module: ir.Module) -> str:
    """XLA reads no resources."""
    inline_literals(module)
    return str(lowering.lower(module, "stablehlo"))


def time_model(model: Model, target: Target, seconds: float) -> tuple[list[str], float, float] | None:
    """A row, its speed-up and the plugin's error; nothing if stock does not get as far as running."""
    try:
        stock = stablehlo(model.imported())
        before = loaded(stock, model.arrays)
    except (CompileError, jax.errors.JaxRuntimeError) as error:
        print(f"{model.name}: stock fails: {str(error)[:200]}", file=sys.stderr)
        return None
    optimize(module := model.imported(), target=target)
    plugin = stablehlo(module)
    after = loaded(plugin, model.arrays)
    samples = take_turns({"stock": before, "plugin": after}, seconds)
    ratio = speedup(samples["stock"], samples["plugin"])
    times = (f"{1e3 * statistics.median(times):.1f}" for times in samples.values())
    row = [model.name + " *" * (stock == plugin), *times, with_spread(ratio)]
    return row, ratio[1], relative_error([np.asarray(after())], model.expected)


def time_copies(seconds: float) -> None:
    """Print the time of each, for a byte written, over that of a transpose that keeps the innermost dim."""

    def run(copy: Callable[..., jax.Array], *arguments: jax.Array) -> jax.Array:
        return copy(*arguments).block_until_ready()

    columns = []
    for shape in _IMAGES:
        arguments = jnp.ones(shape), jnp.arange(shape[1])[::-1]
        rivals = {name: partial(run, jax.jit(copy), *arguments) for name, copy in _COPIES.items()}
        sizes = {name: call().size for name, call in rivals.items()}
        costs = {name: statistics.median(t) / sizes[name] for name, t in take_turns(rivals, seconds).items()}
        columns.append([f"{cost / costs['transpose']:.1f}" for cost in costs.values()])
    print_table(
        ["Copy", *("x".join(map(str, shape)) for shape in _IMAGES)], zip(_COPIES, *columns, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    # The stock lowering of Swin to StableHLO takes all the memory that there is.
    add_models_option(parser, [name for name in MODELS if name != "swin_t"])
    parser.add_argument("--target", type=named_target, default="stablehlo", help="a preset or a TOML file")
    parser.add_argument("--seconds", type=float, default=2, help="time spent on each model's rounds")
    parser.add_argument("--copies", action="store_true", help="time the kinds of copy, and no model")
    options = parser.parse_args()
    # XLA starts a thread for each core that it may use.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    jax.config.update("jax_enable_x64", not options.copies)
    if options.copies:
        return time_copies(options.seconds)

    rows, ratios, wrong = [], [], []
    for model in each_model(options.models):
        if timed := time_model(model, options.target, options.seconds):
            row, ratio, error = timed
            rows.append([*row, f"{error:.0e}"])
            ratios.append(ratio)
            wrong += [f"{model.name}: differs from eager by {error:.1e}"] * (error > model.tolerance)
    if ratios:
        rows.append(["Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}", ""])
    print_table(["Model", "Stock, ms", "Plugin, ms", "Speed-up", "Error"], rows)
    if wrong:
        sys.exit("\n".join(wrong))


if __name__ == "__main__":
    main()
