"""A compiled function under threads, `copy` and `fork`, and after a call that fails."""

import copy
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn

from e2e.programs import LINALG
from torch_mlir_layout import compile, runner
from torch_mlir_layout.cpu.compiler import compile_module
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.runner.iree import IreeEngine
from torch_mlir_layout.runner.lock import CallLock
from torch_mlir_layout.runner.vmfb import page_aligned

ENGINES = ["iree", "jit"]


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(4, 2))
        self.register_buffer("calls", torch.zeros((), dtype=torch.int64))

    def forward(self, x, position):
        self.calls += 1
        return self.rows.index_copy_(0, position, x).sum(0)


@cache
def loaded(engine):
    return runner.load(compile(Cache(), (torch.ones(1, 2), torch.tensor([0])), LINALG), engine=engine)


@pytest.fixture(params=ENGINES)
def step(request):
    return copy.copy(loaded(request.param))


def write(step, value, position):
    return step(np.full((1, 2), value, np.float32), np.array([position]))[0][0]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_goes_on_from_the_same_state_by_itself(step, duplicate):
    write(step, 1, 0)
    other = duplicate(step)
    assert (write(other, 10, 1), write(step, 100, 2), write(other, 1000, 3)) == (11, 101, 1011)
    with pytest.raises(TypeError, match="cannot be pickled; save"):
        pickle.dumps(step)


def test_every_call_of_several_threads_counts(step):
    other = copy.copy(step)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: write((step, other)[index % 2], 1, index % 4), range(1000)))
    assert step.state["calls"] == other.state["calls"] == 500


@pytest.mark.parametrize("engine", ENGINES)
def test_threads_get_their_own_results_from_a_function_without_state(engine):
    model, x = nn.Linear(32, 32), torch.randn(500, 8, 32)
    function = runner.load(compile(model, x[0], LINALG), engine=engine)
    with ThreadPoolExecutor(4) as pool:
        results = [result for (result,) in pool.map(function, x.numpy())]
    np.testing.assert_allclose(results, model(x).detach(), atol=1e-5)


def test_a_state_that_does_not_fit_is_refused(step):
    write(step, 1, 0)
    good = step.state
    for state, cause in [
        ({}, r"state must be a dict with the names \['rows', 'calls'\], not \[\]"),
        ({**good, "more": 1}, "state must be a dict"),
        (None, "state must be a dict"),
        ({**good, "rows": good["rows"].T}, r"state rows must be float32\[4, 2\], but is float32\[2, 4\]"),
        ({**good, "calls": 1.0}, r"state calls must be int64\[\], but is float64"),
    ]:
        with pytest.raises(ValueError, match=cause):
            step.state = state
    assert write(step, 2, 1) == 3
    del step.state["calls"]
    with pytest.raises(ValueError, match="state must be a dict"):
        write(step, 2, 1)


def test_a_failed_call_keeps_the_state_or_says_that_it_is_lost():
    on_jit, on_iree = (copy.copy(loaded(engine)) for engine in ("jit", "iree"))
    for step in (on_jit, on_iree):
        write(step, 1, 3)
        saved = copy.copy(step).state
        with pytest.raises(ExecutionError) as failure:
            write(step, 10, 4)
        assert ("state is lost" in str(failure.value)) == (step is on_iree)
    with pytest.raises(ExecutionError, match="state is lost"):
        write(on_iree, 100, 0)
    on_iree.state = saved
    assert write(on_jit, 100, 0) == write(on_iree, 100, 0) == 101


FORKING = """
import os, sys, numpy as np
from torch_mlir_layout import runner
from torch_mlir_layout.failures import ExecutionError
call = lambda step: print(step(np.ones((1, 2), "f"), np.array([step.state["calls"]]))[0][0], flush=True)
alone, with_workers = (runner.load(sys.argv[1], threads=threads) for threads in (1, 2))
call(alone), call(with_workers)
if os.fork():
    assert os.wait()[1] == 0
    sys.exit(call(with_workers))
call(alone)
try:
    call(with_workers)
except ExecutionError as error:
    print(error)
call(runner.load(sys.argv[1], threads=2))
"""


def test_after_a_fork_a_call_works_or_raises_and_the_child_can_end(tmp_path):
    loaded("iree").save(path := tmp_path / "cache.vmfb")
    printed = subprocess.check_output([sys.executable, "-c", FORKING, path], text=True, timeout=60)
    refusal = "the function's threads are gone after a fork; load it in this process"
    assert printed.splitlines() == ["1.0", "1.0", "2.0", refusal, "1.0", "2.0"]


def test_a_child_does_not_wait_for_a_call_that_was_under_way_at_the_fork():
    with (lock := CallLock()):
        if not (child := os.fork()):
            signal.alarm(60)
            try:
                lock.__enter__()
            finally:
                os._exit(not isinstance(sys.exception(), ExecutionError))
    assert os.waitpid(child, 0)[1] == 0


def test_a_gradient_of_zeros_without_memory_is_taken():
    x = torch.randn(64, requires_grad=True)
    (zeros,) = torch.autograd.grad(x.sgn().sum(), x)
    function = runner.load(compile(nn.Sigmoid(), x.detach(), LINALG))
    assert (function(zeros)[0] == 0.5).all()


def test_an_engine_ends_only_after_its_workers_have_dropped_the_arguments():
    binary = compile_module(compile(nn.ReLU(), torch.ones(4), "iree"), ())
    engine, held = IreeEngine(page_aligned(binary), threads=2), [np.ones(4)]
    # The timer stands for a worker that is late, which a real one seldom is.
    engine._borrowed[0] = held[0]
    threading.Timer(0.2, held.clear).start()
    del engine
    assert not held
