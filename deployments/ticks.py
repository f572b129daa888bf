"""Keeps a schedule's runs from piling up behind a long one."""

from datetime import UTC, datetime


def cancel_overdue_ticks() -> None:
    """Cancel the ticks of this run's schedule that are due too: this run does their work."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.context import FlowRunContext
    from prefect.states import Cancelled

    context = FlowRunContext.get()
    if not context or not (own := context.flow_run) or not own.auto_scheduled:
        return
    due = {
        "deployment_id": {"any_": [own.deployment_id]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    cause = f"The run {own.name} does its work."
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(due)):
            if run.auto_scheduled and run.parameters == own.parameters:
                client.set_flow_run_state(run.id, Cancelled(message=cause), force=True)
