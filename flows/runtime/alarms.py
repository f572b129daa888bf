"""One Prefect event for each bearing that enters `alarm`."""

import json

from pdm_core import Workspace
from pdm_core.monitor.fleet import Finding, Fleet
from pdm_core.storage import write_text

EVENT = "bearing-pdm.bearing.alarm"


def announce_alarms(fleet: Fleet, workspace: Workspace) -> None:
    path = workspace.path / "alarms.json"
    # For each bearing in alarm, the life or baseline in which it was announced.
    announced = json.loads(path.read_bytes()) if path.exists() else {}
    for finding in fleet.findings:
        period = finding.seen["period"] if finding.status == "alarm" else None
        if announced.get(finding.name) != period:
            if period is not None:
                _emit(finding)
            announced[finding.name] = period
            write_text(path, json.dumps(announced, indent=2))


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
