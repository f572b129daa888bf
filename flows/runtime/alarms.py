"""One Prefect event for each bearing that enters `alarm`."""

import json

from pdm_core import Workspace
from pdm_core.monitor.fleet import Finding, Fleet
from pdm_core.storage import write_text

EVENT = "bearing-pdm.bearing.alarm"


def announce_alarms(fleet: Fleet, workspace: Workspace) -> None:
    path = workspace.path / "alarms.json"
    # For each bearing whose alarm has been announced, the time of its latest recording then.
    announced = json.loads(path.read_bytes()) if path.exists() else {}
    for finding in fleet.findings:
        before = now = announced.get(finding.name)
        if finding.status in ("healthy", "learning"):
            now = None
        elif finding.status == "alarm":
            if before is None or _has_begun_anew(finding, before):
                _emit(finding)
                now = str(finding.seen["time"])
            elif isinstance(before, int):
                now = str(finding.seen["time"])
        if now != before:
            announced[finding.name] = now
            write_text(path, json.dumps(announced, indent=2))


def _has_begun_anew(finding: Finding, announced: str | int) -> bool:
    """Whether it has had a new life or baseline since. Their count shifts when old files go."""
    if isinstance(announced, int):  # that count, from an earlier release
        return announced != finding.seen["period"]
    latest = str(finding.seen["time"])
    return any(announced <= str(event.time) < latest for event in finding.bearing.events)


def _emit(finding: Finding) -> None:
    from prefect.client.orchestration import get_client
    from prefect.events import Event, Resource

    machine, bearing = finding.tables.machine.name, finding.bearing.name
    event = Event(
        event=EVENT,
        resource=Resource(
            {
                "prefect.resource.id": f"bearing-pdm.bearing.{machine}.{bearing}",
                "prefect.resource.name": finding.name,
            }
        ),
        payload={
            "machine": machine,
            "bearing": bearing,
            "fault": finding.seen["fault"],
            "found": finding.found,
            "advice": finding.advice,
        },
    )
    # `emit_event` only queues it, so an event that was lost would count as announced.
    with get_client(sync_client=True) as client:
        client.request("POST", "/events", json=[event.model_dump(mode="json")]).raise_for_status()
