"""Builds the pass managers that run a command line's passes, ours and the stock ones."""

import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import Any

from torch_mlir import ir

# These register passes. The public modules that wrap them take long to import.
from torch_mlir._mlir_libs import _stablehlo, _torchMlir  # noqa: F401
from torch_mlir.passmanager import PassManager

from .. import pipeline as stages
from ..hosts import host_of
from ..mlir.passes import Pipeline, Step, native_steps, parse_pipeline
from ..options import Options, parse_layout
from ..pass_names import (
    DECOMPOSE_ALL,
    DECOMPOSE_SHUFFLE,
    FOLD_PERMUTES,
    FROM_ONNX,
    FROM_PYTORCH,
    JOBS,
    LOWERING,
    OUR_PASSES,
)
from ..targets import LOWERINGS, named_target
from . import stock
from .flags import DEFAULTS, Flag, Values, parse_boolean, print_options

_stablehlo.register_stablehlo_passes()

HELP = f"""
torch-mlir-layout passes:

  --{DECOMPOSE_SHUFFLE}  - Decompose aten.channel_shuffle into split_dim, permute and collapse
    --legal-ops=<names>              - Ops to leave whole, separated by commas
    --prelus                         - Also decompose the prelus that the stock pattern gets wrong
  --{DECOMPOSE_ALL}            - The same, then torch-decompose-complex-ops, with its options
  --{JOBS[0]}        - Rewrite what the target lacks or gets wrong, or refuse it
  --{JOBS[1]}               - Remove permutes, and put the rest where they cost least
  --{JOBS[2]}           - Rewrite the layers that the target runs faster so, adding copies
  --{FOLD_PERMUTES}              - The pipeline of those three. All four take these options:
    --target=<value>                 - The back end: linalg (default), tosa, stablehlo or a TOML file
    --max-rank=<number>              - The highest rank of an activation, in place of the target's
    --absorb=<value>                 - What matmuls and convolutions take in: none, auto (default) or all
    --fast-math                      - Allow rewrites that round more, or spread a NaN to its neighbours
    --disable=<names>                - Rewrites to turn off, separated by commas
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
    "disable": (),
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
_PLANS = (FOLD_PERMUTES, JOBS[1])
_TO_BACKEND = (FROM_ONNX, FROM_PYTORCH, "convert-torch-onnx-to-torch")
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
    """Replace each of our names by its passes, and give a stock pipeline the stages around it."""
    output_type = next(
        (_LOWERING_OF[s.name] for s in steps if s.name in _LOWERING_OF and not s.anchors), None
    )
    # An op that a stock pass is told to keep must not be rewritten by one of ours.
    legal_ops = _read_options(_legal_ops(steps), {"legal-ops": ()})["legal_ops"]
    around = Options.of(output_type, backend_legal_ops=legal_ops, fold_permutes=False)
    expanded: list[Step] = []
    for step in steps:
        with _naming(step):
            if step.name in (DECOMPOSE_SHUFFLE, DECOMPOSE_ALL):
                expanded += _decomposition(step, steps, output_type)
            elif step.name in OUR_PASSES:
                options = _fold_options(step, legal_ops, output_type)
                # The lowering gives layers their channels last only after a plan that expects it.
                target = options.target if options.lowers and step.name in _PLANS else around.target
                rank = options.target.max_rank or around.target.max_rank
                around = replace(around, target=target.merged(max_rank=rank))
                if output_type and step.name == FOLD_PERMUTES:
                    expanded += stages.steps_of(stages.named("repair-for-output"), around)
                expanded += native_steps(step.name, options.to_native(), step.anchors)
            elif step.name in _TO_BACKEND and not step.anchors:
                expanded += _to_backend(step, _later_options(steps, legal_ops, output_type), around)
            elif step.name in _LOWERING_OF and not step.anchors:
                expanded += stages.steps_of(stages.LOWER, replace(around, lowering_options=step.options))
            else:
                expanded.append(step)
    return expanded


@contextmanager
def _naming(step: Step) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{step.name}: {error}") from error


def _decomposition(step: Step, steps: Sequence[Step], output_type: str | None) -> list[Step]:
    if step.name == DECOMPOSE_ALL:
        on_function = step.anchors[-1:] in (("func.func",), ("any",))
        stock = Step("torch-decompose-complex-ops", step.options, step.anchors)
        stock = stock if on_function else replace(stock, anchors=(*step.anchors, "func.func"))
        legal_ops = _read_options(_legal_ops([step]), {"legal-ops": ()})["legal_ops"]
        return [*stages.decomposition(Options.of(legal_ops=legal_ops), True, stock.anchors), stock]
    own = _read_options(step.options, _DECOMPOSE_DEFAULTS)
    return stages.decomposition(
        _later_options(steps, own["legal_ops"], output_type), own["prelus"], step.anchors
    )


def _later_options(steps: Sequence[Step], legal_ops: Sequence[str], output_type: str | None) -> Options:
    """Those of the optimiser, whose target may name ops that the steps before it must leave whole."""
    later = next((other for other in steps if other.name in (*JOBS, FOLD_PERMUTES)), Step(FOLD_PERMUTES))
    with _naming(later):
        return _fold_options(later, legal_ops, output_type)


def _to_backend(stock: Step, later: Options, around: Options) -> list[Step]:
    if later.whole_ops and stock.name in (FROM_ONNX, FROM_PYTORCH):
        others = _LEGAL_OPS.sub("", stock.options)
        stock = replace(stock, options=f"{others} backend-legal-ops={','.join(later.whole_ops)}")
    options = Options.of(around.output_type, backend_legal_ops=later.whole_ops)
    return [*stages.steps_of(stages.between("repair", "decompose"), options), stock]


def _legal_ops(steps: Sequence[Step]) -> str:
    """The options of these steps that name ops to leave whole, as our passes take them."""
    return " ".join(option for step in steps for option in _LEGAL_OPS.findall(step.options))


def _passes_in(step: Step, pipeline: Pipeline, context: ir.Context) -> Sequence[Step]:
    if step.add or step.begins or step.ends:
        return [step]
    return parse_pipeline(str(_new_manager([step], pipeline, context))).steps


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


def _fold_options(step: Step, legal_ops: Sequence[str], output_type: str | None) -> Options:
    given = _read_options(step.options, _FOLD_DEFAULTS)
    target, rank = named_target(given.pop("target")), given.pop("max_rank")
    for side in ("input", "output"):
        given[f"{side}_layouts"] = dict(map(parse_layout, given.pop(f"{side}_layout")))
    # Any plan may come before any lowering here, but only that for linalg expects what follows the lowering.
    output_type = output_type if output_type == LOWERINGS[target.base] else "torch"
    max_rank = int(rank) if rank.isdecimal() else rank or None
    return Options.of(output_type, target, max_rank=max_rank, backend_legal_ops=legal_ops, **given)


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
