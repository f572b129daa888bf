"""The fleet's part of the report: worst first, each bearing with its evidence."""

from functools import lru_cache
from itertools import groupby

from pdm_core.monitor.fleet import Finding, Fleet
from pdm_core.monitor.wording import PART_NAMES, moment
from pdm_core.report.fleet_charts import HEIGHT, WIDTH, Chart, charts
from pdm_core.report.page import Section, render

OPENED = 3  # alarms; of more, only the worst shows its evidence, so that the list stays in view
SHOWN_PROBLEMS = 4  # more would push the alarms off the screen
MODEL_NAMES = {
    "life": "Life left",
    "stage": "Stage",
    "onset": "Onset model",
    "diagnosis": "Diagnosis model",
}


def fleet_section(fleet: Fleet) -> Section:
    simulated = all(finding.tables.machine.simulated for finding in fleet.findings)
    section = Section(name="fleet", title="Fleet", simulated=simulated)
    drawn = _charts_by_name(fleet)
    alarms = fleet.counts.get("alarm", 0)
    bearings = [
        {
            "finding": finding,
            "is_open": place == 0 or place < alarms <= OPENED,
            "facts": _facts(finding),
            "models": _models(finding),
            "charts": drawn[finding.name],
        }
        for place, finding in enumerate(fleet.findings)
    ]
    layout = {"width": WIDTH, "height": HEIGHT, "shown_problems": SHOWN_PROBLEMS}
    section.add(render("fleet.html", fleet=fleet, bearings=bearings, **layout))
    return section


def _charts_by_name(fleet: Fleet) -> dict[str, list[Chart]]:
    """Machine by machine, so that a recording is read once for all its bearings, and let go."""
    drawn: dict[str, list[Chart]] = {}
    in_order = sorted(fleet.findings, key=lambda finding: finding.tables.machine.name)
    for tables, findings in groupby(in_order, key=lambda finding: finding.tables):
        signals = lru_cache(maxsize=1)(tables.signals)
        drawn |= {finding.name: charts(finding, signals) for finding in findings}
    return drawn


def _facts(finding: Finding) -> dict[str, str]:
    seen = finding.seen
    part = PART_NAMES.get(seen["fault"], "cannot tell")
    if not (finding.bearing.fault_orders and seen["rpm"]):
        part = "needs speed and geometry"
    elif seen["cause"] not in ("impacts", "level"):
        part = "none found" if not seen["gap"] else "cannot tell"
    velocity = seen["velocity_mm_s"]
    return {
        "Recording shown": moment(seen["time"]) if seen["time"] else seen["file"],
        "Damaged part": part,
        "Velocity RMS": "unknown" if velocity is None else f"{velocity:.2f} mm/s",
        "Speed": "unknown" if seen["rpm"] is None else f"{seen['rpm']:,.0f} rpm",
        "Recordings": f"{finding.history.height:,} at {seen['sample_rate_hz']:,.0f} Hz",
    }


def _models(finding: Finding) -> dict[str, str]:
    """Each model's answer, with those that give the same reason for having none on one line."""
    names: dict[str, list[str]] = {}
    for task, name in MODEL_NAMES.items():
        names.setdefault(finding.models[task], []).append(name)
    return {", ".join(tasks).capitalize(): answer for answer, tasks in names.items()}
