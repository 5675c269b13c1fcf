"""The plugin's op table, with names as the fuzzer writes them."""

from functools import cache

from torch_mlir_layout._extension import native


@cache
def rows() -> dict[str, dict[str, str]]:
    return {row["name"].removeprefix("torch."): row for row in native.op_table()}


def is_barrier(op: str) -> bool:
    return rows()[op]["kind"] == "barrier"
