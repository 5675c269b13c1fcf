"""Times one model in turns: on IREE with and without the plugin, on ONNX Runtime, and in eager PyTorch."""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from e2e.compiled import as_stock
from e2e.models import Model
from e2e.values import relative_error
from torch_mlir_layout import CompileError, compile
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.system.cache import cached
from torch_mlir_layout.system.timing import take_turns
from torch_mlir_layout.targets import Absorb

from .iree_artifacts import CACHE, LINALG, LoadedModel, bytecode, compile_cached
from .speedups import Quartiles, speedup

STOCK, PLUGIN, FAST_MATH, ONNX_RUNTIME, EAGER = "stock", "plugin", "fast_math", "ONNX Runtime", "eager"
STATIC, FLOAT32 = "static sizes", "float32"

# A binary this many times slower than the best of its side is timed once, and takes no turns.
_HOPELESS = 2.5


@dataclass(frozen=True)
class Rules:
    absorb: Absorb = "auto"
    flags: Sequence[str] = ("default",)
    cpu: str = "host"
    seconds: float = 4


@dataclass(frozen=True)
class Timing:
    model: str
    samples: dict[str, dict[str, list[float]]]
    """By side, and by IREE's flags, the seconds of a call in each round."""
    megabytes: dict[str, dict[str, float]]
    """By side and by flags, the most that a binary has allocated at a time, weights aside."""
    errors: dict[str, float]
    """By side, the largest error against eager."""

    def best_flags(self, side: str) -> str:
        return min(self.samples[side], key=lambda flags: statistics.median(self.samples[side][flags]))

    def milliseconds(self, side: str, flags: str | None = None) -> float:
        return 1e3 * statistics.median(self.samples[side][flags or self.best_flags(side)])

    def speed(self, side: str, rival: str) -> Quartiles:
        """The speed of `side` against `rival`, each at its best flags."""
        return speedup(*(self.samples[one][self.best_flags(one)] for one in (rival, side)))


def _lowered(model: Model, absorb: Absorb | None, fast_math: bool = False) -> bytes:
    if not absorb:
        return bytecode(as_stock(model.raw(LINALG), LINALG))
    return bytecode(compile(model.raw(LINALG), (), LINALG, absorb=absorb, fast_math=fast_math))


def _as_onnx(model: Model, key: bytes) -> bytes:
    def export() -> bytes:
        return torch.onnx.export(model.network, model.inputs, verbose=False).model_proto.SerializeToString()

    return cached(CACHE, [b"onnx", key], export)


class Contest:
    """The binaries of a model. The plugin's own are never compiled with IREE's im2col, which they replace."""

    def __init__(self, model: Model, rules: Rules) -> None:
        self.model, self.rules = model, rules
        self.models = dict.fromkeys((STOCK, PLUGIN, FAST_MATH), model)
        if model.dynamic_dim is not None:
            self.models[STATIC] = replace(model, dynamic_dim=None)
        if model.dtype != torch.float32:
            self.models[FLOAT32] = replace(model, dtype=torch.float32)
        modules = {
            side: _lowered(one, None if side == STOCK else rules.absorb, side == FAST_MATH)
            for side, one in self.models.items()
        }
        has_im2col = b"conv_" in modules[STOCK]
        runners = [
            (side, flags)
            for side in modules
            for flags in rules.flags
            if flags != "im2col" or (side == STOCK and has_im2col)
        ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            keys = dict.fromkeys((modules[side], flags) for side, flags in runners)
            jobs = {key: pool.submit(compile_cached, *key, rules.cpu) for key in keys}
        self.binaries: dict[tuple[str, str], bytes] = {}
        for side, flags in runners:
            try:
                self.binaries[side, flags] = jobs[modules[side], flags].result()
            except CompileError as error:
                print(f"{model.name}, {side}, {flags}: {str(error)[:300]}", file=sys.stderr)
        # ONNX Runtime is the rival in float32 alone.
        is_exported = not model.int8 and model.dtype == torch.float32
        self.onnx = _as_onnx(model, modules[STOCK]) if is_exported else None

    @torch.no_grad()
    def run(self, threads: int) -> Timing:
        model = self.model
        torch.set_num_threads(threads)
        # Sides with the same binary share it, and its times.
        inputs = {binary: self.models[side].arrays for (side, _), binary in self.binaries.items()}
        loaded = {binary: LoadedModel(binary, arrays, threads) for binary, arrays in inputs.items()}
        results = {binary: one.result() for binary, one in loaded.items()}
        calls: dict[bytes | str, Callable[[], object]] = {binary: one.run for binary, one in loaded.items()}
        samples = take_turns(calls, 0, fewest_rounds=1)
        timing = self._timing(samples, loaded, results)
        calls = {
            binary: calls[binary]
            for (side, flags), binary in self.binaries.items()
            if timing.milliseconds(side, flags) <= _HOPELESS * timing.milliseconds(side)
        }
        calls[EAGER] = lambda: model.network(*model.inputs)
        if self.onnx:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "model.onnx")).write_bytes(self.onnx)
                calls[ONNX_RUNTIME] = onnx_runtime(str(path)).at_full_speed(model.arrays, threads)
        timing = self._timing(samples | take_turns(calls, self.rules.seconds), loaded, results)
        if self.onnx:
            timing.errors[ONNX_RUNTIME] = relative_error(calls[ONNX_RUNTIME](), model.expected)
        return timing

    def _timing(
        self,
        samples: dict[bytes | str, list[float]],
        loaded: dict[bytes, LoadedModel],
        results: dict[bytes, np.ndarray],
    ) -> Timing:
        others = {side: {"": samples[side]} for side in (ONNX_RUNTIME, EAGER) if side in samples}
        timing = Timing(self.model.name, others, {}, {})
        for (side, flags), binary in self.binaries.items():
            timing.samples.setdefault(side, {})[flags] = samples[binary]
            timing.megabytes.setdefault(side, {})[flags] = loaded[binary].peak_bytes() / 1e6
            error = relative_error([results[binary]], self.models[side].expected)
            timing.errors[side] = max(error, timing.errors.get(side, 0))
        return timing
