"""Builds the entrants for one workload, checks their values, and measures them beside each other."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import onnx
from iree.compiler import CompilerToolError

from e2e.compiled import as_stock
from torch_mlir_layout import CompileError, Target, build, compile, runner
from torch_mlir_layout.failures import ExecutionError, VerificationError
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.system.timing import take_turns

from .iree_artifacts import LINALG, LoadedModel, compile_plain
from .speedups import Quartiles, speedup
from .workloads import Arrays, Shape, Workload

PLUGIN, FAST_MATH, PLAIN_LINALG, STOCK = "plugin", "fast_math", "plain linalg", "stock"
ONNX_RUNTIME, OPENVINO, EAGER = "ONNX Runtime", "OpenVINO", "eager"
FAILURES = (CompileError, CompilerToolError, ExecutionError, VerificationError, ValueError)


@dataclass
class Result:
    costs: dict[str, float] = field(default_factory=dict)
    """The milliseconds, megabytes or seconds of each entrant."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why an entrant has no cost."""
    figure: Quartiles | None = None
    """What the target bounds."""


def _openvino(file: bytes, arrays: Arrays, threads: int) -> Callable[[], Arrays]:
    # Importing its converter sends telemetry. The package does without it if that import fails.
    sys.modules["openvino.tools.ovc"] = None
    import openvino

    core = openvino.Core()
    config = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # It would take bfloat16 where the processor has that.
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(core.read_model(file), "CPU", config).create_infer_request()
    return lambda: request.infer(list(arrays)).to_tuple()


class Contest:
    """Each measure takes our side first, and then its rivals. A binary is compiled once for all of them."""

    def __init__(self, workload: Workload, cpu: str, seconds: float) -> None:
        self._workload, self._cpu, self._seconds = workload, cpu, seconds
        self._folder = tempfile.TemporaryDirectory()
        self._failures: dict[str, Exception] = {}
        flags = [f"--iree-llvmcpu-target-cpu={cpu}"]
        self._options = {} if cpu == "host" else {"layout_target": Target(iree_flags=flags)}

    def speed(self, sides: Sequence[str], shape: Shape, threads: int) -> Result:
        """Our speed against the fastest rival."""
        arrays, result = self._workload.arrays(shape), Result()
        calls = self._checked(sides, shape, result, lambda side: self._call(side, shape, arrays, threads))
        if sides[0] in calls and len(calls) > 1:
            samples = take_turns(calls, self._seconds, fewest_rounds=5)
            result.costs = {side: 1e3 * statistics.median(samples[side]) for side in calls}
            fastest = min(calls.keys() - {sides[0]}, key=result.costs.__getitem__)
            result.figure = speedup(samples[fastest], samples[sides[0]])
        return result

    def memory(self, sides: Sequence[str], shape: Shape, threads: int) -> Result:
        """Our peak allocation in a call, as a multiple of the rival's."""
        arrays, result, loaded = self._workload.arrays(shape), Result(), {}

        def enter(side: str) -> Callable[[], Arrays]:
            loaded[side] = LoadedModel(self._binary(side).read_bytes(), arrays, threads)
            return lambda: (loaded[side].result(),)

        for side in self._checked(sides, shape, result, enter):
            result.costs[side] = loaded[side].peak_bytes() / 1e6
        if not result.faults:
            result.figure = (result.costs[sides[0]] / result.costs[sides[1]],) * 3
        return result

    def build_time(self, sides: Sequence[str], shape: Shape, threads: int) -> Result:
        """The seconds from an `nn.Module` to a verified function."""
        model, result = self._workload.model, Result()

        def enter(side: str) -> Callable[[], Arrays]:
            network, start = model.network, time.perf_counter()
            function = build(network, model.inputs, threads, **self._options)
            result.costs[side] = time.perf_counter() - start
            return partial(function, *model.arrays)

        if self._checked(sides, shape, result, enter):
            result.figure = (result.costs[sides[0]],) * 3
        return result

    def close(self) -> None:
        self._folder.cleanup()
        self._workload.release()

    def _checked(
        self, sides: Sequence[str], shape: Shape, result: Result, enter: Callable[[str], Callable[[], Arrays]]
    ) -> dict[str, Callable[[], Arrays]]:
        """The calls that give the right values. The others go into the result's faults."""
        calls = {}
        for side in sides:
            try:
                calls[side] = enter(side)
                fault = self._workload.fault(calls[side](), shape)
            except FAILURES as error:
                fault = f"fails: {' '.join(str(error).split())[:300]}"
            if fault:
                result.faults[side] = fault
        return {side: call for side, call in calls.items() if side not in result.faults}

    def _call(self, side: str, shape: Shape, arrays: Arrays, threads: int) -> Callable[[], Arrays]:
        if side == OPENVINO:
            return _openvino(self._workload.as_onnx(shape), arrays, threads)
        if side == ONNX_RUNTIME:
            file = onnx.load_from_string(self._workload.as_onnx(shape))
            return onnx_runtime(file).at_full_speed(arrays, threads)
        return partial(runner.load(self._binary(side), threads=threads), *arrays)

    @cached_property
    def _source(self) -> Any:
        return self._workload.source()

    def _binary(self, side: str) -> Path:
        path = Path(self._folder.name, f"{side}.vmfb")
        if side in self._failures:
            raise self._failures[side]
        if not path.exists():
            try:
                self._compile(side, path)
            except FAILURES as error:
                self._failures[side] = error
                raise
        return path

    def _compile(self, side: str, path: Path) -> None:
        if side == STOCK:
            module = as_stock(import_model(self._source, output_type=LINALG), LINALG)
            path.write_bytes(compile_plain(module, self._cpu))
        elif side == PLAIN_LINALG:
            path.write_bytes(compile_plain(compile(self._source, (), LINALG), self._cpu))
        else:
            build(self._source, fast_math=side == FAST_MATH, verify=False, **self._options).save(path)
