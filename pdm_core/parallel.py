"""The seam between the library and whatever runs its jobs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers(Protocol):
    """Runs independent jobs. The flows supply a Dask cluster; a notebook can use `InProcess`."""

    @property
    def count(self) -> int:
        """How many jobs can run at once."""

    def map(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], title: str
    ) -> Iterator[tuple[Job, Result | Exception]]:
        """Yield each job with its result, or with its error, as it finishes."""


class InProcess:
    """Runs jobs one after another in this process."""

    count = 1

    def map(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], title: str
    ) -> Iterator[tuple[Job, Result | Exception]]:
        for job in jobs:
            try:
                yield job, function(job)
            except Exception as error:
                yield job, error
