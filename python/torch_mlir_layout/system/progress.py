"""Shows which step of a long job is running, when standard error is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

Step = Callable[[str], None]


@contextmanager
def steps(total: int, is_shown: bool = True) -> Iterator[Step]:
    """Yield a function to call with the name of each of `total` steps as it starts."""
    console = Console(stderr=True)
    columns = (
        BarColumn(20),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    progress = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (is_shown and console.is_terminal),
    )
    task = progress.add_task("", total=total)

    def start(name: str) -> None:
        # Native code holds the interpreter lock, so the display may not get another turn for a while.
        progress.update(
            task, description=name, advance=1 if progress.tasks[0].description else 0, refresh=True
        )

    with progress:
        yield start
