"""What the user sees while a flow works. It all goes to stderr; stdout is for results."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from pdm_core.parallel import InProcess, Job, Result
from pdm_core.tasks.scores import Score

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
LOG_EVERY_SECONDS = 20
SCORE_COLUMNS = ("task", "protocol", "model", "metric", "score")
# Each is told the title and the share that is done, at every step.
watchers: list[Callable[[str, float], None]] = []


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

        def tell() -> None:
            for watcher in watchers:
                watcher(title, done / max(total, 1))

        def advance() -> None:
            nonlocal done, logged
            done += 1
            bar.advance(task)
            tell()
            if not console.is_terminal and time.monotonic() - logged > LOG_EVERY_SECONDS:
                logged = time.monotonic()
                console.print(f"{title} ... {done / total:.0%}")

        tell()
        yield advance
    console.print(f"{title} ({time.monotonic() - started:.1f} s)", style="dim")


class Here(InProcess):
    """Jobs in the flow's own process, with progress if there are several."""

    def map(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], title: str
    ) -> Iterator[tuple[Job, Result | Exception]]:
        with progress(title, len(jobs)) if len(jobs) > 1 else nullcontext(lambda: None) as advance:
            for finished in super().map(function, jobs, title):
                advance()
                yield finished


def main_scores(scores: list[Score]) -> Iterator[tuple[str, ...]]:
    """The main metrics of each model, as SCORE_COLUMNS; scores.csv has them all."""
    for score in scores:
        leading = "macro_f1" if score.protocol == "unseen_bearing" else "accuracy"
        if score.metric == leading or score.task == "life":
            yield (*score[:4], str(score))


def score_table(scores: list[Score]) -> Table:
    table = Table(*SCORE_COLUMNS, box=None)
    for row in main_scores(scores):
        table.add_row(*row)
    return table
