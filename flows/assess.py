"""python -m flows.assess SOURCE [--json]"""

import json
import warnings
from datetime import datetime
from pathlib import Path

from pydantic import Field

from flows.runtime import Session, SourceOptions, main
from flows.runtime.alarms import announce_alarms
from pdm_core.monitor.fleet import Fleet, assess_fleet
from pdm_core.report.fleet import fleet_section
from pdm_core.storage import replacing

# The flag's name is that of a deprecated pydantic method, which nothing here calls.
warnings.filterwarnings("ignore", 'Field name "json" in "AssessOptions"')


class AssessOptions(SourceOptions):
    """The state of every bearing: which is going bad, since when, which part, how long is left."""

    json: bool = Field(  # type: ignore[assignment]
        False, description="print only each bearing's last history row, as a JSON list"
    )


def report_fleet(session: Session, *sources: Path, announce: bool = False) -> Fleet:
    """Ingest and assess the machines in these folders, and write the history and the report."""
    earlier = len(session.ingests)
    machines = [tables for source in sources for tables in session.ingest(source)]
    broken = {name: why for each in session.ingests[earlier:] for name, why in each.broken.items()}
    fleet = assess_fleet(machines, session.champions, broken, datetime.now())
    # A private server ends too soon to run automations, so the news waits for a lasting one.
    try:
        if announce and not session.is_private:
            announce_alarms(fleet, session.workspace)
    finally:  # neither the events nor the report may be lost to a failure of the other
        with replacing(session.workspace.reports / "history.parquet") as draft:
            fleet.history.write_parquet(draft)
        session.publish(fleet_section(fleet))
    return fleet


def assess(options: AssessOptions, session: Session) -> None:
    fleet = report_fleet(session, options.source, announce=True)
    if options.json:
        print(json.dumps(fleet.latest.to_dicts(), default=datetime.isoformat, indent=2))
    else:
        session.show(fleet.summary())


if __name__ == "__main__":
    main("assess", AssessOptions, assess)
