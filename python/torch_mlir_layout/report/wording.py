"""The phrases that the table and the picture share."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from rich.filesize import decimal

from ..failures import numbered
from ..mlir.locations import Place
from .facts import Copies, Facts, Layer, Lowered, Permute
from .groups import any_index

_MOST_REASONS, _MOST_PLACES = 8, 3


def short_op(name: str) -> str:
    return name.removeprefix("torch.").removeprefix("aten.")


def shape_of(permute: Permute) -> str:
    return f"{permute.dtype}[{','.join('?' if size is None else str(size) for size in permute.shape)}]"


def order(dims: tuple[int, ...]) -> str:
    return f"({','.join(map(str, dims))})"


def count_of(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def nest_lines(report: Facts) -> list[str]:
    """How many layers have each nest, and then a line for each reason that others have none."""
    if not report.layers:
        return [f"The CPU back end fails: {report.layers_error}"] if report.layers_error else []
    nests = Counter(layer.nest for layer in report.layers if layer.nest)
    counts = ", ".join(f"{count} {nest}" for nest, count in nests.most_common())
    total = f"{nests.total()} of {count_of(len(report.layers), 'layer')}"
    left: dict[tuple[str, str | None], list[Layer]] = defaultdict(list)
    for layer in report.layers:
        if not layer.nest:
            left[layer.op, layer.reason].append(layer)
    lines = [
        f"No nest for {len(same)} {op}{_places(same)}: {reason}."
        for (op, reason), same in sorted(left.items(), key=lambda item: -len(item[1]))
    ]
    if hidden := len(lines[_MOST_REASONS:]):
        lines[_MOST_REASONS:] = [f"--json gives {count_of(hidden, 'more reason')}."]
    return [f"Loop nests on IREE: {total}" + (f" ({counts})" if counts else ""), *lines]


def _places(layers: list[Layer]) -> str:
    """Repeated layers share a name."""
    names = [any_index(one.layer) if layers[1:] else one.layer for one in layers]
    places = [Place(name, "").label or one.source for name, one in zip(names, layers, strict=True)]
    shown = list(dict.fromkeys(filter(None, places)))
    return f" in {', '.join(shown[:_MOST_PLACES])}{' and others' * bool(shown[_MOST_PLACES:])}" * bool(shown)


def summary(report: Facts) -> list[str]:
    moved = f"Bytes moved: {decimal(report.bytes_before)} -> {decimal(report.bytes_after)}"
    counts = [
        f"Permutes: {report.permutes_before} -> {report.permutes_after}",
        moved + (" (with an assumed size for dynamic dims)" if report.has_dynamic_sizes else ""),
        # Transposes are the permutes above, less those that move only unit dims.
        *_changes(report.copies_before, report.copies_after)[1:],
        *([f"Layouts: {words}"] if (words := layouts_in_words(report)) else []),
        *([f"Rewrites: {', '.join(report.rewrites)}"] if report.rewrites else []),
    ]
    if not report.lowered:
        return [*counts, "", *_advice(report)]
    advice = [] if report.lowered.ours.error else ["", *_advice(report)]
    heading = "Before the lowering, which adds and merges copies of its own, so that the counts may differ:"
    integers = [f"Quantization: {found}"] if (found := report.lowered.ours.quantization) else []
    return [*lowered_lines(report.lowered), *integers, *advice, "", heading, *counts]


def lowered_lines(lowered: Lowered) -> list[str]:
    name, stock, ours = lowered.output_type, lowered.stock, lowered.ours
    if ours.error:
        stock_line = "Nor does it without our passes." if stock.error else "Without our passes it does."
        return [f"The model does not lower to {name}: {ours.error}", stock_line]
    if stock.error:
        return [
            f"Lowered to {name} with our passes: {copies_in_words(ours.copies)}",
            f"Without them, {stock.error}",
        ]
    first, *others = _changes(stock.copies, ours.copies)
    return [f"Lowered to {name}, stock -> ours. {first}", *others]


def layouts_in_words(report: Facts) -> str:
    sides = {
        "argument": (report.input_layouts, report.argument_names),
        "result": (report.output_layouts, report.result_names),
    }
    ends = [
        (numbered(side, index, names), dims)
        for side, (orders, names) in sides.items()
        for index, dims in orders.items()
    ]
    states = defaultdict(list)
    for name, dims in report.state_layouts.items():
        if len(dims) > 1:
            states[dims].append(name)
    for dims, (first, *others) in states.items():
        ends.append((f"state {first}" + (f" and {len(others)} more" if others else ""), dims))
    return ", ".join(f"{end} in order {order(dims)}" for end, dims in ends)


def copies_in_words(copies: Mapping[str, Copies]) -> str:
    return ", ".join(
        f"{count_of(count, kind.replace('_', ' '))} ({decimal(size)})"
        for kind, (count, size) in copies.items()
        if count or kind == "transpose"
    )


def _changes(before: Mapping[str, Copies], after: Mapping[str, Copies]) -> list[str]:
    """A line for transposes, then one for each other kind that either side has."""
    return [
        f"{kind.replace('_', ' ').capitalize()}s: {old.count} -> {new.count} "
        f"({decimal(old.bytes)} -> {decimal(new.bytes)})"
        for kind, old in before.items()
        if (new := after[kind]).count or old.count or kind == "transpose"
    ]


def _advice(report: Facts) -> list[str]:
    """The two changes that would free the most bytes."""
    freed: Counter[str] = Counter()
    for permute in report.permutes:
        freed.update(dict.fromkeys(filter(None, permute.remedy.split(" or ")), permute.bytes))
    if best := (+freed).most_common(2):
        return [
            f"Worth trying: {remedy} may remove up to {decimal(size)} of permutes." for remedy, size in best
        ]
    if report.proven_minimal:
        return ["No option is known to remove more, and the plan is proven minimal."]
    return ["No option is known to remove more, but the plan is not proven minimal."]
