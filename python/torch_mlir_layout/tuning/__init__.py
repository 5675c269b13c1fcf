"""Compiles a model in several ways, checks the values of each, and times them in turns.

Each choice is built and first run in a child process, so that one which crashes or hangs is only a row.
"""

import hashlib
import io
import statistics
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..cli import stages
from ..cli.checking import check, run_reference
from ..failures import CompileError, ExecutionError, VerificationError, first_line
from ..hosts import IREE, host_of
from ..importer.model import ModelFile
from ..mlir.modules import clone, public_functions
from ..runner import choose_function, load
from ..runner.function import CompiledFunction
from ..runner.iree_compiler import HOST_CPU, all_flags
from ..runner.vmfb import functions_in
from ..system.limits import limit_memory
from ..system.progress import steps
from ..system.supervisor import Crash, OutOfTime, call_in_child
from ..system.timing import take_turns
from ..targets import Target
from ..verification.trials import Trial
from .choices import STOCK, Choice, choices_for
from .rows import Row, to_table

# The share of the budget that is kept for timing, and the most seconds that this takes.
_TIMING_SHARE, _LONGEST_TIMING = 0.15, 20
# A choice this many times slower than the best keeps its first time, and takes no turns.
_HOPELESS = 3
_MEMORY_SHARE = 0.5


@dataclass(frozen=True)
class _Built:
    key: str
    """The same for choices that give IREE the same module and flags."""
    seconds: float | None = None
    remark: str = ""


def tune(arguments: Namespace) -> tuple[Target, str]:
    """The fastest choice, and a table of them all."""
    _check_options(arguments)
    timing = min(_TIMING_SHARE * arguments.budget, _LONGEST_TIMING)
    deadline = time.monotonic() + arguments.budget - timing
    choices = choices_for(arguments.target, arguments.fast_math)
    with steps(len(choices) + 2) as step, tempfile.TemporaryDirectory() as folder:
        step("reading the model")
        model = stages.read(arguments, fix_sizes=True)
        if host_of(model.module) is IREE:
            raise ValueError(
                f"only IREE reads {arguments.file}, so it cannot be tuned; give a .pt2 or .onnx file"
            )
        arguments.function = choose_function(public_functions(model.module), arguments.function)
        # A child would wait for threads that only its parent has.
        model.module.context.enable_multithreading(False)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        trials = _reference_in_child(model, arguments)
        rows: dict[Choice, Row] = {}
        binaries: dict[Choice, Path] = {}
        for choice in choices:
            step(f"trying {choice.name} with the {choice.flags} flags")
            left = deadline - time.monotonic()
            # Stock and one of ours are tried whatever the budget.
            is_owed = not any((other.plan == STOCK) == (choice.plan == STOCK) for other in rows)
            build = partial(_build, model, trials, arguments, choice, Path(folder))
            try:
                if left <= 0 and not is_owed:
                    raise OutOfTime
                built = call_in_child(build, 0 if is_owed else min(left, 1e8))
            except OutOfTime:
                built = _Built("", remark="the budget ran out")
            except Crash as crash:
                built = _Built("", remark=f"it crashed ({crash})")
            if built.seconds or built.remark:
                rows[choice] = Row(choice.name, choice.flags, built.seconds, built.remark)
            if built.seconds:
                binaries[choice] = Path(folder, built.key)
        if not binaries:
            raise ValueError(
                f"no choice works; {choices[1].name}: {rows.get(choices[1], rows[choices[0]]).remark}"
            )
        step("timing them in turns")
        samples = trials[arguments.function][0].arguments
        rival = _time_in_turns(
            model, samples, arguments, {path: rows[c] for c, path in binaries.items()}, timing
        )
    winner = min(binaries, key=lambda choice: rows[choice].seconds or 0)
    rows[winner].remark = f"the fastest, and written to {arguments.output}; {rows[winner].remark}"
    stock = min(
        (rows[c] for c in binaries if c.plan == STOCK), key=lambda row: row.seconds or 0, default=None
    )
    return winner.target, to_table(
        [*rows.values(), *([rival] if rival else [])], rival or stock or rows[winner]
    )


def _check_options(arguments: Namespace) -> None:
    for name in ("channels_last_io", "input_layout", "output_layout", "int32_inputs", "raw"):
        if getattr(arguments, name):
            raise ValueError(f"tune compares with stock, which has no --{name.replace('_', '-')}")
    if arguments.absorb != "auto":
        raise ValueError("tune tries every level of --absorb by itself")
    if arguments.target.base != "linalg" or HOST_CPU not in all_flags(arguments.target.iree_flags or ()):
        raise ValueError("tune times linalg on this machine's processor, and the target names something else")


def _reference_in_child(model: ModelFile, arguments: Namespace) -> dict[str, list[Trial]]:
    """PyTorch and ONNX Runtime start threads, after which a process cannot safely fork."""

    def run() -> dict[str, list[Trial]] | str:
        try:
            return run_reference(model, arguments, partial(stages.lowered_as_read, model.module, arguments))
        except (CompileError, ExecutionError, ImportError, OSError, ValueError) as error:
            return str(error)

    try:
        trials = call_in_child(run)
    except Crash as crash:
        trials = f"{model.reference_name} crashed ({crash})"
    if isinstance(trials, str):
        raise ValueError(trials)
    return trials


def _build(
    model: ModelFile,
    trials: Mapping[str, Sequence[Trial]],
    arguments: Namespace,
    choice: Choice,
    folder: Path,
) -> _Built:
    """It has neither a time nor a remark if an earlier choice was the same."""
    arguments = Namespace(**{**vars(arguments), "target": choice.target, "fast_math": False})
    key = ""
    limit_memory(_MEMORY_SHARE)
    try:
        report = stages.optimize(module := model.module, arguments)
        declared = clone(module)
        stages.lower(module, arguments).operation.write_bytecode(content := io.BytesIO())
        key = hashlib.sha256(content.getvalue() + repr(choice.target.iree_flags).encode()).hexdigest()
        if (path := folder / key).exists():
            return _Built(key)
        path.touch()
        path.write_bytes(binary := stages.binary_of(module, declared, arguments))
        functions = functions_in(binary, arguments.threads)
        difference = check(functions, trials, report, arguments)[arguments.function]
        call = partial(_call, functions[arguments.function], trials[arguments.function][0].arguments)
        start = time.perf_counter()
        call()
        return _Built(key, time.perf_counter() - start, str(difference))
    except VerificationError as error:
        return _Built(key, remark=f"it differs from {model.reference_name}: {error}")
    except (
        CompileError,
        ExecutionError,
        ImportError,
        MemoryError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        return _Built(key, remark=first_line(error))


def _call(function: CompiledFunction, samples: Sequence[np.ndarray]) -> None:
    function.reset()  # A cache would fill up.
    function(*samples)


def _time_in_turns(
    model: ModelFile,
    samples: Sequence[np.ndarray],
    arguments: Namespace,
    rows: Mapping[Path, Row],
    seconds: float,
) -> Row | None:
    """Give each row a better time. Returns that of the model's own runtime."""
    best = min(row.seconds or 0 for row in rows.values())
    rivals: dict[Path | None, Callable[[], object]] = {
        path: partial(_call, load(path, function=arguments.function, threads=arguments.threads), samples)
        for path, row in rows.items()
        # One call of a small model says little.
        if (row.seconds or 0) <= _HOPELESS * best + 0.02
    }
    if model.oracle:
        with suppress(ValueError):  # ONNX Runtime cannot optimise every file that it can run.
            rivals[None] = model.oracle.at_full_speed(samples, arguments.threads)
    own = Row(model.reference_name)
    for path, times in take_turns(rivals, seconds).items():
        (rows[path] if path else own).seconds = statistics.median(times)
    return own if own.seconds else None
