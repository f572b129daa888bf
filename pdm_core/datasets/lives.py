"""Lives: a bearing's running snapshots from installation to failure, replacement or now."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

import numpy as np
import polars as pl

from pdm_core.datasets.activity import bearing_activity, judgeable
from pdm_core.datasets.columns import Columns
from pdm_core.lake import MachineTables
from pdm_core.machine import Bearing

# Recordings that stop earlier than this before the failure, as a share of the life, are only the
# start of that life.
UNRECORDED_END = 0.1


@dataclass(frozen=True)
class Life:
    """A life that ended in failure. `rows` are as `running_lives` gives them."""

    machine: str
    bearing: str
    kind: str
    simulated: bool
    rows: pl.DataFrame
    failed_at: datetime

    @property
    def name(self) -> str:
        number = self.rows["life"][0]
        return f"{self.machine} bearing {self.bearing}" + f", life {number + 1}" * (number > 0)

    @property
    def mark(self) -> str:
        """Where and when it was. Its name changes when an earlier life is added or removed."""
        times = self.rows["time"]
        return json.dumps([self.machine, self.bearing, str(times[0]), str(times[-1])])

    @property
    def hours_left(self) -> np.ndarray:
        return (self.failed_at - self.rows["time"]).dt.total_milliseconds().to_numpy() / 3.6e6


def overlap(mark: str, other: str) -> bool:
    """Whether two lives with these marks share snapshots."""
    one, two = json.loads(mark), json.loads(other)
    return one[:2] == two[:2] and one[2] <= two[3] and two[2] <= one[3]


def running_lives(features: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Split feature rows by life: a row per running snapshot, averaged over the channels.

    What turns out to have been a standstill before a start-up is split from what follows it.
    """
    found = [
        life
        for machine in Columns.of(judgeable(features)).split("machine")
        for bearing in machine.split("bearing")
        for life in _running(bearing)
    ]
    if not found:
        return
    places, start_ups, heights = zip(*found, strict=True)
    keys = ["machine", "bearing", "life", "start_ups", "snapshot"]
    measured = [name for name, dtype in features.schema.items() if dtype.is_float()]
    counted = pl.Series("start_ups", np.repeat(start_ups, list(map(len, places))), pl.UInt32)
    rows = features[np.concatenate(places)].hstack([counted])[[*keys, "time", *measured]]
    if rows.height > sum(heights):
        rows = rows.group_by(keys, maintain_order=True).agg(
            pl.col("time").first(), pl.col(measured).mean()
        )
    for end, height in zip(accumulate(heights), heights, strict=True):
        yield rows.slice(end - height, height)


def _running(rows: Columns) -> Iterator[tuple[np.ndarray, int, int]]:
    """For each life of a bearing: its running rows, the start-ups so far, and its snapshots."""
    rows = rows.take(np.argsort(rows["snapshot"], kind="stable"))
    snapshots, running, _, started = bearing_activity(rows)
    so_far = np.cumsum(started)
    for life in rows.split("life"):
        at = np.searchsorted(snapshots, life["snapshot"])
        start_ups = so_far[at]
        for count in np.unique(start_ups[running[at]]).tolist():
            own = running[at] & (start_ups == count)
            yield life.at[own], count, len(np.unique(at[own]))


def finished_lives(machines: Iterable[MachineTables]) -> dict[str, list[Life]]:
    """The lives that were recorded up to a failure, by kind of machine."""
    lives: dict[str, list[Life]] = {}
    for tables in machines:
        machine = tables.machine
        for bearing in machine.bearings:
            for rows in running_lives(tables.features.filter(bearing=bearing.name)):
                if failed_at := _failure(bearing, rows["time"]):
                    kind = machine.kind(bearing, rows["sample_rate_hz"].mode().max())  # type: ignore[arg-type]
                    life = Life(
                        machine.name, bearing.name, kind, machine.simulated, rows, failed_at
                    )
                    lives.setdefault(kind, []).append(life)
    return lives


def speed_range(lives: Iterable[Life]) -> tuple[float, float] | None:
    speeds = pl.concat(life.rows["rpm"] for life in lives).drop_nulls().to_numpy()
    return (float(speeds.min()), float(speeds.max())) if len(speeds) else None


def _failure(bearing: Bearing, times: pl.Series) -> datetime | None:
    first, last = times[0], times[-1]
    if first is None:
        return None
    end = next((time for time in bearing.renewals if time >= last), None)
    if end is None or end - last > UNRECORDED_END * (end - first):
        return None
    return end if any(e.kind == "failed" and e.time == end for e in bearing.events) else None
