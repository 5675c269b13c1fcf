"""IR that verifies but is odd never crashes the passes, and a pass that fails changes nothing."""

import itertools
import subprocess
import sys
from random import Random

import pytest
from torch_mlir import ir

from tools.fuzz.check import ABSORB_LEVELS, ODDNESSES, TARGETS, Settings
from tools.fuzz.generate import random_program
from torch_mlir_layout import optimize
from torch_mlir_layout.mlir.modules import new_context

_WITH_TOO_LITTLE_MEMORY = """
import resource, sys
import numpy as np
from torch_mlir import ir
from torch_mlir.passmanager import PassManager
from torch_mlir_layout import add_passes, optimize
from torch_mlir_layout.mlir.modules import find_ops, new_context

module = ir.Module.parse(sys.stdin.read(), new_context())
module.context.enable_multithreading(False)
for literal in find_ops(module.operation, "torch.vtensor.literal"):
    kind = literal.attributes["value"].type
    weights = np.zeros(kind.shape, np.float32)
    with module.context:
        literal.attributes["value"] = ir.DenseResourceElementsAttr.get_from_buffer(weights, "weights", kind)

def text():
    return module.operation.get_asm(large_resource_limit=1, enable_debug_info=True)

def run():
    if sys.argv[1] == "optimize":
        return optimize(module, channels_last_io=True)
    passes = PassManager("builtin.module", module.context)
    add_passes(passes, channels_last_io=True)
    passes.run(module.operation)

before = text()
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (in_use + weights.nbytes // 2, limits[1]))
try:
    run()
except (MemoryError, ir.MLIRError) as error:
    print(type(error).__name__, error)
resource.setrlimit(resource.RLIMIT_AS, limits)
assert text() == before
run()
assert "permute" not in text() and module.operation.verify()
"""


def scaled(name, *sizes):
    """With channels_last_io the signature changes, and the weights have to be rewritten."""
    kind = f"!torch.vtensor<{list(sizes)},f32>"
    return f"""func.func @{name}(%x: {kind}) -> {kind} {{
      %w = torch.vtensor.literal(dense<0.0> : tensor<{"x".join(map(str, sizes))}xf32>) : {kind}
      %y = torch.aten.mul.Tensor %x, %w : {kind}, {kind} -> {kind}
      return %y : {kind}
    }}
    """


@pytest.mark.slow
@pytest.mark.parametrize("form", ["raw", "backend"])
@pytest.mark.parametrize("oddness", ODDNESSES)
def test_spoiled_programs(checker, oddness, form):
    settings = itertools.cycle(itertools.product(TARGETS, ABSORB_LEVELS))
    seeds = range(1000, 1300 if form == "raw" else 1040)
    rewritten = 0
    for seed in seeds:
        verdict = checker.check(
            random_program(Random(seed)), Settings(form, *next(settings), False, oddness, seed)
        )
        assert not verdict.fault or verdict.fault.blame != "plugin", f"{verdict.fault}\n{verdict.source}"
        rewritten += verdict.rewritten
    assert rewritten > len(seeds) / 2


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("entry", "error"), [("optimize", "MemoryError"), ("add_passes", "out of memory")])
def test_running_out_of_memory_half_way_undoes_every_function(entry, error):
    text = scaled("small", 2, 3, 4, 5) + scaled("large", 8, 32, 256, 512)
    command = [sys.executable, "-c", _WITH_TOO_LITTLE_MEMORY, entry]
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert error in result.stdout


IMAGE = "!torch.vtensor<[2,6,4,5],f32>"
SIGNATURE = f"({IMAGE}) -> {IMAGE}"


@pytest.mark.parametrize(
    "call",
    [
        f"%y = call @callee(%shuffled) : {SIGNATURE}",
        f"%f = func.constant @callee : {SIGNATURE}\n%y = call_indirect %f(%shuffled) : {SIGNATURE}",
    ],
    ids=["direct", "indirect"],
)
def test_a_refused_option_leaves_even_the_shuffles(call):
    caller = f"""func.func @caller(%x: {IMAGE}) -> {IMAGE} {{
      %groups = torch.constant.int 2
      %shuffled = torch.aten.channel_shuffle %x, %groups : {IMAGE}, !torch.int -> {IMAGE}
      {call}
      return %y : {IMAGE}
    }}"""
    module = ir.Module.parse(scaled("callee", 2, 6, 4, 5) + caller, new_context())
    before = str(module)
    with pytest.raises(ValueError, match="@callee, which is called at"):
        optimize(module, channels_last_io=True)
    assert str(module) == before
