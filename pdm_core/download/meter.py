"""Progress in whole percents, for work whose size shows only once it has begun."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

# From a title and a number of steps to the function that takes one step.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


def silent(title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


@contextmanager
def meter(progress: Progress, title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar never moves back."""
    shown = 0

    def show(share: float) -> None:
        nonlocal shown
        while shown < int(100 * min(share, 1)):
            advance()
            shown += 1

    with progress(title, 100) as advance:
        yield show
        show(1)
