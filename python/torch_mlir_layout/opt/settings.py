"""What a command line asks for. Each flag that the driver knows is read here, and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import arguments, stock
from .arguments import Flag
from .errors import DriverError
from .flags import Flags, one_of
from .library import is_pass
from .pipeline import Pipeline, Step, parse_pipeline

_SPLIT_MARKER = "// -----"
# Output flags that MLIR's Python bindings have no equivalent for.
_STOCK_PRINTER_FLAGS = (
    "elide-resource-data-from-bytecode",
    "emit-bytecode-producer",
    "mlir-print-elementsattrs-with-hex-if-larger",
    "mlir-print-unique-ssa-ids",
    "mlir-print-value-users",
    "verify-roundtrip",
)
_PRINT_SWITCHES = {
    "mlir-print-debuginfo": "enable_debug_info",
    "mlir-pretty-debuginfo": "pretty_debug_info",
    "mlir-print-op-generic": "print_generic_op_form",
    "mlir-print-local-scope": "use_local_scope",
    "mlir-use-nameloc-as-prefix": "use_name_loc_as_prefix",
    "mlir-print-assume-verified": "assume_verified",
    "mlir-print-skip-regions": "skip_regions",
}
_PRINT_LIMITS = {
    "mlir-elide-elementsattrs-if-larger": "large_elements_limit",
    "mlir-elide-resource-strings-if-larger": "large_resource_limit",
}


@dataclass(frozen=True)
class Output:
    bytecode: bool
    bytecode_version: int | None
    print_options: dict[str, Any]
    """Keywords of `Operation.print`."""
    stock_flags: tuple[str, ...]
    """All output flags, if only the stock tool can honour one of them; else empty."""


@dataclass(frozen=True)
class Dumps:
    """When to print the IR around passes."""

    before_all: bool
    after_all: bool
    before: frozenset[str]
    after: frozenset[str]
    only_changed: bool
    only_failed: bool
    module_scope: bool
    folder: str | None


@dataclass(frozen=True)
class Diagnostics:
    verify: str | None
    """Either "all" or "only-expected" to check them against the input's comments; None to print them."""
    verbosity: str
    notes: bool
    current_op: bool


@dataclass(frozen=True)
class Timing:
    display: str
    format: str


@dataclass(frozen=True)
class Settings:
    input_path: str
    output_path: str
    pipeline: Pipeline
    input_marker: str | None
    output_marker: str
    allow_unregistered: bool
    threads: bool
    verify_each: bool
    dump_pipeline: bool
    statistics: str | None
    timing: Timing | None
    output: Output
    dumps: Dumps
    diagnostics: Diagnostics


def parse_settings(words: Sequence[str]) -> Settings:
    items = list(arguments.split(words))
    paths = [item for item in items if isinstance(item, str)]
    flags = Flags([item for item in items if isinstance(item, Flag)])
    output_marker = flags.text("output-split-marker")
    statistics = flags.choice("mlir-pass-statistics-display", "pipeline", "list")
    timing = Timing(
        flags.choice("mlir-timing-display", "tree", "list"),
        flags.choice("mlir-output-format", "text", "json"),
    )
    flags.switch("color")  # Accepted for the sake of existing scripts; messages are always plain.
    return Settings(
        output_path=flags.text("o") or "-",
        input_marker=flags.optional_text("split-input-file", _SPLIT_MARKER),
        output_marker=_SPLIT_MARKER if output_marker is None else output_marker,
        allow_unregistered=flags.switch("allow-unregistered-dialect"),
        threads=not flags.switch("mlir-disable-threading"),
        verify_each=flags.switch("verify-each", default=True),
        dump_pipeline=flags.switch("dump-pass-pipeline"),
        statistics=statistics if flags.switch("mlir-pass-statistics") else None,
        timing=timing if flags.switch("mlir-timing") else None,
        output=_output(flags),
        dumps=_dumps(flags),
        diagnostics=_diagnostics(flags),
        # These come last: passes are the flags that are left, and an unknown flag's value looks like a path.
        pipeline=_pipeline(flags),
        input_path=_input_path(paths),
    )


def _input_path(paths: Sequence[str]) -> str:
    if len(paths) > 1:
        raise DriverError(f"expected one input file, but got {len(paths)}: {', '.join(paths)}")
    return paths[0] if paths else "-"


def _output(flags: Flags) -> Output:
    bytecode = flags.switch("emit-bytecode")
    version = flags.number("emit-bytecode-version")
    if version is not None and not bytecode:
        raise DriverError("--emit-bytecode-version needs --emit-bytecode")
    options = {
        **{keyword: flags.switch(name) for name, keyword in _PRINT_SWITCHES.items()},
        **{keyword: flags.number(name) for name, keyword in _PRINT_LIMITS.items()},
    }
    stock_flags = flags.named(*_STOCK_PRINTER_FLAGS)
    if stock_flags:
        stock_flags += flags.named(
            "emit-bytecode",
            "emit-bytecode-version",
            "allow-unregistered-dialect",
            *_PRINT_SWITCHES,
            *_PRINT_LIMITS,
        )
    return Output(bytecode, version, options, tuple(map(str, stock_flags)))


def _dumps(flags: Flags) -> Dumps:
    return Dumps(
        before_all=flags.switch("mlir-print-ir-before-all"),
        after_all=flags.switch("mlir-print-ir-after-all"),
        before=flags.names("mlir-print-ir-before"),
        after=flags.names("mlir-print-ir-after"),
        only_changed=flags.switch("mlir-print-ir-after-change"),
        only_failed=flags.switch("mlir-print-ir-after-failure"),
        module_scope=flags.switch("mlir-print-ir-module-scope"),
        folder=flags.text("mlir-print-ir-tree-dir"),
    )


def _diagnostics(flags: Flags) -> Diagnostics:
    verify = flags.optional_text("verify-diagnostics", "all")
    return Diagnostics(
        verify=verify and one_of("verify-diagnostics", verify, "all", "only-expected"),
        verbosity=flags.choice("mlir-diagnostic-verbosity-level", "remarks", "warnings", "errors"),
        notes=not flags.switch("mlir-disable-diagnostic-notes"),
        current_op=flags.switch("mlir-print-op-on-diagnostic", default=True) and not verify,
    )


def _pipeline(flags: Flags) -> Pipeline:
    text = flags.text(*arguments.PIPELINE_FLAGS)
    others = flags.unasked()
    for flag in others:
        if not is_pass(flag.name):
            if stock.has_flag(flag.name):
                raise DriverError(
                    f"--{flag.name} cannot be used with torch-mlir-layout's passes; "
                    "run those in a command of their own"
                )
            raise DriverError(f"unknown flag '{flag}'")
    if text is None:
        steps = tuple(Step(flag.name, flag.value or "") for flag in others)
        return Pipeline("builtin.module", steps, from_flags=True)
    if others:
        raise DriverError(f"--pass-pipeline cannot be used with a pass flag such as --{others[0].name}")
    return parse_pipeline(text)
