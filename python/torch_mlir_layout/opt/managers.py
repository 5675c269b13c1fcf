"""Builds the pass managers that run a command line's pipeline."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from torch_mlir import ir
from torch_mlir.passmanager import PassDisplayMode, PassManager

from . import our_passes
from .errors import DriverError
from .library import is_pass
from .pipeline import OUR_PASSES, Pipeline, Step, parse_pipeline
from .settings import Settings

# The print options that the bindings can apply to dumps.
_DUMP_OPTIONS = ("large_elements_limit", "large_resource_limit", "enable_debug_info", "print_generic_op_form")


def build_managers(settings: Settings, context: ir.Context) -> list[PassManager]:
    """Return pass managers to run in order.

    One is enough unless the IR is printed around named passes: the bindings print around every pass
    of a manager or around none.
    """
    pipeline, dumps = settings.pipeline, settings.dumps
    before, after = _pass_names(dumps.before), _pass_names(dumps.after)
    steps = [part for step in pipeline.steps for part in our_passes.expand(step)]
    if before or after:
        steps = [part for step in steps for part in _passes_in(step, pipeline, context)]

    def dumped(step: Step) -> tuple[bool, bool]:
        return (
            dumps.before_all or step.name in before,
            dumps.after_all or dumps.only_failed or step.name in after,
        )

    managers = []
    for (dump_before, dump_after), group in groupby(steps, dumped):
        manager = _new_manager(list(group), pipeline, context)
        manager.enable_verifier(settings.verify_each)
        if settings.statistics:
            manager.enable_statistics(PassDisplayMode[settings.statistics.upper()])
        if dump_before or dump_after:
            # Printing the whole module while another thread changes a function is unsafe.
            context.enable_multithreading(False)
            manager.enable_ir_printing(
                print_before_all=dump_before,
                print_after_all=dump_after,
                print_module_scope=dumps.module_scope,
                print_after_change=dumps.only_changed,
                print_after_failure=dumps.only_failed,
                tree_printing_dir_path=dumps.folder,
                **{name: settings.output.print_options[name] for name in _DUMP_OPTIONS},
            )
        managers.append(manager)
    return managers


def _pass_names(names: frozenset[str]) -> set[str]:
    for name in sorted(names):
        if not is_pass(name):
            raise DriverError(f"cannot print the IR around '{name}': there is no such pass")
    return {part.name for name in names for part in our_passes.expand(Step(name))}


def _passes_in(step: Step, pipeline: Pipeline, context: ir.Context) -> Sequence[Step]:
    if step.name in OUR_PASSES:
        return [step]
    return parse_pipeline(str(_new_manager([step], pipeline, context))).steps


def _new_manager(steps: Sequence[Step], pipeline: Pipeline, context: ir.Context) -> PassManager:
    manager = PassManager(pipeline.anchor, context)
    for step in steps:
        if step.name in OUR_PASSES:
            our_passes.add(manager, step)
        else:
            _add_stock(manager, step, may_nest=pipeline.from_flags)
    return manager


def _add_stock(manager: PassManager, step: Step, may_nest: bool) -> None:
    try:
        manager.add(str(step))
    except ValueError as error:
        # The bindings have no implicit nesting, and only this message tells which op a pass needs.
        needed = re.search(r"restricted to '([^']+)'", str(error))
        if needed and may_nest:
            _add_stock(manager, replace(step, anchors=(*step.anchors, needed[1])), may_nest=False)
        elif not is_pass(step.name):
            raise DriverError(f"unknown pass '{step.name}'") from error
        else:
            raise DriverError("; ".join(filter(None, str(error).splitlines()))) from error
