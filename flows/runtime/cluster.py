"""Jobs as Prefect tasks on Dask."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import certifi
import dask
import distributed
from dask.system import CPU_COUNT
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import SettingsContext, get_settings_context
from prefect.settings import PREFECT_API_SSL_CERT_FILE, Settings, get_current_settings
from prefect_dask import DaskTaskRunner

from flows.runtime.progress import progress
from flows.runtime.workers import worker_environment
from pdm_core.parallel import Job, Result
from pdm_core.storage import Location, write_text

if TYPE_CHECKING:
    from flows.runtime.vetting import Vetting

CHECK_SECONDS = 2
# Dask's checks on its own health would take some percent of each core, for no dashboard.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}
START_TRIES = 3
# The terminal sends it to workers too, but it is the flow that stops them.
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
QUIET_LOGGING = "import logging\nlogging.raiseExceptions = False"  # as in `cli.command`


@task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{title}")
def run_job(title: str, work: Callable[[], Result]) -> Result:
    return work()


class _ValidatedSettings(SettingsContext):
    """Sent as they are. Dumping them and validating them again is most of a task's cost."""

    def serialize(self, include_secrets: bool = True) -> dict[str, Any]:
        return {"profile": self.profile, "settings": self.settings}


class DaskWorkers:
    """`pdm_core.parallel.Workers` on a cluster. A local one starts only when there is work.

    The workers of an existing one must be able to read `shared`, by default `scratch`.
    """

    def __init__(
        self,
        scheduler: str | None,
        scratch: Path,
        cleanup: ExitStack,
        shared: Location | None = None,
    ) -> None:
        self._scheduler, self._scratch, self._cleanup = scheduler, scratch, cleanup
        self._vetting: Vetting | None = None
        if scheduler:  # an unfit cluster should fail now, not after the ingest
            from flows.runtime.vetting import vetted

            client, api = self._runner.client, str(get_current_settings().api.url)
            self._vetting = cleanup.enter_context(vetted(client, scheduler, shared or scratch, api))

    @property
    def count(self) -> int:
        if not self._vetting:
            return CPU_COUNT
        self._vetting.check()
        return max(1, sum(self._runner.client.nthreads().values()))

    def map(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], title: str
    ) -> Iterator[tuple[Job, Result | Exception]]:
        if not jobs:
            return
        queue = iter(jobs)
        running: dict[distributed.Future, Job] = {}
        finishing: SimpleQueue[distributed.Future] = SimpleQueue()

        # Handing out one job per free worker keeps the caller's order, which is longest first.
        def submit() -> None:
            for job in islice(queue, max(0, self.count - len(running))):
                # Bound, or Prefect would search every field of the job for futures.
                work = partial(function, job)
                future = self._submit(title, work)
                running[future] = job
                future.add_done_callback(finishing.put)

        with progress(title, len(jobs)) as advance:
            submit()
            while running:
                try:
                    job = running.pop(future := finishing.get(timeout=CHECK_SECONDS))
                except Empty:
                    submit()  # workers may have joined, or all have left
                    continue
                submit()  # before the result counts: this examines any worker that is new
                try:
                    result: Any = future.result().result()  # Dask's is Prefect's final state
                except Exception as error:  # also when the job kills every worker it lands on
                    result = error
                advance()
                yield job, result

    def _submit(self, title: str, work: Callable[[], object]) -> distributed.Future:
        """Not as a pure function: Dask would pickle it several times over, only to name it."""
        client, parameters = self._runner.client, {"title": title, "work": work}
        with _ValidatedSettings(profile=get_settings_context().profile, settings=self._settings):
            return client.submit(run_job, parameters=parameters, return_type="state", pure=False)

    @cached_property
    def _settings(self) -> Settings:
        """Each task loads all trusted certificates twice. For plain HTTP, any one will do."""
        settings = get_current_settings()
        if self._scheduler or not str(settings.api.url).startswith("http://"):
            return settings
        only = self._scratch / "certificate.pem"
        write_text(only, "".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2]))
        return settings.copy_with_update({PREFECT_API_SSL_CERT_FILE: str(only)})

    @cached_property
    def _runner(self) -> DaskTaskRunner:
        address = self._scheduler or self._cleanup.enter_context(
            local_cluster(CPU_COUNT, self._scratch)
        )
        runner = DaskTaskRunner(
            address=address, client_kwargs={"timeout": 5 if self._scheduler else 10}
        )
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
    environment = dask.config.get(setting) | worker_environment(scratch)
    with (
        dask.config.set({setting: environment, "temporary-directory": str(scratch)} | UNWATCHED),
        _started(workers) as cluster,
    ):
        yield cluster.scheduler_address


def _started(workers: int) -> distributed.LocalCluster:
    """Dask replaces a killed worker, but gives up the whole cluster if it was still starting."""
    for _ in range(START_TRIES):
        try:
            return distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,  # there is nothing to spill, so a paused worker would never resume
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                preload=[IGNORE_CTRL_C, QUIET_LOGGING],
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            cause = error.__cause__ or error
    raise ConnectionError(f"the Dask workers did not start ({cause!r})")
