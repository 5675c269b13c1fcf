"""Chooses the cases of a sweep, judges each in a sandbox, and sums up the verdicts."""

import gc
import multiprocessing
import os
import signal
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from random import Random
from typing import NoReturn, get_args

from e2e.published import publish
from torch_mlir_layout.runner import Engine
from torch_mlir_layout.system.limits import limit_memory
from torch_mlir_layout.system.processes import end_with_parent

from ..fuzz.sandbox import Crash, Sandbox
from .results import Kind, Result, Results, Verdict, current_build

_LONGEST_DETAIL = 400
_SETTLED = (Kind.MATCH, Kind.LEFT_OUT)
# The sandbox counts only its own processor time, so the clock on the wall has to end a tool that hangs.
_WAIT_PER_DEADLINE = 3


class _OutOfTime(BaseException):
    """It is no `Exception`, so that nothing on its way takes it for a refusal."""


@dataclass(frozen=True)
class Sweep:
    title: str
    """Names the folder of its results, so it holds each setting that can change a verdict."""
    names: Collection[str]
    judge: Callable[[str], Verdict]
    """Gives the verdict on the case of that name. It is pickled for each call."""
    warm_up: Callable[[], object]
    """Loads what the cases need, so that no new sandbox has to."""
    op_of: Callable[[str], str] = str
    """The op that the case of that name tries."""


def new_parser(description: str | None) -> ArgumentParser:
    """The options that every sweep takes."""
    parser = ArgumentParser(description=description)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the cases to run, which may hold wildcards (default: all)")
    add("--engine", choices=get_args(Engine), help="what runs the module (default: tosa for TOSA, or jit)")
    add(
        "--output-type",
        choices=("linalg-on-tensors", "tosa", "stablehlo"),
        help="what to lower to (default: tosa for that engine, or linalg-on-tensors)",
    )
    add("--share", type=float, default=1, help="run about this share of them, such as 0.05")
    add("--seed", type=int, default=0, help="chooses that share")
    add(
        "--rerun",
        choices=("stale", "unmatched", "all", "none"),
        default="stale",
        help="which cases to run though they have a result (default: stale, those from other code)",
    )
    add("--jobs", type=int, default=1, help="how many cases run at once")
    add("--deadline", type=float, default=60, help="the seconds of processor time after which a case hangs")
    add("--memory", type=float, default=0.3, help="the share of the machine's memory that a job may take")
    add("--publish", action="store_true", help="record which ops reach the output, for tools.docs")
    add("--folder", type=Path, default=Path("build/conformance"), help="where results and caches are kept")
    return parser


def route(options: Namespace) -> tuple[str, Engine]:
    """The output type and the engine, each of which has a default that suits the other."""
    output_type = options.output_type or ("tosa" if options.engine == "tosa" else "linalg-on-tensors")
    return output_type, options.engine or ("tosa" if output_type == "tosa" else "jit")


def run(sweep: Sweep, options: Namespace) -> int:
    """Run the cases that `options` ask for, and return 1 if any of them has a fault."""
    names = _select(sweep.names, options)
    results, build = Results(options.folder / sweep.title), current_build()
    due = [name for name in names if _is_due(results.get(name), options.rerun, build)]
    if due:
        _run_jobs(sweep, due, results, build, options)
    saved = {name: result for name in names if (result := results.get(name))}
    _print_summary(sweep.title, saved, len(due), build)
    if options.publish:
        publish("coverage", _coverage(sweep, saved, route(options)[0]))
    return int(any(result.verdict.kind.is_fault for result in saved.values()))


def _coverage(sweep: Sweep, saved: dict[str, Result], output_type: str) -> Iterator[tuple[str, str, str]]:
    kinds = defaultdict(set)
    for name, result in saved.items():
        if result.verdict.kind != Kind.LEFT_OUT:
            kinds[sweep.op_of(name)].add(result.verdict.kind)
    for op, found in kinds.items():
        yield op, output_type, "yes" if found == {Kind.MATCH} else "no"


def _select(names: Collection[str], options: Namespace) -> list[str]:
    for pattern in options.names:
        if not any(fnmatchcase(name, pattern) for name in names):
            sys.exit(f"no case of this sweep is named {pattern}")
    # Each name has a draw of its own, so that a slice keeps its cases when the sweep gains others.
    chosen = [
        name
        for name in names
        if any(fnmatchcase(name, pattern) for pattern in options.names or ["*"])
        and Random(f"{options.seed} {name}").random() < options.share
    ]
    return chosen or sys.exit(f"a share of {options.share} leaves no case")


def _is_due(saved: Result | None, rerun: str, build: str) -> bool:
    if saved is None or rerun == "all":
        return True
    if rerun == "unmatched":
        return saved.verdict.kind not in _SETTLED
    return rerun == "stale" and saved.build != build


def _run_jobs(sweep: Sweep, names: Sequence[str], results: Results, build: str, options: Namespace) -> None:
    sweep.warm_up()
    import_module("torch_mlir.dialects.llvm")  # The JIT loads it for the first run-time check.
    # Otherwise each full collection walks all of PyTorch's objects, and copies their pages in a child.
    gc.freeze()
    processes = multiprocessing.get_context("fork")
    taken, parent = processes.Value("i", 0), os.getpid()

    def untaken() -> Iterator[str]:
        while True:
            with taken.get_lock():
                index, taken.value = taken.value, taken.value + 1
            if index >= len(names):
                return
            yield names[index]

    def work() -> None:
        end_with_parent(parent)
        limit_memory(options.memory)
        for name, verdict, seconds in _verdicts(sweep, untaken(), options.deadline):
            results.save(name, Result(verdict, seconds, build))
            print(verdict.kind, name, verdict.detail, flush=True)

    jobs = [processes.Process(target=work) for _ in range(max(options.jobs, 1))]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    gc.unfreeze()
    if any(job.exitcode for job in jobs):
        sys.exit("a job ended early, so some cases have not run")


def _verdicts(sweep: Sweep, names: Iterator[str], deadline: float) -> Iterator[tuple[str, Verdict, float]]:
    """One child serves many cases, which keeps its caches warm.

    Compiled code may damage the child's memory, so a crash or a wrong result must show in a fresh one.
    """
    with closing(Sandbox(deadline)) as sandbox:
        is_fresh = True
        for name in names:
            verdict, seconds = _attempt(sandbox, sweep, name, deadline)
            if verdict.kind in (Kind.CRASH, Kind.WRONG) and not is_fresh:
                sandbox.close()
                verdict, seconds = _attempt(sandbox, sweep, name, deadline)
            if is_fresh := verdict.kind.is_fault:
                sandbox.close()
            yield name, verdict, seconds


def _attempt(sandbox: Sandbox, sweep: Sweep, name: str, deadline: float) -> tuple[Verdict, float]:
    try:
        return sandbox.call(_judge, sweep.judge, name, deadline, os.getpid())
    except Crash as crash:
        return Verdict(Kind.HANG if "hung" in str(crash) else Kind.CRASH, str(crash)), 0


def _judge(judge: Callable[[str], Verdict], name: str, deadline: float, job: int) -> tuple[Verdict, float]:
    end_with_parent(job)
    start = _processor_seconds()
    signal.signal(signal.SIGALRM, _interrupt)
    signal.setitimer(signal.ITIMER_REAL, deadline * _WAIT_PER_DEADLINE)
    try:
        kind, detail = judge(name)
    except _OutOfTime:
        kind, detail = Kind.HANG, "it waited too long"
    except Exception as error:
        kind, detail = Kind.CRASH, f"{type(error).__name__}: {error}"
    signal.setitimer(signal.ITIMER_REAL, 0)
    return Verdict(kind, textwrap.shorten(detail, _LONGEST_DETAIL)), round(_processor_seconds() - start, 2)


def _interrupt(*_: object) -> NoReturn:
    raise _OutOfTime


def _processor_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def _print_summary(title: str, saved: dict[str, Result], ran: int, build: str) -> None:
    print()
    for name, result in saved.items():
        if result.verdict.kind.is_fault:
            print(result.verdict.kind, name, result.verdict.detail)
    counts = Counter(result.verdict.kind for result in saved.values())
    stale = sum(result.build != build for result in saved.values())
    seconds = sum(result.seconds for result in saved.values())
    print(f"{title}:", ", ".join(f"{counts[kind]} {kind}" for kind in Kind if counts[kind]))
    print(f"{len(saved)} cases took {seconds:.1f} s; {ran} ran now, and {stale} ran on other code.")
