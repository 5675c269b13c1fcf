"""Markdown tables, progress bars and the `--models` option, for the demo and the benchmarks."""

import argparse
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from e2e.models import MODELS, Model


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print an aligned Markdown table whose first column is text and the rest figures."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for name, *figures in cells:
        print("|", " | ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]), "|")


def megabytes(count: int) -> str:
    return f"{count / 1e6:.2f}"


def add_models_option(
    parser: argparse.ArgumentParser, default: Sequence[str] = (), models: Mapping[str, Model] = MODELS
) -> None:
    parser.add_argument(
        "--models",
        nargs="+",
        choices=models,
        default=default or tuple(models),
        metavar="NAME",
        help=", ".join(models),
    )


def each_model(names: Sequence[str], models: Mapping[str, Model] = MODELS) -> Iterator[Model]:
    """Yield models under a progress bar on stderr, freeing each one's weights after its turn."""
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    # Redrawing only between models keeps a background thread out of the timings.
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=len(names))
        for done, name in enumerate(names):
            bar.update(task, description=name, completed=done, refresh=True)
            yield models[name]
            models[name].release()
