"""Each flow as an importable Prefect flow, whose form is its options model."""

from typing import Any

from deployments.ticks import cancel_overdue_ticks
from flows import assess, diagnosis, download, full, ingest, life, retune, stages
from flows.runtime import Options
from flows.runtime.disk import naming_a_full_disk
from flows.runtime.recovery import recoverable
from flows.runtime.services import writing_in_turn
from flows.runtime.session import Body, run_session
from pdm_core import Workspace

# isort: split
from prefect import Flow, get_run_logger  # after `flows`, which turns telemetry off


def _as_flow(name: str, model: type[Options], body: Body) -> Flow[..., None]:
    def run(options: Any) -> None:
        workspace = Workspace(options.workspace_folder())
        with (
            naming_a_full_disk(workspace),
            writing_in_turn(workspace, get_run_logger().info),
            recoverable(workspace),
        ):
            cancel_overdue_ticks()
            run_session(workspace, options, body)

    run.__annotations__["options"] = model
    # A run's process finds its flow again under this name in this module.
    run.__name__ = run.__qualname__ = f"{name}_flow"
    return Flow(run, name=name, description=model.__doc__, persist_result=False)


assess_flow = _as_flow("assess", assess.AssessOptions, assess.assess)
diagnosis_flow = _as_flow("diagnosis", diagnosis.DiagnosisOptions, diagnosis.diagnosis)
download_flow = _as_flow("download", download.DownloadOptions, download.download)
full_flow = _as_flow("full", full.FullOptions, full.full)
ingest_flow = _as_flow("ingest", ingest.IngestOptions, ingest.ingest)
life_flow = _as_flow("life", life.LifeOptions, life.life)
retune_flow = _as_flow("retune", retune.RetuneOptions, retune.retune)
stages_flow = _as_flow("stages", stages.StagesOptions, stages.stages)

FLOWS = [value for value in list(globals().values()) if isinstance(value, Flow)]
