"""Runs published models on IREE, checks their real results, and times them beside stock and the original.

It downloads about 2.5 GB from the Hugging Face Hub.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from e2e.compiled import as_stock
from torch_mlir_layout import compile, runner
from torch_mlir_layout.mlir.modules import public_functions
from torch_mlir_layout.runner.declaration import Declaration
from torch_mlir_layout.runner.function import CompiledFunction
from torch_mlir_layout.runner.iree import IreeEngine
from torch_mlir_layout.runner.vmfb import page_aligned
from torch_mlir_layout.system.limits import limit_memory
from torch_mlir_layout.system.timing import take_turns

from ..tables import print_table
from .contest import FAILURES, ONNX_RUNTIME, PLUGIN, STOCK
from .iree_artifacts import CACHE, LINALG, compile_plain
from .published_models import LENGTHS, TASKS, Task, Whisper
from .served_models import JOBS
from .speedups import speedup, with_spread

_TOSA = "whisper_tosa"
_MOST_OVER_WEIGHTS, _MOST_SECONDS = 1.1, 90
_LANGUAGE_MODELS = ("distilgpt2", "smollm2")


@dataclass(frozen=True)
class Entry:
    """The plugin, stock and the original."""

    task: Task
    calls: dict[str, Callable[[], Any]]
    is_right: bool
    result: str


def _with_plugin(task: Task, threads: int) -> CompiledFunction:
    module = compile(task.imported(), output_type=LINALG)
    return runner.load(module, engine="iree", cache_dir=CACHE, threads=threads)


def _with_stock(task: Task, threads: int) -> CompiledFunction:
    """The module says which arguments are state, which a binary of IREE's own does not."""
    module = as_stock(task.imported(), LINALG)
    ((name, function),) = public_functions(module).items()
    engine, declaration = IreeEngine(page_aligned(compile_plain(module)), threads), Declaration.of(function)
    return CompiledFunction(name, declaration, partial(engine.call, name, declaration))


def _enter(name: str, threads: int) -> Entry:
    task = TASKS[name]()
    expected, calls, verdict = task.run_original(), {task.original: task.run_original}, (False, "nothing")
    for side, load in ((PLUGIN, _with_plugin), (STOCK, _with_stock)):
        try:
            call = partial(task.run, load(task, threads))
            outcome = task.judge(call(), expected)
        except FAILURES as error:
            print(f"{name}, {side}: {str(error)[:300]}", file=sys.stderr)
            continue
        if side == PLUGIN:
            verdict = outcome
        if outcome[0]:
            calls[side] = call
    return Entry(task, calls, *verdict)


def _groups(names: Sequence[str]) -> list[list[str]]:
    """Those that take turns together. The two MiniLMs are each other's rivals."""
    pairs = [
        [name for name in names if name.startswith("minilm") and name.endswith(f"_{n}")] for n in LENGTHS
    ]
    return [*([name] for name in names if not name.startswith("minilm")), *filter(None, pairs)]


def _race(entries: dict[str, Entry], seconds: float, rows: list[list[str]]) -> Iterator[str]:
    """Adds to `rows`, and yields the targets that are missed."""
    calls = {(name, side): call for name, entry in entries.items() for side, call in entry.calls.items()}
    samples = take_turns(calls, seconds, fewest_rounds=5)
    for name, entry in entries.items():
        sides = (STOCK, PLUGIN, entry.task.original)
        times = [
            f"{1e3 * statistics.median(samples[name, side]) / entry.task.calls:.3g}"
            if side in entry.calls
            else "fails"
            for side in sides
        ]
        if not entry.is_right:
            yield f"{name}: it gives {entry.result}, and the original does not"
            continue
        speed = speedup(samples[name, entry.task.original], samples[name, PLUGIN])
        rows.append([name, *times, entry.task.original, with_spread(speed), entry.result])
        print(*rows[-1], sep="; ", file=sys.stderr, flush=True)
        if name.startswith(_LANGUAGE_MODELS) and speed[1] < 1:
            yield f"{name}: {speed[1]:.2f} times eager's speed"
    if len(entries) == 2 and all(entry.is_right for entry in entries.values()):
        in_float, in_int8 = sorted(entries, key=len)
        speed = speedup(samples[in_float, PLUGIN], samples[in_int8, PLUGIN])
        print(line := f"{in_int8} has {with_spread(speed)} times the speed of {in_float}.")
        if speed[1] <= 1:
            yield line


def _serve(name: str, threads: int, seconds: float, rows: list[list[str]]) -> Iterator[str]:
    """Adds to `rows`, and yields the targets that are missed."""
    job, start = JOBS[name](), time.perf_counter()
    function, building = job.build(threads), time.perf_counter() - start
    is_right, result = job.judge(job.run(function), job.expected())
    calls = {PLUGIN: partial(job.run, function), ONNX_RUNTIME: partial(job.run, job.peer(threads))}
    samples = take_turns(calls, seconds, fewest_rounds=3)
    speed = speedup(samples[ONNX_RUNTIME], samples[PLUGIN])
    times = (f"{1e3 * statistics.median(samples[side]):.1f}" for side in calls)
    rows.append([name, f"{building:.0f}", *times, with_spread(speed), result])
    print(*rows[-1], sep="; ", file=sys.stderr, flush=True)
    if not is_right:
        yield f"{name}: it gives {result}, and the original does not"
    if building > _MOST_SECONDS or speed[1] < job.least_speed:
        yield f"{name}: it builds in {building:.0f} s, and has {speed[1]:.2f} times the speed of ONNX Runtime"


def _check_tosa_file() -> Iterator[str]:
    whisper = Whisper()
    encoder = whisper.encoder
    module = compile(encoder, whisper.features, "tosa")
    with tempfile.TemporaryDirectory() as folder:
        module.operation.write_bytecode(f"{folder}/in.mlirbc")
        words = ["model-converter", "-i", "in.mlirbc", "-o", "out.tosa", "--tosa-flatbuffer"]
        subprocess.run(words, cwd=folder, check=True)
        size = Path(folder, "out.tosa").stat().st_size
    weights = sum(weight.nbytes for weight in encoder.parameters())
    print(
        line
        := f"Whisper's encoder is a .tosa file of {size / 1e6:.1f} MB, for {weights / 1e6:.1f} MB of weights."
    )
    if size > _MOST_OVER_WEIGHTS * weights:
        yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=[*TASKS, *JOBS, _TOSA], default=[*TASKS, *JOBS, _TOSA], metavar="NAME"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=5, help="time spent on each model's rounds")
    options = parser.parse_args()

    limit_memory(0.7)
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(options.threads)
    rows: list[list[str]] = []
    problems = list(_check_tosa_file()) if _TOSA in options.models else []
    for group in _groups([name for name in options.models if name in TASKS]):
        problems += _race({name: _enter(name, options.threads) for name in group}, options.seconds, rows)
    if rows:
        print_table(
            ["Model", "Stock, ms", "Plugin, ms", "Original, ms", "It is", "Speed against it", "Result"], rows
        )
    served: list[list[str]] = []
    for name in (name for name in options.models if name in JOBS):
        problems += _serve(name, options.threads, options.seconds, served)
    if served:
        print_table(["Job", "Build, s", "Plugin, ms", "ONNX Runtime, ms", "Speed", "Result"], served)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
