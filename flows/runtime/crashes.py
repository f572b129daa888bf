"""A killed flow cannot report its end, so whoever comes next does."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from pdm_core import Workspace
from pdm_core.storage import digest

CAUSE = "Its process ended without finishing the run."


def crash_abandoned_runs(tag: str | None = None) -> None:
    """Mark unfinished runs as crashed: those with the tag, or all on a server just started."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.states import Crashed

    unfinished = FlowRunFilter.model_validate(
        {
            "state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}},
            "tags": {"all_": [tag]} if tag else None,
        }
    )
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=unfinished):
            client.set_flow_run_state(run.id, Crashed(message=CAUSE), force=True)


@contextmanager
def sole_run(workspace: Workspace) -> Iterator[None]:
    """Tag this run while it holds the workspace's lock. Any other with the tag must be dead."""
    from prefect.client.orchestration import get_client
    from prefect.runtime import flow_run

    tag = f"holds-{digest(socket.gethostname(), str(workspace.path))[:8]}"
    crash_abandoned_runs(tag)
    with get_client(sync_client=True) as client:
        tags = client.read_flow_run(flow_run.id).tags
        client.update_flow_run(flow_run.id, tags=[*tags, tag])
        try:
            yield
        finally:
            client.update_flow_run(flow_run.id, tags=tags)
