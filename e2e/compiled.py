"""Compiles as a user does, and keeps the report that `compile` and `export` do not return."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from unittest import mock

from torch_mlir import ir

from torch_mlir_layout import Report, api, compiler, pipeline
from torch_mlir_layout.options import Options


def with_report(way_in: Callable[..., Any], *args: Any, **keywords: Any) -> tuple[Any, Report]:
    reports = []

    def compile_model(model: Any, options: Options, *rest: Any) -> compiler.Compiled:
        compiled = compiler.compile_model(model, replace(options, explains=True), *rest)
        reports.append(compiled.report)
        return compiled

    with mock.patch.object(api, "compile_model", compile_model):
        return way_in(*args, **keywords), reports[0]


@contextmanager
def channels_last_at_any_size() -> Iterator[None]:
    """Gives tiny layers the channels last that those of a real model get."""
    to_native = Options.to_native

    def without_threshold(options: Options, *names) -> Any:
        settings = to_native(options, *names)
        settings.min_channels_last_work = 0
        return settings

    with mock.patch.object(Options, "to_native", without_threshold):
        yield


def run_slice(
    module: ir.Module, stages: pipeline.Slice, output_type: str = "torch", **options: Any
) -> ir.Module:
    pipeline.run(module, Options.of(output_type, **options), stages)
    return module


def with_shuffles_decomposed(module: ir.Module) -> ir.Module:
    return run_slice(module, pipeline.named("decompose-shuffles"))


def lowered_with_float64(module: ir.Module, output_type: str) -> ir.Module:
    """Like `lowering.lower`, for a baseline or a fuzzed program whose float64 TOSA would refuse."""
    return run_slice(module, pipeline.between("repair-again", "tidy"), output_type)


def as_stock(module: ir.Module, output_type: str) -> ir.Module:
    """What torch-mlir makes of raw or backend IR without the plugin."""
    pipeline.run(module, *pipeline.as_stock(Options.of(output_type)))
    return module
