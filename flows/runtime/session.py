"""One run of a flow: its workspace, services and results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flows.runtime.artifacts import RunPage, run_page
from flows.runtime.crashes import crash_abandoned_runs, holder_tag, sole_run
from flows.runtime.disk import naming_a_full_disk
from flows.runtime.options import Options, SourceOptions
from flows.runtime.prefect_server import prefect_server
from flows.runtime.progress import Here, console, score_table
from flows.runtime.recovery import recoverable
from flows.runtime.services import writing
from flows.runtime.workers import forked_workers
from pdm_core import InputError, Workspace
from pdm_core.lake import Ingested, MachineTables, ingest
from pdm_core.parallel import Workers
from pdm_core.readers import discover
from pdm_core.report import Section, publish
from pdm_core.report.data import data_section
from pdm_core.tracking import Champions, Store, study
from pdm_core.trials import Lab

if TYPE_CHECKING:
    from pdm_core.tasks.predictor import Predictor

SHOWN_LINES = 50
# Below this, starting a cluster costs about as much time as it saves, and triples the memory.
ALONE_BYTES = 2**30
Body = Callable[[Any, "Session"], None]  # a flow's work, given its options


@dataclass
class Session:
    workspace: Workspace
    workers: Workers
    store: Store
    settle_seconds: int = 0
    is_private: bool = False  # whether the Prefect server ends with this flow
    page: RunPage = field(default_factory=RunPage)
    has_cluster: bool = False  # whether there is one, or will be, whatever the ingest does
    ingests: list[Ingested] = field(default_factory=list)
    _ingested: dict[Path, list[MachineTables]] = field(default_factory=dict)
    _study_id: str = ""

    @property
    def champions(self) -> Champions:
        return Champions(self.store)

    def say(self, text: str) -> None:
        """Tell the user, on the terminal and in the Prefect run's log."""
        from prefect import get_run_logger

        console.print(text)
        get_run_logger().info("%s", text)
        self.page.lines.append(text)

    def show(self, result: str) -> None:
        """Print a result, and keep it for the Prefect run's summary."""
        print(result)
        self.page.lines.append(result)

    def ingest(self, source: Path) -> list[MachineTables]:
        """Bring the lake up to date. A broken machine fails the flow, but only at its end."""
        if source in self._ingested:
            return self._ingested[source]
        lake, alone_bytes = self.workspace.lake, None if self.has_cluster else ALONE_BYTES
        ingested = ingest(lake, source, self.workers, self.settle_seconds, Here(), alone_bytes)
        self.ingests.append(ingested)
        lines = ingested.summary()
        self.say("\n".join(lines[:SHOWN_LINES]))
        if len(lines) > SHOWN_LINES:
            self.say(f"... and {len(lines) - SHOWN_LINES} more")
        self.publish(data_section(self.ingests))
        return self._ingested.setdefault(source, ingested.machines)

    @contextmanager
    def study(self, name: str, params: Mapping[str, object]) -> Iterator[Lab]:
        """A lab under one MLflow run. `params` holds `repeats` and all that decides results."""
        from prefect.runtime import flow_run

        # More repeats extend a study: as a parameter they would log its searches all over again.
        settings = dict(params)
        tags = {"prefect.flow_run_id": str(flow_run.id), "repeats": str(settings.pop("repeats"))}
        with study(self.store, name, settings, tags, holder_tag(self.workspace)) as run:
            self._study_id = run.id
            self.page.link_study(name, self.store.link(run.id))
            lab = Lab(self.workspace.trials, self.workers, run, (name,))
            yield lab
        for error in sorted(set(lab.failures.values())):
            self.say(f"a trial failed and was passed over: {error}")

    def register(self, predictor: Predictor, profile: str, contested: bool = False) -> None:
        """Register a model that the latest study trained."""
        self.say(self.champions.register(predictor, profile, self._study_id, contested))

    def publish(self, section: Section) -> None:
        """Replace this flow's part of the report, and show its scores."""
        publish(self.workspace.reports, section)
        if section.scores:
            self.page.scores += section.scores
            console.print(score_table(section.scores), soft_wrap=False)
            if section.simulated:
                self.say("These scores are on simulated data.")


def run_flow(name: str, options: Options, body: Body) -> None:
    """Start what the flow needs, run it under Prefect, and stop all that was started."""
    workspace = Workspace(options.workspace_folder())
    for source in options.sources():
        discover(source)  # a folder with no machine is refused before any server starts
    trains_here = options.trains and not options.scheduler
    with (
        naming_a_full_disk(workspace),
        writing(workspace),
        recoverable(workspace),
        prefect_server(workspace) as (wait_for_server, is_private),
        forked_workers(workspace.path / "dask") if trains_here else nullcontext(),
    ):
        console.print(f"Starting flows.{name} in {workspace.path}", style="dim")
        from prefect import flow, tags

        # Parameters travel with every task, so they are plain values, there for the UI to show.
        @flow(name=name, description=type(options).__doc__, persist_result=False)
        def run(settings: dict[str, Any]) -> None:
            run_session(workspace, options, body, is_private)

        if is_private and options.trains:  # there is time for it while the server starts
            Store(workspace).prepare()
        wait_for_server()
        if is_private:
            crash_abandoned_runs()
        with tags(holder_tag(workspace)):
            run(options.model_dump(mode="json"))


def run_session(
    workspace: Workspace, options: Options, body: Body, is_private: bool = False
) -> None:
    """The inside of every Prefect flow. The caller holds the workspace's lock."""
    from flows.runtime.cluster import DaskWorkers

    settle_seconds = options.settle_seconds if isinstance(options, SourceOptions) else 0
    store = Store(workspace)
    with sole_run(workspace), run_page(workspace, is_private) as page:
        store.check()
        with ExitStack() as cleanup:
            scratch = workspace.path / "dask"
            workers = DaskWorkers(options.scheduler, scratch, cleanup, workspace.datasets)
            session = Session(workspace, workers, store, settle_seconds, is_private, page)
            session.has_cluster = options.trains or bool(options.scheduler)
            body(options, session)
        if session.ingests:
            page.link_report()
            session.say(f"Report: {workspace.reports / 'report.html'}")
        if broken := [machine for each in session.ingests for machine in each.broken]:
            raise InputError(f"left out, for the causes above: {', '.join(broken)}")
