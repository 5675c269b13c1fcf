"""A model that keeps state in Python is refused, and one that only writes there is compiled."""

import array
import ctypes
import itertools
import os
import queue
import threading
from collections import OrderedDict, deque
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from e2e.programs import LINALG
from torch_mlir_layout import CompileError, VerificationError, build, compile, runner

CALLS = 0


class Keeping(nn.Module):
    def __init__(self, step, kept):
        super().__init__()
        self.step, self.kept = step, kept

    def forward(self, x):
        return self.step(self, x)


@dataclass(slots=True)
class Slotted:
    total: torch.Tensor


def last_frame(model, x):
    last, model.kept = x if model.kept is None else model.kept, x
    return x - last


def first_frame(model, x):
    if model.kept is None:
        model.kept = x > 100
    return x * model.kept


def running_total(model, x):
    model.kept.total = model.kept.total + x
    return model.kept.total


def nested(model, x):
    model.kept["rows"][0][0] = model.kept["rows"][0][0] + x
    return model.kept["rows"][0][0]


def delay_line(model, x):
    model.kept.append(x)
    return model.kept[0] * 2


def chain(model, x):
    kept = model.kept
    result, kept.d, kept.c, kept.b, kept.a = kept.d, kept.c, kept.b, kept.a, x
    return result + x


def warm_up(model, x):
    model.kept += 1
    return x * 2 if model.kept > 1000 else x + 1


def first_call(model, x):
    is_first, model.kept = model.kept, False
    return x.clamp(max=100) if is_first else x + 0


def in_place(model, x):
    model.kept += 1
    return x * model.kept[0]


def last_number(model, x):
    last, model.kept = model.kept, x.sum().item()
    return x + last


def in_a_global(model, x):
    global CALLS
    CALLS += 1
    return x * (CALLS // 100)


def in_a_closure():
    total = torch.zeros(3)

    def step(model, x):
        nonlocal total
        total = total + x
        return total

    return step


class Counted:
    calls = 0

    def __call__(self, model, x):
        type(self).calls += 1
        return x * (self.calls // 100)


def table_made_once(model, x):
    if model.kept is None:
        model.kept = x.new_ones(5).cumsum(0) * torch.tensor([1.0, 2, 3, 4, 5])
    return x * model.kept[:3]


def last_activation(model, x):
    model.kept = SimpleNamespace(value=x + 1)
    return model.kept.value * 2


def log(model, x):
    model.kept["inputs"].append(x)
    model.kept["calls"] += 1
    return x * 2


def emptied_first(model, x):
    model.kept.clear()
    model.kept["a"] = x + 1
    return model.kept["a"] * 2


def hook_added_once(model, x):
    """The library transformers collects hidden states so."""
    if model.kept is None:
        model.kept = nn.ReLU()
        model.kept.register_forward_hook(lambda layer, inputs, result: result + 1)
    return model.kept(x)


def what_it_keeps(model):
    return repr(model.kept), id(model.kept), CALLS, Counted.calls


def test_state_is_refused_by_name_and_the_model_stays_as_it_was():
    zeros = torch.zeros(3)
    for step, kept, name in [
        (last_frame, None, "kept"),
        (first_frame, None, "kept"),
        (running_total, SimpleNamespace(total=zeros), r"kept\.total"),
        (running_total, Slotted(zeros), r"kept\.total"),
        (nested, {"rows": [[zeros]]}, r"kept\['rows'\]\[0\]\[0\]"),
        (delay_line, deque([zeros] * 9, 9), "kept"),
        (chain, SimpleNamespace(a=zeros, b=zeros, c=zeros, d=zeros), r"kept\.c"),
        (warm_up, 0, "kept"),
        (first_call, True, "kept"),
        (in_place, np.zeros(1), "kept"),
        (in_place, torch.zeros(1), "kept"),
        (last_number, 0.0, "kept"),
        (in_a_global, None, "CALLS"),
        (in_a_closure(), None, "total"),
        (Counted(), None, "calls"),
    ]:
        model = Keeping(step, kept)
        before = what_it_keeps(model)
        with pytest.raises(
            CompileError, match=rf"keeps \S*{name} from one call to the next.*register_buffer"
        ):
            compile(model, torch.zeros(3))
        assert what_it_keeps(model) == before, step


def in_a_thread(model, x):
    model.kept.total = getattr(model.kept, "total", 0) + x
    return model.kept.total


def in_a_queue(model, x):
    model.kept.put(total := x if model.kept.empty() else model.kept.get() + x)
    return total


def in_a_context(model, x):
    model.kept.set(model.kept.get(0) + x)
    return model.kept.get()


def first_in_a_context(model, x):
    model.kept.set(model.kept.get(x))
    return model.kept.get() + x


def in_a_buffer(model, x):
    model.kept[0] += 1
    return x * (model.kept[0] // 100)


@pytest.mark.parametrize(
    ("step", "kept", "is_untouched"),
    [
        (in_a_thread, threading.local(), lambda kept: not vars(kept)),
        (in_a_queue, queue.SimpleQueue(), lambda kept: kept.empty()),
        (in_a_context, ContextVar("total", default=0), lambda kept: kept.get(None) is None),
        (first_in_a_context, ContextVar("first"), lambda kept: kept.get(None) is None),
        *(
            (in_a_buffer, kept, lambda kept: kept[0] == 0)
            for kept in (array.array("f", [0]), bytearray(1), memoryview(bytearray(1)), (ctypes.c_int * 1)())
        ),
    ],
)
def test_state_in_the_standard_librarys_containers_is_refused(step, kept, is_untouched):
    with pytest.raises(CompileError, match=r"keeps kept\S* from one call to the next"):
        compile(Keeping(step, kept), torch.zeros(3))
    assert is_untouched(kept)


@pytest.mark.slow
def test_a_queue_as_a_log_and_a_context_that_is_reset_are_no_state():
    def step(model, x):
        log, scale = model.kept.values()
        token = scale.set(2)
        log.put(y := x * scale.get())
        scale.reset(token)
        return y

    compile(Keeping(step, {0: queue.SimpleQueue(), 1: ContextVar("scale")}), torch.zeros(3), verify=True)


@pytest.mark.slow
def test_verification_refuses_state_that_is_out_of_sight(monkeypatch):
    """The variables of Python's own modules are not watched."""

    def total(model, x):
        os.kept = os.kept + x
        return os.kept

    def count(model, x):
        os.kept += 1
        return x * os.kept

    for step, error, words in [
        (total, CompileError, "that the export left in Python"),
        (count, VerificationError, "the reference's own on the same arguments"),
    ]:
        monkeypatch.setattr(os, "kept", 0, raising=False)
        with pytest.raises(error, match=words):
            build(Keeping(step, None), torch.randn(3))


def test_a_write_to_buffers_that_overlap_is_refused_by_name():
    model = Keeping(lambda model, x: (model.part.add_(x[:2]), model.whole * 1)[1], None)
    model.register_buffer("whole", torch.zeros(3))
    model.register_buffer("part", model.whole[:2])
    with pytest.raises(CompileError, match="shared by whole and part"):
        compile(model, torch.zeros(3))


def test_an_iterator_is_state():
    with pytest.raises(CompileError, match="keeps kept from"):
        compile(Keeping(lambda model, x: x * (next(model.kept) // 100), itertools.count()), torch.zeros(3))


def test_a_dynamic_size_that_is_kept_is_state_unless_it_only_tells_when_to_make_a_table_again():
    def first_length(model, x):
        model.kept = x.shape[0] if model.kept is None else model.kept
        return x * model.kept

    def table_by_length(model, x):
        if model.kept is None or model.kept.shape != x.shape:
            model.kept = torch.arange(x.shape[0])
        return x * model.kept

    sizes = [{0: torch.export.Dim.DYNAMIC}]
    compile(Keeping(table_by_length, None), torch.zeros(4), dynamic_shapes=sizes, verify=True)
    with pytest.raises(CompileError, match="keeps kept from"):
        compile(Keeping(first_length, None), torch.zeros(4), dynamic_shapes=sizes)


@pytest.mark.slow
def test_a_strict_export_is_watched_too():
    with pytest.raises(CompileError, match="keeps kept from"):
        compile(Keeping(last_frame, None), torch.zeros(3), strict=True)


@pytest.mark.slow
def test_what_no_later_call_reads_is_no_state():
    for step, kept in [
        (table_made_once, None),
        (last_activation, None),
        (hook_added_once, None),
        (log, {"inputs": [], "calls": 0}),
        (emptied_first, OrderedDict(b=1, a=2)),
    ]:
        model = Keeping(step, kept)
        before = what_it_keeps(model)
        function = runner.load(compile(model, torch.zeros(3), LINALG, verify=True))
        assert what_it_keeps(model) == before, step
        for x in torch.randn(2, 3):
            np.testing.assert_allclose(function(x.numpy())[0], model(x), 1e-6)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_layers_that_write_attributes_compile_beside_a_buffer_that_is_state():
    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.recurrent, self.seen = nn.utils.weight_norm(nn.Linear(3, 2)), nn.GRU(2, 2), []
            self.first.register_forward_hook(lambda layer, inputs, result: self.seen.append(result))
            self.register_buffer("hidden", torch.zeros(1, 2))

        def forward(self, x):
            y, hidden = self.recurrent(self.first(x), self.hidden)
            self.hidden.copy_(hidden.detach())
            return y

    model = Network().eval()
    weight = model.first.weight
    assert "torch_layout.state" in str(compile(model, torch.ones(2, 3), verify=True))
    assert model.seen == [] and model.first.weight is weight and not model.hidden.any()
