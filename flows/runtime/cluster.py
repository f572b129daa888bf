"""Jobs as Prefect tasks on Dask."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import dask
import distributed
from dask.system import CPU_COUNT
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect_dask import DaskTaskRunner

from flows.runtime.progress import progress
from pdm_core.parallel import Job, Result
from pdm_core.storage import Location

WORKER_ENVIRONMENT = {
    "POLARS_MAX_THREADS": 1,
    # By default Dask has glibc hand freed memory straight back to the system. Every tensor of
    # every training step then faults its pages in again, which can double a trial's time.
    "MALLOC_TRIM_THRESHOLD_": 2**28,
    "MALLOC_MMAP_THRESHOLD_": 2**25,
}
# The terminal sends it to workers too, but it is the flow that stops them.
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


@task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{title}")
def run_job(title: str, work: Callable[[], Result]) -> Result:
    return work()


class DaskWorkers:
    """`pdm_core.parallel.Workers` on a cluster. A local one starts only when there is work."""

    def __init__(
        self,
        scheduler: str | None,
        scratch: Path,
        cleanup: ExitStack,
        shared: Location | None = None,
    ) -> None:
        self._scheduler, self._scratch, self._cleanup = scheduler, scratch, cleanup
        if scheduler:
            self._runner  # noqa: B018 - a wrong address should fail now, not after the ingest

    @property
    def count(self) -> int:
        return (
            max(1, sum(self._runner.client.nthreads().values())) if self._scheduler else CPU_COUNT
        )

    def map(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], title: str
    ) -> Iterator[tuple[Job, Result | Exception]]:
        if not jobs:
            return
        queue = iter(jobs)
        running = {}
        finishing = distributed.as_completed(loop=self._runner.client.loop, raise_errors=False)

        # Handing out one job per free worker keeps the caller's order, which is longest first.
        def submit(count: int) -> None:
            for job in islice(queue, count):
                # Bound, or Prefect would search every field of the job for futures.
                work = partial(function, job)
                future = self._runner.submit(run_job, {"title": title, "work": work})
                running[future.wrapped_future] = job, future
                finishing.add(future.wrapped_future)

        with progress(title, len(jobs)) as advance:
            submit(self.count)
            for finished in finishing:
                submit(1)
                job, future = running.pop(finished)
                try:
                    result: Any = future.result()
                except Exception as error:  # also when the job kills every worker it lands on
                    result = error
                advance()
                yield job, result

    @cached_property
    def _runner(self) -> DaskTaskRunner:
        address = self._scheduler or self._cleanup.enter_context(
            local_cluster(CPU_COUNT, self._scratch)
        )
        runner = DaskTaskRunner(address=address, client_kwargs={"timeout": 10})
        self._cleanup.enter_context(runner)
        try:
            client = runner.client
        except (OSError, ValueError) as error:
            raise ConnectionError(f"--scheduler {address}: no Dask scheduler ({error})") from None
        # Closing first drops unfinished jobs; the runner would wait for them.
        self._cleanup.callback(client.close)
        return runner


@contextmanager
def local_cluster(workers: int, scratch: Path) -> Iterator[str]:
    """Single-threaded workers on loopback, with their files in `scratch`. Yields the address."""
    setting = "distributed.nanny.pre-spawn-environ"
    environment = dask.config.get(setting) | WORKER_ENVIRONMENT | {"KERAS_HOME": str(scratch)}
    with (
        dask.config.set({setting: environment, "temporary-directory": str(scratch)}),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            preload=[IGNORE_CTRL_C],
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster.scheduler_address
