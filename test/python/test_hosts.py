"""Hosts that we have not tested. Each is the installed torch-mlir with some bytes of its library changed."""

import ctypes
import mmap
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from torch_mlir_layout.hosts import HOSTS, TORCH_MLIR
from torch_mlir_layout.hosts.signatures import changed_ops

LIBRARIES = Path(TORCH_MLIR.library).parent
C_API = "libTorchMLIRAggregateCAPI.so"

_OPTIMIZE = """
import sys
from torch_mlir_layout import optimize
from torch_mlir_layout.mlir.modules import new_context
from torch_mlir import ir

for text in sys.argv[1:]:
    module = ir.Module.parse(text, new_context())
    before = str(module)
    try:
        report = optimize(module)
        print(report.permutes_after, *(permute.after.reason for permute in report.permutes[:1]))
    except RuntimeError as error:
        print(error, str(module) == before)
"""


def between_permutes(op, *further):
    """A function that applies `op`, with further operands, to a permuted tensor, and permutes it back."""
    types = {"%int": "!torch.int", "%none": "!torch.none", "%eps": "!torch.float", "%flag": "!torch.bool"}
    operands = ", ".join(["%0", *further])
    kinds = ", ".join(["!tall", *(types.get(name, "!torch.list<int>") for name in further)])
    return f"""
    !wide = !torch.vtensor<[2,3],f32>
    !tall = !torch.vtensor<[3,2],f32>
    func.func @main(%x: !wide) -> !wide {{
      %int = torch.constant.int 0
      %one = torch.constant.int 1
      %two = torch.constant.int 2
      %none = torch.constant.none
      %eps = torch.constant.float 1.0e-5
      %flag = torch.constant.bool false
      %sizes = torch.prim.ListConstruct %two : (!torch.int) -> !torch.list<int>
      %0 = torch.aten.t %x : !wide -> !tall
      %1 = "torch.aten.{op}"({operands}) : ({kinds}) -> !tall
      %2 = torch.aten.t %1 : !tall -> !wide
      return %2 : !wide
    }}"""


@pytest.fixture
def build(tmp_path):
    """A copy of torch-mlir with no package metadata, as a build from source is."""
    package = tmp_path / "torch_mlir"
    shutil.copytree(LIBRARIES.parent, package, ignore=shutil.ignore_patterns("torch-mlir-opt"))
    yield tmp_path
    shutil.rmtree(package)


@contextmanager
def library_of(build):
    with (
        open(build / "torch_mlir" / "_mlir_libs" / C_API, "r+b") as file,
        mmap.mmap(file.fileno(), 0) as data,
    ):
        yield data


def exchange(library, first, second):
    """Exchange two strings of one length, wherever either stands."""
    places = []
    for old, new in ((first, second), (second, first)):
        start = -1
        while (start := library.find(old + b"\0", start + 1)) >= 0:
            places.append((start, new))
    assert places
    for start, new in places:
        library[start : start + len(new)] = new


def run_on(build, *command, text=""):
    path = os.pathsep.join([str(build), os.environ.get("PYTHONPATH", "")])
    return subprocess.run(
        command, input=text, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
    )


@pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
def test_every_row_matches_its_op_on_the_tested_hosts(host):
    assert host.release == host.tested
    assert changed_ops(host) == []


def test_a_changed_op_is_a_barrier_and_the_others_still_work(build):
    with library_of(build) as library:
        exchange(library, b"torch.aten.cumsum", b"torch.aten.square")
        exchange(library, b"torch.aten.rsqrt", b"torch.aten.other")
    programs = [
        between_permutes("relu"),
        between_permutes("cumsum"),  # It has lost the dim that its row reads.
        between_permutes("square", "%int", "%none"),  # It has gained one.
        between_permutes("layer_norm", "%sizes", "%none", "%none", "%eps", "%flag"),  # It needs rsqrt.
    ]
    result = run_on(build, sys.executable, "-c", _OPTIMIZE, *programs)
    assert result.stdout.splitlines() == [
        "0",
        "2 this host defines it with other operands",
        "2 this host defines it with other operands",
        "this host refuses an op that the layout optimiser built True",
    ], result.stderr


@pytest.mark.slow
def test_a_missing_function_is_named_with_the_hosts_that_work(build):
    with library_of(build) as library:
        exchange(library, b"mlirRegionTakeBody", b"mlirRegionTakeNone")
    message = run_on(build, sys.executable, "-c", _OPTIMIZE, between_permutes("relu")).stderr.splitlines()[-1]
    assert message.startswith(f"ImportError: torch-mlir-layout cannot use torch-mlir at {build}")
    assert "its C API lacks mlirRegionTakeBody. Known to work: torch-mlir 20261001; iree-base" in message

    for command, *words in (["torch-layout", "explain", "-"], ["torch-layout-opt", "--torch-fold-permutes"]):
        result = run_on(build, Path(sys.executable).with_name(command), *words, text=between_permutes("relu"))
        assert result.returncode > 0 and not result.stdout
        assert result.stderr == message.replace("ImportError", f"{command}: error") + "\n"


def test_a_function_that_crashes_is_an_import_error(build):
    function = ctypes.CDLL(str(LIBRARIES / C_API)).mlirDenseElementsAttrRawBufferGet
    code = ctypes.string_at(ctypes.cast(function, ctypes.c_void_p), 256)
    with library_of(build) as library:
        start = library.find(code)
        library[start : start + 16] = b"\xff" * 16
    result = run_on(build, sys.executable, "-c", _OPTIMIZE, between_permutes("relu"))
    assert result.returncode == 1
    assert "a built-in check crashed on it, with signal" in result.stderr.splitlines()[-1]
