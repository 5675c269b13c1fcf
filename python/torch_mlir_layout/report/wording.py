"""The phrases that the table and the picture share."""

import re

from rich.filesize import decimal

from .facts import Facts, Permute


def short_op(name: str) -> str:
    return name.removeprefix("torch.").removeprefix("aten.")


def any_index(layer: str) -> str:
    """`blocks.3.norm` becomes `blocks.*.norm`, the name that its repeats share."""
    return re.sub(r"(?<![A-Za-z\d])\d+(?![A-Za-z\d])", "*", layer)


def shape_of(permute: Permute) -> str:
    return f"{permute.dtype}[{','.join('?' if size is None else str(size) for size in permute.shape)}]"


def order(dims: tuple[int, ...]) -> str:
    return f"({','.join(map(str, dims))})"


def summary(report: Facts) -> list[str]:
    moved = f"Bytes moved: {decimal(report.bytes_before)} -> {decimal(report.bytes_after)}"
    return [
        f"Permutes: {report.permutes_before} -> {report.permutes_after}",
        moved + (" (with an assumed size for dynamic dims)" if report.has_dynamic_sizes else ""),
        "The plan is proven minimal." if report.proven_minimal else "The plan is not proven minimal.",
    ]
