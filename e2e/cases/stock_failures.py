"""The cases on which torch-mlir fails without our passes. The tests check that each still does.

An entry is a case's name, or for one import mode alone, "name/mode".
"""

from .case import Case

NOT_LOWERED = {
    "raw": {"unbind_and_stack/undecomposed"},
    "backend": {"unbind_and_stack/undecomposed"},
    "tosa": {
        "dynamic_cat",
        "dynamic_channels",
        "dynamic_interleave",
        "dynamic_size_is_read",
        "dynamic_tokens",
        "nearest_resize_between/undecomposed",
        "roll",
        "shuffle_dynamic_channels",
        "shuffle_dynamic_image",
        "unbind_and_stack/undecomposed",
    },
    "stablehlo": {
        "nearest_resize_between",
        "shuffle_dynamic_channels",
        "unbind_and_stack/undecomposed",
    },
}
"""To linalg from raw and from backend IR, and to the other targets."""

RESCUED = {"raw": set(), "backend": set(), "tosa": {"roll"}, "stablehlo": {"nearest_resize_between"}}
"""Those of them that lower with our passes."""

STABLEHLO_NOT_RUN = {
    "bool_constant",
    "dynamic_channels",
    "dynamic_interleave",
    "dynamic_tokens",
    "shuffle_dynamic_image",
    "slice_scatter",
    "sort",
    "topk",
}
"""These lower to StableHLO ops that have no way on to linalg."""


def is_listed(entries: set[str], case: Case, mode: str) -> bool:
    return not entries.isdisjoint({case.name, f"{case.name}/{mode}"})
