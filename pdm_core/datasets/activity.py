"""Which snapshots show a running machine through a working sensor."""

from bisect import insort
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from pdm_core.datasets.columns import Columns, require_columns
from pdm_core.features.condition import SHAFT_HARMONICS, STEADY_BANDS

COLUMNS = (
    *("channel", "snapshot", "life", "time", "rpm", "std", "railed_share", "impacts_1_clarity"),
    *STEADY_BANDS,
    *SHAFT_HARMONICS,
)
STOPPED_SHARE = 0.2  # of the usual level
STOPPED_SPEED_SHARE = 0.05
USUAL_FROM = 50  # the first running snapshots, which set its usual level and speed
FIRST_FEW = 7
LEAP = 10  # a rise so large, so early and with no impacts is a start-up, whatever the level
SENSOR_NOISE_G = 0.002
QUIET_G = 0.02  # a level that may be a standstill among other running machines
RAILED_SHARE = 0.25


@dataclass(frozen=True)
class ChannelActivity:
    broken: np.ndarray  # stuck or saturated
    quiet: np.ndarray
    started: np.ndarray  # the machine starts up here, so all that came before was a standstill

    @property
    def running(self) -> np.ndarray:
        return ~self.broken & ~self.quiet


def judgeable(rows: pl.DataFrame, more: Iterable[str] = ()) -> pl.DataFrame:
    """The frame with floats for its measurements and for `more`; JSON loses their type."""
    types = rows.schema
    measured = dict.fromkeys([*COLUMNS[4:], *more])
    require_columns(types, [*COLUMNS[:4], *measured])
    others = {name: pl.Float64 for name in measured if types[name] != pl.Float64}
    return rows.cast(others) if others else rows  # type: ignore[arg-type]


def bearing_activity(rows: Columns) -> tuple[np.ndarray, ...]:
    """A bearing's snapshots in order, whether all channels run in each, and which are start-ups.

    Each is judged only by what was known at its time.
    """
    rows = rows.take(np.argsort(rows["snapshot"], kind="stable"))
    snapshots = np.unique(rows["snapshot"])
    some_rest, started = np.zeros((2, len(snapshots)), dtype=bool)
    for channel in rows.split("channel"):
        found = channel_activity(channel, period_starts(channel["time"], channel["life"]))
        at = np.searchsorted(snapshots, channel["snapshot"])
        some_rest[at[~found.running]] = True
        started[at[found.started]] = True
    return snapshots, ~some_rest, started


def period_starts(times: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Where history starts afresh: at each new period, and at each recording without a time."""
    return (np.diff(period, prepend=-1) != 0) | np.isnat(times)


def spans(starts: np.ndarray, longer_than: int) -> list[slice]:
    edges = [*np.flatnonzero(starts).tolist(), len(starts)]
    return [slice(first, end) for first, end in pairwise(edges) if end - first > longer_than]


def channel_activity(rows: Columns, starts: np.ndarray) -> ChannelActivity:
    """Judge one channel's rows, in time order."""
    bands = rows.matrix(STEADY_BANDS)
    level = np.linalg.norm(bands, axis=1)
    rpm = rows["rpm"]
    has_impacts = rows["impacts_1_clarity"] >= 1
    shaft = np.fmax.reduce(rows.matrix(SHAFT_HARMONICS), axis=1)
    turns = shaft > level / 4
    hisses = (bands.max(axis=1) < 3 * bands.min(axis=1)) & ~turns

    # At a standstill, a converter may also flick between just two or three values.
    is_railed = rows["railed_share"] > RAILED_SHARE
    broken = ((rows["std"] == 0) | (is_railed & (level >= QUIET_G))) & (rpm != 0)
    quiet = (rpm == 0) | is_railed | (hisses & (level < SENSOR_NOISE_G)) | (level == 0)
    started = np.zeros(len(rows), dtype=bool)
    for span in spans(starts, longer_than=1):
        left = np.flatnonzero(~broken[span] & ~quiet[span]) + span.start
        while len(left) > 1:
            # Two in a row, so that a recording spoilt by a knock does not count.
            held = np.minimum(level[left], np.r_[np.inf, level[left[:-1]]])
            peak = _early_peak(np.r_[0, held[1:]])
            before = np.maximum(np.arange(len(left)) - 2, 0)
            was = np.maximum(peak[before], level[left[before]])
            was_still = peak[before] < np.where(turns[left[before]], QUIET_G / 4, QUIET_G)
            was_still |= hisses[left[before]] & turns[left]
            was_still |= (before < FIRST_FEW) & (held > LEAP * was)
            wakes = np.flatnonzero(was_still & (held * STOPPED_SHARE > was) & ~has_impacts[left])
            end = wakes[0] if len(wakes) else len(left)
            quiet[left[:end]] = _has_dropped(level[left[:end]], rpm[left[:end]])
            left = left[end:]
            started[left[:1]] = True
    return ChannelActivity(broken, quiet & ~broken, started)


def _has_dropped(level: np.ndarray, rpm: np.ndarray) -> np.ndarray:
    """Whether the level or the speed is far below that of the running snapshots before it."""

    def is_low(at: int | slice, usual_level: float, usual_rpm: float) -> np.ndarray:
        speed = np.fmin(rpm[at] / usual_rpm, 1)
        return (level[at] < STOPPED_SHARE * usual_level * speed**2) | (speed < STOPPED_SPEED_SHARE)

    low = np.zeros(len(level), dtype=bool)
    # Of the running snapshots so far, each in rising order.
    first_levels: list[float] = []
    levels: list[float] = []
    speeds: list[float] = []
    usual = (0.0, np.nan)
    for at in range(len(level)):
        if len(levels) == USUAL_FROM:
            low[at:] = is_low(slice(at, None), *usual)
            break
        low[at] = is_low(at, *usual)
        if low[at]:
            continue
        insort(levels, level[at])
        insort(speeds, rpm[at] if rpm[at] > 0 else 0.0)
        if len(levels) <= FIRST_FEW:
            first_levels = levels.copy()
        if len(levels) > 1:
            # Early damage lifts the later ones and run-in the first few, so take the lower.
            typical = min(_median_low(first_levels), _median_low(levels))
            usual = (typical, _median_low(speeds) or np.nan)
    return low


def _median_low(rising: list[float]) -> float:
    return rising[(len(rising) - 1) // 2]


def _early_peak(values: np.ndarray) -> np.ndarray:
    """The highest value so far, but of the first few only: later rises may be damage."""
    peaks = np.fmax.accumulate(values[:USUAL_FROM])
    return peaks[np.minimum(np.arange(len(values)), len(peaks) - 1)]
