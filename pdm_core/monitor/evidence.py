"""What each snapshot of one bearing shows, over all its channels, before any blame."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import polars as pl

from pdm_core.datasets.activity import channel_activity, period_starts
from pdm_core.datasets.columns import Columns
from pdm_core.features.impacts import FIELDS, SLOTS
from pdm_core.machine import Bearing, FaultOrders
from pdm_core.monitor.baseline import or_zero
from pdm_core.monitor.changes import Changes, changes, slots

TYPICAL_ORDERS = FaultOrders.from_geometry(9, 1, 5)
MIN_IMPACTS = 8
MIN_DURATION_S = 0.05  # where the speed is unknown
MIN_BANDWIDTH_HZ = 1200  # housings ring from about 1 kHz
MIN_HARMONICS = 4


@dataclass(frozen=True)
class Evidence:
    """A row for each snapshot. Values are NaN where no channel runs."""

    bearing: Bearing
    snapshots: pl.DataFrame  # machine, bearing, snapshot, time, file, rpm, ...
    starts: np.ndarray  # of a life or a new baseline
    running: np.ndarray  # a column for each channel, as is `broken`
    broken: np.ndarray
    changes: Changes  # of the channel that has changed most; a column for each channel and slot
    clarity: np.ndarray  # a column for each channel and slot, as are the next three
    rate_hz: np.ndarray
    size_g: np.ndarray
    origin: np.ndarray

    @cached_property
    def times(self) -> np.ndarray:
        return self.snapshots["time"].to_numpy()

    @cached_property
    def is_narrow(self) -> np.ndarray:
        """Whether a recording's bandwidth is too small to show a fault."""
        inner_hz = MIN_HARMONICS * self._orders.inner * self._shaft_hz
        return self.snapshots["sample_rate_hz"].to_numpy() / 2 < np.fmax(MIN_BANDWIDTH_HZ, inner_hz)

    @cached_property
    def is_short(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            needed_s = MIN_IMPACTS / (self._orders.outer * self._shaft_hz)
        needed_s[np.isnan(needed_s)] = MIN_DURATION_S
        return self.snapshots["duration_s"].to_numpy() < needed_s

    @cached_property
    def is_running(self) -> np.ndarray:
        return np.any(self.running, axis=1)

    @cached_property
    def is_raised(self) -> np.ndarray:
        return self.changes.is_raised

    @cached_property
    def has_impacts(self) -> np.ndarray:
        return np.any(self.clarity >= 1, axis=1)

    @cached_property
    def ever_shakes(self) -> bool:
        return bool((self.has_impacts | self.is_raised).any())

    @property
    def _orders(self) -> FaultOrders:
        return self.bearing.fault_orders or TYPICAL_ORDERS

    @property
    def _shaft_hz(self) -> np.ndarray:
        return self.snapshots["rpm"].to_numpy() / 60


def snapshots_of(features: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """For each bearing of a machine, what the channels of each of its snapshots have in common."""
    snapshots = features.group_by("bearing", "snapshot", maintain_order=True).agg(
        pl.col("machine", "time", "file", "life", "rpm").first(),
        pl.col("sample_rate_hz", "duration_s", "velocity_mm_s").max(),
    )
    return {own["bearing"][0]: own for own in snapshots.partition_by("bearing")}


def gather(bearing: Bearing, snapshots: pl.DataFrame, rows: Columns) -> Evidence:
    """`rows` are the bearing's features, in the lake's order."""
    rebaselines = np.array(
        sorted(e.time for e in bearing.events if e.kind == "rebaseline"), "M8[us]"
    )
    period = snapshots["life"].to_numpy() + np.searchsorted(
        rebaselines, snapshots["time"].to_numpy(), side="right"
    )
    starts = period_starts(snapshots["time"].to_numpy(), period)

    channels = rows.split("channel")
    count = len(snapshots)
    running, broken = np.zeros((2, count, len(channels)), dtype=bool)
    each = [Changes.unknown(count) for _ in channels]
    impacts = np.full((len(FIELDS), count, len(channels), len(SLOTS)), np.nan)
    for index, channel in enumerate(channels):
        at = np.searchsorted(snapshots["snapshot"].to_numpy(), channel["snapshot"])
        fresh = period_starts(channel["time"], period[at])
        found = channel_activity(channel, fresh)
        running[at, index], broken[at, index] = found.running, found.broken
        each[index].put(at, changes(channel, found.running, fresh | found.started))
        for values, field in zip(impacts, FIELDS, strict=True):
            values[at[found.running], index] = slots(channel, field)[found.running]
    flat = impacts.reshape(len(FIELDS), count, -1)
    return Evidence(bearing, snapshots, starts, running, broken, _largest(each), *flat)


def _largest(channels: list[Changes]) -> Changes:
    stacked = {
        field.name: np.stack([getattr(channel, field.name) for channel in channels], axis=1)
        for field in fields(Changes)
    }

    def of_highest(names: tuple[str, ...], score: np.ndarray) -> dict[str, np.ndarray]:
        chosen = or_zero(score).argmax(axis=1)
        return {name: stacked[name][np.arange(len(score)), chosen] for name in names}

    nearness = [channel.rise / channel.rise_limit for channel in channels]
    return Changes(
        **of_highest(
            ("rise", "band_rise", "overall_rise", "rise_limit"), np.column_stack(nearness)
        ),
        **of_highest(("excess_g",), stacked["excess_g"]),
        **of_highest(("shaft_rise", "shaft_order"), stacked["shaft_rise"]),
        **{
            name: np.hstack([getattr(c, name) for c in channels])
            for name in ("clarity_limit", "growth")
        },
    )
