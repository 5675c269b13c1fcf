"""Draws speed-ups as bars that grow left or right from 1."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .speedups import Quartiles

_COLOURS = ("#2a6fb0", "#e08a2c", "#3f9a5a")


def draw_speedups(series: dict[str, dict[str, Quartiles]], path: Path) -> None:
    """Draw one group of bars a model, ordered by the first series."""
    first = next(iter(series.values()))
    models = sorted(first, key=lambda model: first[model][1])
    figure = Figure(figsize=(7.5, 1.0 + len(models) * (0.13 + 0.14 * len(series))), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(series)
    for index, (label, results) in enumerate(series.items()):
        rows = [(row, *results[model]) for row, model in enumerate(models) if model in results]
        if not rows:
            continue
        places = [row + 0.4 - (index + 0.5) * height for row, *_ in rows]
        _, lows, medians, highs = zip(*rows, strict=True)
        lengths = [median - 1 for median in medians]
        axes.barh(places, lengths, height * 0.9, left=1, color=_COLOURS[index % len(_COLOURS)], label=label)
        axes.hlines(places, lows, highs, color="#333333", linewidth=0.8)
        for place, median, high in zip(places, medians, highs, strict=True):
            anchor = (max(high, 1), place)
            axes.annotate(f"{median:.2f}", anchor, (4, 0), textcoords="offset points", va="center", size=8)
    # On a log scale a gain and a loss of one size are equally long, and one outlier hides nothing.
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="#333333", linewidth=0.8)
    axes.set_yticks(range(len(models)), models)
    axes.set_xlabel("Speed against the fastest peer (median and quartiles)")
    axes.use_sticky_edges = False
    axes.margins(x=0.08, y=0.01)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.legend(loc="lower right", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.hashsalt": "speed"}):
        figure.savefig(path, dpi=150, metadata={"Date": None})
