"""The extension under threads, and over many runs."""

import hashlib
import io
import os
import subprocess
import sys
from random import Random

import pytest
from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from e2e.movement import measure
from tools.benchmarks.synthetic_graphs import build
from tools.fuzz.emit import emit_module
from tools.fuzz.generate import random_program
from torch_mlir_layout import optimize
from torch_mlir_layout._extension import native
from torch_mlir_layout.mlir.modules import new_context

_REPEATED_RUNS = """
import resource, sys
from torch_mlir import ir
from torch_mlir.passmanager import PassManager
from torch_mlir_layout import add_passes, optimize
from torch_mlir_layout.mlir.modules import new_context

text = sys.stdin.read()
for run in range(1100):
    module = ir.Module.parse(text, new_context())
    if run % 2:
        optimize(module, absorb="all")
    else:
        passes = PassManager("builtin.module", module.context)
        add_passes(passes, target="tosa")
        passes.run(module.operation)
    if run in (99, 1099):
        print(int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize())
"""


def many_functions(count):
    return emit_module({f"f{seed}": random_program(Random(seed)) for seed in range(count)})


def python(code, text="", **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, input=text, capture_output=True, text=True, env=os.environ | environment)


def test_threads_give_the_bytes_that_one_thread_gives():
    text = many_functions(150)

    def digest(threads):
        module = ir.Module.parse(text, new_context())
        module.context.enable_multithreading(threads)
        passes = PassManager("builtin.module", module.context)
        for one in native.passes_named("torch-fold-permutes", native.Options("linalg", "all", [], False)):
            one.add_to(passes, ["func.func"])
        passes.run(module.operation)
        assert "layout_f" in str(module), "no weight was rewritten"
        stream = io.BytesIO()
        module.operation.write_bytecode(stream)
        return hashlib.sha256(stream.getvalue()).digest()

    assert {digest(threads=True) for _ in range(5)} == {digest(threads=False)}


def test_each_process_writes_the_same_bytes():
    command = [
        sys.executable,
        "-m",
        "torch_mlir_layout.opt",
        "--torch-fold-permutes=absorb=all",
        "--emit-bytecode",
    ]
    text = many_functions(40).encode()
    assert len({subprocess.check_output(command, input=text) for _ in range(3)}) == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_thousand_runs_do_not_grow_memory():
    result = python(_REPEATED_RUNS, many_functions(3))
    assert result.returncode == 0, result.stderr
    warm, last = map(int, result.stdout.split())
    assert last - warm < 1 << 20


@pytest.mark.parametrize("graph", ["chain", "ladder", "fan-out"])
def test_a_long_graph_needs_no_deep_stack(graph):
    module = build(graph, 20_000)
    assert optimize(module).proven_minimal
    assert measure(module).permutes == 0


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "ops"), [("halving", 4_000), ("dense", 30_000)])
def test_a_graph_too_wide_to_solve_gets_no_worse_and_settles(graph, ops):
    module = build(graph, ops)
    report = optimize(module)
    assert report.bytes_after <= report.bytes_before
    once = str(module)
    optimize(module)
    assert str(module) == once
