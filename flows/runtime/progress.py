"""What the user sees while a flow works. It all goes to stderr; stdout is for results."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from pdm_core.tasks.scores import Score

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
LOG_EVERY_SECONDS = 20


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and a line now and then in a log. Yields the function to advance it."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    started = logged = time.monotonic()
    done = 0
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=total)

        def advance() -> None:
            nonlocal done, logged
            done += 1
            bar.advance(task)
            if not console.is_terminal and time.monotonic() - logged > LOG_EVERY_SECONDS:
                logged = time.monotonic()
                console.print(f"{title} ... {done / total:.0%}")

        yield advance
    console.print(f"{title} ({time.monotonic() - started:.1f} s)", style="dim")


def score_table(scores: list[Score]) -> Table:
    """The main metrics of each model; scores.csv has them all."""
    table = Table("task", "protocol", "model", "metric", "score", box=None)
    for score in scores:
        leading = "macro_f1" if score.protocol == "unseen_bearing" else "accuracy"
        if score.metric == leading or score.task == "life":
            table.add_row(*score[:4], str(score))
    return table
