"""Every bearing of a fleet, worst first."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from pdm_core.datasets.lives import LIFE_COLUMNS
from pdm_core.lake import MachineTables
from pdm_core.machine import Bearing
from pdm_core.monitor.history import HISTORY_COLUMNS, assess
from pdm_core.monitor.opinions import Opinions
from pdm_core.monitor.wording import Row, duration, is_dated, life_left, moment, sentences
from pdm_core.readers.folders import natural_key
from pdm_core.tracking import Champions

WORST_FIRST = ("alarm", "watch", "bad_data", "stopped", "learning", "healthy")
OVERDUE_GAPS = 3
# Recordings carry no time zone, so a shorter silence may be only a difference of clocks.
LEAST_OVERDUE = timedelta(days=1)


@dataclass(frozen=True)
class Finding:
    """One bearing, as of its latest recording."""

    tables: MachineTables
    bearing: Bearing
    history: pl.DataFrame  # see `pdm_core.monitor.assess`
    seen: Row  # the latest row of the present life with the machine running, or else the latest
    status: str  # the state, but an alarm or a watch outlasts a stop
    found: str
    advice: str
    models: dict[str, str]
    overdue: str | None

    @property
    def name(self) -> str:
        return f"{self.tables.machine.name}, bearing {self.bearing.name}"

    @property
    def rank(self) -> tuple[object, ...]:
        is_damaged = self.seen["cause"] in ("impacts", "level")
        worse = -(self.seen["rise"] or 0) if self.seen["cause"] else 0
        return (WORST_FIRST.index(self.status), not is_damaged, not self.overdue, worse)


@dataclass(frozen=True)
class Fleet:
    findings: list[Finding]
    problems: list[str]  # what could not be assessed, or has gone silent

    @property
    def history(self) -> pl.DataFrame:
        rows = pl.concat(finding.history[HISTORY_COLUMNS] for finding in self.findings)
        return rows.sort("machine", "bearing", "snapshot")

    @property
    def latest(self) -> pl.DataFrame:
        """Each bearing's last row of the history, worst first."""
        return pl.concat(each.history[HISTORY_COLUMNS].tail(1) for each in self.findings)

    @property
    def counts(self) -> dict[str, int]:
        statuses = [finding.status for finding in self.findings]
        return {status: statuses.count(status) for status in WORST_FIRST if status in statuses}

    def summary(self) -> str:
        lines = []
        for each in self.findings:
            lines.append(f"{each.status.upper():9}{each.name}. {each.found}")
            if each.status not in ("healthy", "learning"):
                lines.append(f"{'':9}Next: {each.advice}")
        lines += [f"{'CHECK':9}{problem}" for problem in self.problems]
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        return "\n".join([*lines, f"Bearings: {counts}"])


def assess_fleet(
    machines: list[MachineTables], champions: Champions, broken: dict[str, str], now: datetime
) -> Fleet:
    """`broken` holds the cause for each machine that could not be ingested."""
    opinions = Opinions(champions)
    findings: list[Finding] = []
    problems = [f"{name} was not assessed: {cause}" for name, cause in broken.items()]
    for tables in machines:
        machine = tables.machine
        histories = assess(machine, tables.features)
        filled = opinions.fill(tables, histories)
        own = [_finding(tables, history, opinions, now) for history in filled]
        findings += own
        problems += [
            f"{machine.name}, bearing {bearing.name} has no usable recording."
            for bearing in machine.bearings
            if bearing.name not in histories and machine.origin == "plant"
        ]
        problems += _kept_out(tables)
        if all(each.overdue for each in own):
            newest = max(own, key=lambda each: each.history["time"][-1])
            problems.append(f"{machine.name}: {newest.overdue}")
        else:
            problems += [f"{each.name}: {each.overdue}" for each in own if each.overdue]
    return Fleet(sorted(findings, key=lambda finding: finding.rank), problems + opinions.problems)


def _finding(
    tables: MachineTables, history: pl.DataFrame, opinions: Opinions, now: datetime
) -> Finding:
    last = history.row(-1, named=True)
    bearing = tables.machine.bearing(last["bearing"])
    present = history[int(np.searchsorted(history["period"].to_numpy(), last["period"])) :]
    running = np.flatnonzero(~np.isnan(present["clarity"].to_numpy()))
    seen = present.row(int(running[-1]), named=True) if len(running) else last
    earlier = np.flatnonzero((present["condition"] != last["condition"]).to_numpy())
    since = present.row(int(earlier[-1]) + 1 if len(earlier) else 0, named=True)
    found, advice = sentences(last, seen, since, len(running))

    if last["cause"] in ("impacts", "level") and seen["life_median_h"] is not None:
        found += f" Life left: {life_left(*(seen[column] for column in LIFE_COLUMNS))}."
    if last["time"] is None and history.height > 1:
        others = history["cause"][:-1].count()
        found += (
            f" Of its {history.height - 1} other recordings without a time, {others} are in watch."
        )
    if last["sensor_lost"] and not last["gap"]:
        found += " One of its channels gives no usable signal."
    for event in bearing.events:
        if last["time"] and event.kind != "failed" and last["time"] < event.time <= now:
            found += (
                f" The {event.kind} event of {moment(event.time)} counts from the next recording."
            )
    status = last["condition"] if last["cause"] else last["state"]
    overdue = None if tables.machine.simulated else _overdue(history["time"], now)
    models = opinions.describe(tables, seen)
    return Finding(tables, bearing, history, seen, status, found, advice, models, overdue)


def _kept_out(tables: MachineTables) -> list[str]:
    """The states rest on older recordings if the latest ones cannot be read."""
    causes = {name: record.cause for name, record in tables.manifest.files.items() if record.cause}
    if not causes:
        return []
    last = max(causes, key=natural_key)
    return [
        f"{tables.machine.name}: {len(causes):,} of its {len(tables.manifest.files):,} files "
        f"could not be used, such as {last}: {causes[last]}"
    ]


def _overdue(times: pl.Series, now: datetime) -> str | None:
    if not is_dated(times[-1]) or len(times) < 2:
        return None
    gaps = np.diff(times[-50:].to_numpy())
    gaps = np.sort(gaps[~np.isnat(gaps)]).tolist()
    silence = now - times[-1]
    if silence <= max(LEAST_OVERDUE, OVERDUE_GAPS * gaps[len(gaps) * 3 // 4]):
        return None
    return (
        f"recordings have stopped arriving. The latest is from {moment(times[-1])}, "
        f"{duration(silence / timedelta(hours=1))} ago."
    )
