"""The deployments on a work pool, where runs wait while its worker is down."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from deployments.catalog import FLOWS
from flows.runtime import Options
from flows.runtime.prefect_server import check_server
from flows.runtime.recovery import recover_if_free
from pdm_core import Workspace

# isort: split
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker


def work(pool: str) -> NoReturn:
    """Deploy every flow to the pool, and become its worker. Schedules made in the UI stay."""
    check_server()
    # A worker that was killed took its run along, which would stay "Running" until the next one.
    recover_if_free(Workspace(Options.model_validate({}).workspace))
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(
            WorkPoolCreate(name=pool, type=ProcessWorker.type, base_job_template=template)
        )
    for flow in FLOWS:
        deployment: Any = flow.to_deployment(
            pool,
            work_pool_name=pool,
            entrypoint_type=EntrypointType.MODULE_PATH,
            # Or a run starts in a temporary folder, and a relative workspace is deleted with it.
            job_variables={"working_dir": str(Path.cwd())},
        )
        # Sent as an empty list, this would delete the schedules that exist.
        deployment.model_fields_set.discard("schedules")
        deployment.apply()
    # One run at a time, since they share a workspace.
    worker = ["worker", "start", "--pool", pool, "--limit", "1", "--with-healthcheck"]
    os.execv(sys.executable, [sys.executable, "-m", "prefect", *worker])
