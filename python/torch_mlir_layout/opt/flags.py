"""The stock flags that the driver knows, other than passes, and the values that each takes."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

# Each flag maps to its keyword of `Operation.print`.
PRINT_SWITCHES = {
    "mlir-print-debuginfo": "enable_debug_info",
    "mlir-pretty-debuginfo": "pretty_debug_info",
    "mlir-print-op-generic": "print_generic_op_form",
    "mlir-print-local-scope": "use_local_scope",
    "mlir-use-nameloc-as-prefix": "use_name_loc_as_prefix",
    "mlir-print-assume-verified": "assume_verified",
    "mlir-print-skip-regions": "skip_regions",
}
PRINT_LIMITS = {
    "mlir-elide-elementsattrs-if-larger": "large_elements_limit",
    "mlir-elide-resource-strings-if-larger": "large_resource_limit",
}
# Output flags that MLIR's Python bindings have no equivalent for.
_STOCK_SWITCHES = ("elide-resource-data-from-bytecode", "verify-roundtrip")
_STOCK_SWITCHES_TO_PRINT = ("mlir-print-unique-ssa-ids", "mlir-print-value-users")
_STOCK_TEXTS = ("emit-bytecode-producer", "mlir-print-elementsattrs-with-hex-if-larger")
STOCK_PRINTER = (*_STOCK_SWITCHES, *_STOCK_SWITCHES_TO_PRINT, *_STOCK_TEXTS)

_SPLIT_MARKER = "// -----"
_DUMPS = ("before-all", "after-all", "after-change", "after-failure", "module-scope")
_SWITCHES = {
    **dict.fromkeys((*PRINT_SWITCHES, *_STOCK_SWITCHES, *_STOCK_SWITCHES_TO_PRINT), False),
    **dict.fromkeys((f"mlir-print-ir-{name}" for name in _DUMPS), False),
    **dict.fromkeys(("allow-unregistered-dialect", "color", "dump-pass-pipeline", "emit-bytecode"), False),
    **dict.fromkeys(("mlir-disable-diagnostic-notes", "mlir-disable-threading"), False),
    **dict.fromkeys(("mlir-pass-statistics", "mlir-timing"), False),
    **dict.fromkeys(("mlir-print-op-on-diagnostic", "verify-each"), True),
}
# The first choice is the default.
_CHOICES = {
    "mlir-diagnostic-verbosity-level": ("remarks", "warnings", "errors"),
    "mlir-output-format": ("text", "json"),
    "mlir-pass-statistics-display": ("pipeline", "list"),
    "mlir-timing-display": ("tree", "list"),
}
_NUMBERS = ("emit-bytecode-version", *PRINT_LIMITS)
_LISTS = ("mlir-print-ir-after", "mlir-print-ir-before")
_WITH_A_VALUE = {
    **dict.fromkeys((*_NUMBERS, *_STOCK_TEXTS, "mlir-print-ir-tree-dir", "pass-pipeline")),
    **dict.fromkeys(_LISTS, ()),
    **{name: choices[0] for name, choices in _CHOICES.items()},
    "o": "-",
    "output-split-marker": _SPLIT_MARKER,
}
# What these mean when they stand alone.
_BARE = {"split-input-file": _SPLIT_MARKER, "verify-diagnostics": "all"}
DEFAULTS: dict[str, Any] = {**_SWITCHES, **_WITH_A_VALUE, **dict.fromkeys(_BARE)}

# These take the next word as their value when they have no "=". Only the stock tool acts on the latter ones.
NEED_A_VALUE = {
    *_WITH_A_VALUE,
    *("irdl-file", "load-dialect-plugin", "load-pass-plugin", "log-actions-to", "log-mlir-actions-filter"),
    *("mlir-debug-counter", "mlir-generate-reproducer", "mlir-pass-pipeline-crash-reproducer"),
    *("profile-actions-to", "remark-format", "remark-policy", "remarks-output-file"),
    *(f"remarks-filter{kind}" for kind in ("", "-analyse", "-failed", "-missed", "-passed")),
}

Values = dict[str, Any]
"""The value of every flag in `DEFAULTS`, by name."""


class Flag(NamedTuple):
    name: str
    value: str | None

    def __str__(self) -> str:
        name = f"-{self.name}" if len(self.name) == 1 else f"--{self.name}"
        return name if self.value is None else f"{name}={self.value}"


def read_values(flags: Sequence[Flag]) -> Values:
    values = dict(DEFAULTS)
    for flag in flags:
        if flag.name in values:
            value = _read(*flag)
            values[flag.name] = (*values[flag.name], *value.split(",")) if flag.name in _LISTS else value
    if values["emit-bytecode-version"] is not None and not values["emit-bytecode"]:
        raise ValueError("--emit-bytecode-version needs --emit-bytecode")
    return values


def print_options(values: Values) -> dict[str, Any]:
    return {keyword: values[name] for name, keyword in (PRINT_SWITCHES | PRINT_LIMITS).items()}


def parse_boolean(what: str, value: str | None) -> bool:
    if value not in (None, "", "1", "true", "True", "TRUE", "0", "false", "False", "FALSE"):
        raise ValueError(f"{what} takes true or false, not '{value}'")
    return not value or value[0] in "1tT"


def _read(name: str, value: str | None) -> Any:
    if name in _SWITCHES:
        return parse_boolean(f"--{name}", value)
    if name in _BARE:
        value = value or _BARE[name]
    if value is None:
        raise ValueError(f"{Flag(name, None)} needs a value")
    choices = ("all", "only-expected") if name == "verify-diagnostics" else _CHOICES.get(name)
    if choices and value not in choices:
        raise ValueError(f"--{name} takes {' or '.join(choices)}, not '{value}'")
    return _read_number(name, value) if name in _NUMBERS else value


def _read_number(name: str, text: str) -> int:
    """As in LLVM, a prefix gives the base, and a leading zero means octal."""
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,15}|0[bB][01]{1,60}|0o?[0-7]{1,20}|0|[1-9][0-9]{0,17}", text):
        return int(text, 8 if text.isdecimal() and text[0] == "0" else 0)
    raise ValueError(f"--{name} takes a whole number of up to 18 digits, not '{text}'")
