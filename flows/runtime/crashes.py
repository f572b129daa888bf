"""A killed flow cannot report its end to Prefect, so whoever comes next does."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from pdm_core import Workspace
from pdm_core.storage import digest

CAUSE = "Its process ended without finishing the run."
UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
ENDED = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
# The server stores task runs in batches, so one that has finished may not show it yet.
LAG_SECONDS = 20


def holder_tag(workspace: Workspace) -> str:
    """Marks the runs of whoever holds this workspace's lock, on servers that others use too."""
    return f"holds-{digest(socket.gethostname(), str(workspace.path))[:8]}"


def crash_abandoned_runs(tag: str | None = None, but: object = None) -> None:
    """Mark unfinished runs as crashed: those with the tag, or all on a server just started."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.states import Crashed

    tagged = {"tags": {"all_": [tag]}} if tag else {}
    unfinished = FlowRunFilter.model_validate({"state": UNFINISHED, **tagged})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=unfinished):
            if str(run.id) != but:
                client.set_flow_run_state(run.id, Crashed(message=CAUSE), force=True)
                _crash_tasks(client, {"id": {"any_": [str(run.id)]}})
        _crash_tasks(client, _ended(LAG_SECONDS) | tagged if tag else {"state": ENDED})


def crash_stray_tasks() -> None:
    """Mark the task runs that a flow left behind when it was stopped, or lost with a worker."""
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        _crash_tasks(client, _ended(LAG_SECONDS))


@contextmanager
def sole_run(workspace: Workspace) -> Iterator[None]:
    """Tag this run while it holds the workspace's lock. Any other with the tag must be dead."""
    from prefect.client.orchestration import get_client
    from prefect.context import TagsContext
    from prefect.runtime import flow_run

    tag = holder_tag(workspace)
    crash_abandoned_runs(tag, but=flow_run.id)
    # A task that inherited the tag would ask the server whether it has a concurrency limit.
    with get_client(sync_client=True) as client, TagsContext(current_tags=set()):
        tags = client.read_flow_run(flow_run.id).tags
        if tag in tags:  # from the command line, a run holds the lock from its start to its end
            yield
            return
        client.update_flow_run(flow_run.id, tags=[*tags, tag])
        try:
            yield
        finally:
            client.update_flow_run(flow_run.id, tags=tags)


def _ended(seconds_ago: float) -> dict[str, Any]:
    then = datetime.now(UTC) - timedelta(seconds=seconds_ago)
    return {"state": ENDED, "end_time": {"before_": then.isoformat()}}


def _crash_tasks(client: Any, flow_runs: dict[str, Any]) -> None:
    query = {"flow_runs": flow_runs, "task_runs": {"state": UNFINISHED}}
    crashed = {"state": {"type": "CRASHED", "message": CAUSE}, "force": True}
    for task in client.request("POST", "/task_runs/filter", json=query).json():
        client.request("POST", "/task_runs/{id}/set_state", path_params=task, json=crashed)
