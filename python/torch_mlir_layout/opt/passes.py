"""Builds the pass managers that run a command line's passes, ours and the stock ones."""

import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from torch_mlir import ir

# These register passes. The public modules that wrap them take long to import.
from torch_mlir._mlir_libs import _stablehlo, _torchMlir  # noqa: F401
from torch_mlir.passmanager import PassManager

from .. import faults
from .._extension import native
from ..hosts import host_of
from ..options import decomposition, native_options, parse_layout
from ..pass_names import (
    DECOMPOSE_ALL,
    DECOMPOSE_SHUFFLE,
    FOLD_PERMUTES,
    JOBS,
    LOWERING,
    OUR_PASSES,
    OWN_LOWERINGS,
    REPAIR,
)
from ..targets import LOWERINGS, named_target
from . import stock
from .flags import DEFAULTS, Flag, Values, parse_boolean, print_options
from .pipeline import Pipeline, Step, parse_pipeline

_stablehlo.register_stablehlo_passes()

HELP = f"""
torch-mlir-layout passes:

  --{DECOMPOSE_SHUFFLE}  - Decompose aten.channel_shuffle into split_dim, permute and collapse
    --legal-ops=<names>              - Ops to leave whole, separated by commas
    --prelus                         - Also spell out the prelus that the stock pattern gets wrong
  --{DECOMPOSE_ALL}            - The same, then torch-decompose-complex-ops, with its options
  --{JOBS[0]}        - Respell what the target lacks or gets wrong, or refuse it
  --{JOBS[1]}               - Remove permutes, and put the rest where they cost least
  --{JOBS[2]}           - Respell the layers that the target runs faster so, adding copies
  --{FOLD_PERMUTES}              - The pipeline of those three. All four take these options:
    --target=<value>                 - The back end: linalg (default), tosa, stablehlo or a TOML file
    --max-rank=<number>              - The highest rank of an activation, in place of the target's
    --absorb=<value>                 - What matmuls and convolutions take in: none, auto (default) or all
    --fast-math                      - Allow spellings that round more, or spread a NaN to its neighbours
    --pointwise-ops=<names>          - Further ops to treat as pointwise, separated by commas
    --channels-last-io               - Change rank-4 arguments and results to NHWC
    --input-layout=<i>=<order>       - Take argument i in an order such as 0,2,3,1, or auto; repeatable
    --output-layout=<i>=<order>      - The same for result i
    --int32-inputs                   - Take int64 arguments as int32
    --print-plan                     - Print rules, factors, candidates and choices to standard error
    --legal-ops=<names>              - Ops to leave whole, besides those that the other passes name
"""
_FOLD_DEFAULTS = {
    "target": "linalg",
    "absorb": "auto",
    "fast-math": False,
    "pointwise-ops": (),
    "channels-last-io": False,
    "input-layout": [],
    "output-layout": [],
    "int32-inputs": False,
    "max-rank": "",
    "print-plan": False,
    "legal-ops": (),
}
_LEGAL_OPS = re.compile(r"""(?:^|\s)(?:backend-)?(legal-ops=(?:\{[^}]*\}|"[^"]*"|'[^']*'|\S*))""")
_DECOMPOSE_DEFAULTS = {"legal-ops": (), "prelus": False}
_LOWERING_OF = {LOWERING.format(name): name for name in LOWERINGS.values()}
_TO_BACKEND = (
    "torch-onnx-to-torch-backend-pipeline",
    "torchdynamo-export-to-torch-backend-pipeline",
    "convert-torch-onnx-to-torch",
)
# The print options that the bindings can apply to dumps.
_DUMP_OPTIONS = ("large_elements_limit", "large_resource_limit", "enable_debug_info", "print_generic_op_form")


def is_pass(name: str) -> bool:
    """Whether a pass or a pipeline has this name."""
    try:
        if name not in OUR_PASSES:
            PassManager("any", ir.Context(load_on_create_dialects=[])).add(name)
    except (ValueError, TypeError):
        return False
    return re.fullmatch(r"[\w-]+", name) is not None


def pipeline_of(flags: Sequence[Flag], values: Values) -> Pipeline:
    others = [flag for flag in flags if flag.name not in DEFAULTS]
    for flag in others:
        if not is_pass(flag.name):
            usage = subprocess.run([stock.EXECUTABLE, "--help-hidden"], capture_output=True, text=True).stdout
            if flag.name not in re.findall(r"^  --?([\w-]+)", usage, re.MULTILINE):
                raise ValueError(f"unknown flag '{flag}'")
            raise ValueError(
                f"--{flag.name} cannot be used with torch-mlir-layout's passes; "
                "run those in a command of their own"
            )
    if values["pass-pipeline"] is None:
        return Pipeline("builtin.module", tuple(Step(name, value or "") for name, value in others), True)
    if others:
        raise ValueError(f"--pass-pipeline cannot be used with a pass flag such as --{others[0].name}")
    return parse_pipeline(values["pass-pipeline"])


def build_managers(pipeline: Pipeline, values: Values, context: ir.Context) -> list[PassManager]:
    """Return pass managers to run in order.

    One is enough unless the IR is printed around named passes: the bindings print around every pass
    of a manager or around none.
    """
    dump = {name.removeprefix("mlir-print-ir-"): value for name, value in values.items()}
    before, after = _pass_names(dump["before"]), _pass_names(dump["after"])
    steps = _expand(pipeline.steps)
    if before or after:
        steps = [part for step in steps for part in _passes_in(step, pipeline, context)]

    def dumped(step: Step) -> tuple[bool, bool]:
        return (
            dump["before-all"] or not before.isdisjoint({step.name, step.begins}),
            dump["after-all"] or dump["after-failure"] or not after.isdisjoint({step.name, step.ends}),
        )

    managers = []
    for (dump_before, dump_after), group in groupby(steps, dumped):
        manager = _new_manager(list(group), pipeline, context)
        manager.enable_verifier(values["verify-each"])
        if values["mlir-pass-statistics"]:
            modes = host_of(context).passmanager.PassDisplayMode
            manager.enable_statistics(modes[values["mlir-pass-statistics-display"].upper()])
        if dump_before or dump_after:
            # Printing the whole module while another thread changes a function is unsafe.
            context.enable_multithreading(False)
            manager.enable_ir_printing(
                print_before_all=dump_before,
                print_after_all=dump_after,
                print_module_scope=dump["module-scope"],
                print_after_change=dump["after-change"],
                print_after_failure=dump["after-failure"],
                tree_printing_dir_path=dump["tree-dir"],
                **{name: print_options(values)[name] for name in _DUMP_OPTIONS},
            )
        managers.append(manager)
    return managers


def _pass_names(names: Sequence[str]) -> set[str]:
    for name in names:
        if not is_pass(name):
            raise ValueError(f"cannot print the IR around '{name}': there is no such pass")
    return {*names, *((DECOMPOSE_SHUFFLE, "torch-decompose-complex-ops") if DECOMPOSE_ALL in names else ())}


def _expand(steps: Sequence[Step]) -> list[Step]:
    """Replace each of our names by its passes, and have each lowering end as it does in `compile`."""
    expanded, max_rank = [], None
    for step in _with_repairs(steps):
        try:
            if step.add:
                expanded.append(step)
            elif step.name == DECOMPOSE_ALL:
                on_function = step.anchors[-1:] in (("func.func",), ("any",))
                anchors = step.anchors if on_function else (*step.anchors, "func.func")
                expanded += _expand([Step(DECOMPOSE_SHUFFLE, f"prelus {_legal_ops([step])}", anchors)])
                expanded.append(Step("torch-decompose-complex-ops", step.options, anchors))
            elif step.name == DECOMPOSE_SHUFFLE:
                options = _read_options(step.options, _DECOMPOSE_DEFAULTS)
                expanded += _steps_of([decomposition(**options)], step)
            elif step.name in OUR_PASSES:
                # An op that a stock pass is told to keep must not be spelled out by this one.
                options = _fold_options(f"{step.options} {_legal_ops(steps)}")
                max_rank = options["target"].max_rank
                expanded += _steps_of(
                    native.passes_named(step.name, native_options(**options, lowered_to=_output_type(steps))),
                    step,
                )
            elif (kind := _LOWERING_OF.get(step.name)) and not step.anchors:
                from ..lowering import add_lowering, add_tidying  # They need NumPy.

                expanded.append(replace(step, add=partial(add_lowering, kind, step.options)))
                expanded.append(Step("torch-tidy-lowered", add=partial(add_tidying, kind, max_rank)))
            else:
                expanded.append(step)
        except ValueError as error:
            raise ValueError(f"{step.name}: {error}") from error
    return expanded


def _output_type(steps: Sequence[Step]) -> str | None:
    return next(
        (_LOWERING_OF[step.name] for step in steps if step.name in _LOWERING_OF and not step.anchors), None
    )


def _with_repairs(steps: Sequence[Step]) -> Iterator[Step]:
    """Put the repair of its known faults before each stock step. A plan has to see those of the lowering."""
    output_type = _output_type(steps)
    legal_ops = _read_options(_legal_ops(steps), {"legal-ops": ()})["legal_ops"]

    def repair(stock_step: faults.Step, manager: PassManager) -> None:
        from ..lowering import add_repairs  # It needs NumPy.

        add_repairs(stock_step, output_type, legal_ops, manager)

    for step in steps:
        if step.name in _TO_BACKEND and not step.anchors:
            yield Step(REPAIR, add=partial(repair, faults.Step.TO_BACKEND))
        elif output_type and step.name in (FOLD_PERMUTES, *_LOWERING_OF):
            yield Step(REPAIR, add=partial(repair, faults.Step.LOWERING))
        yield step


def _steps_of(passes: Sequence[native.Pass], step: Step) -> list[Step]:
    steps = [Step(one.name, add=partial(one.add_to, anchors=step.anchors)) for one in passes]
    steps[0] = replace(steps[0], begins=step.name)
    return [*steps[:-1], replace(steps[-1], ends=step.name)]


def _legal_ops(steps: Sequence[Step]) -> str:
    """The options of these steps that name ops to leave whole, as our passes spell them."""
    return " ".join(option for step in steps for option in _LEGAL_OPS.findall(step.options))


def _passes_in(step: Step, pipeline: Pipeline, context: ir.Context) -> Sequence[Step]:
    if step.add and step.name not in _LOWERING_OF:
        return [step]
    parts = list(parse_pipeline(str(_new_manager([replace(step, add=None)], pipeline, context))).steps)
    if step.add and _LOWERING_OF[step.name] == LOWERINGS["linalg"]:
        at = [part.name for part in parts].index("convert-torch-to-linalg")
        parts[at:at] = (
            Step(
                name,
                add=partial(native.passes_named(name, native_options())[0].add_to, anchors=["func.func"]),
            )
            for name in OWN_LOWERINGS
        )
    return parts


def _new_manager(steps: Sequence[Step], pipeline: Pipeline, context: ir.Context) -> PassManager:
    manager = host_of(context).PassManager(pipeline.anchor, context)
    for step in steps:
        if step.add:
            step.add(manager)
        else:
            _add_stock(manager, step, pipeline.from_flags)
    return manager


def _add_stock(manager: PassManager, step: Step, may_nest: bool) -> None:
    # The bindings have no implicit nesting. Under "any", a pass runs on whichever ops it is for.
    for nesting in ((), ("func.func",), ("any",)) if may_nest else ((),):
        try:
            return manager.add(str(replace(step, anchors=(*step.anchors, *nesting))))
        except ValueError as error:
            cause = "; ".join(filter(None, str(error).splitlines()))
    raise ValueError(cause if is_pass(step.name) else f"unknown pass '{step.name}'")


def _fold_options(text: str) -> dict[str, Any]:
    options = _read_options(text, _FOLD_DEFAULTS)
    target = named_target(options.pop("target"))
    if rank := options.pop("max_rank"):
        target = replace(target, max_rank=int(rank) if rank.isdecimal() else rank)
    for side in ("input", "output"):
        options[f"{side}_layouts"] = dict(map(parse_layout, options.pop(f"{side}_layout")))
    return {**options, "target": target}


def _read_options(text: str, defaults: dict[str, Any]) -> dict[str, Any]:
    """A pass's options as keywords. The types of their `defaults` say how each is read."""
    options = dict(defaults)
    # MLIR quotes a value with braces as well as with quotation marks.
    for option in shlex.split(re.sub(r"\{([^{}]*)\}", lambda match: shlex.quote(match[1]), text)):
        key, _, value = option.partition("=")
        match options.get(key):
            case None:
                raise ValueError(f"unknown option '{key}'; expected {', '.join(defaults)}")
            case bool():
                options[key] = parse_boolean(key, value)
            case list():
                options[key] = [*options[key], value]
            case tuple():
                options[key] += tuple(value.replace(",", " ").split())
            case _:
                options[key] = value
    return {key.replace("-", "_"): value for key, value in options.items()}
