"""Which snapshots show a running machine through a working sensor."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from pdm_core.errors import InputError
from pdm_core.features.condition import SHAFT_HARMONICS, STEADY_BANDS

COLUMNS = (
    *("channel", "snapshot", "life", "time", "rpm", "std", "railed_share", "impacts_1_clarity"),
    *STEADY_BANDS,
    *SHAFT_HARMONICS,
)
STOPPED_SHARE = 0.2  # of the usual level
STOPPED_SPEED_SHARE = 0.05
USUAL_FROM = 50  # the first snapshots of a run, which set its usual level and speed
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


def activity(rows: pl.DataFrame) -> pl.DataFrame:
    """Take one bearing's feature rows; give `snapshot` and `activity` for each snapshot.

    `activity` is `running`, `stopped` or `bad_data`, judged only by what was known at the time.
    A snapshot is `running` if all its channels are.
    """
    if missing := [name for name in COLUMNS if name not in rows.columns]:
        raise InputError(
            f"the frame lacks the columns {missing}; pass rows of Workspace.features()"
        )
    rows = rows.select(COLUMNS).cast(dict.fromkeys(COLUMNS[4:], pl.Float64))
    judged = []
    for channel in rows.sort("snapshot", maintain_order=True).partition_by("channel"):
        found = channel_activity(channel, period_starts(channel, channel["life"].to_numpy()))
        judged.append(channel.select("snapshot", running=found.running, broken=found.broken))
    running, broken = pl.col("running"), pl.col("broken")
    return (
        pl.concat(judged)
        .group_by("snapshot")
        .agg(
            activity=pl.when(running.all())
            .then(pl.lit("running"))
            .when(running.any() | broken.any())
            .then(pl.lit("bad_data"))
            .otherwise(pl.lit("stopped"))
        )
        .sort("snapshot")
    )


def period_starts(rows: pl.DataFrame, period: np.ndarray) -> np.ndarray:
    """Where history starts afresh: at each new period, and at each recording without a time."""
    return (np.diff(period, prepend=-1) != 0) | rows["time"].is_null().to_numpy()


def spans(starts: np.ndarray, longer_than: int) -> list[slice]:
    edges = [*np.flatnonzero(starts).tolist(), len(starts)]
    return [slice(first, end) for first, end in pairwise(edges) if end - first > longer_than]


def channel_activity(rows: pl.DataFrame, starts: np.ndarray) -> ChannelActivity:
    """Judge one channel's rows, in time order."""
    bands = rows.select(STEADY_BANDS).to_numpy()
    level = np.linalg.norm(bands, axis=1)
    rpm = rows["rpm"].to_numpy()
    has_impacts = rows["impacts_1_clarity"].to_numpy() >= 1
    shaft = np.fmax.reduce(rows.select(SHAFT_HARMONICS).to_numpy(), axis=1)
    turns = shaft > level / 4
    hisses = (bands.max(axis=1) < 3 * bands.min(axis=1)) & ~turns

    # At a standstill, a converter may also flick between just two or three values.
    is_railed = rows["railed_share"].to_numpy() > RAILED_SHARE
    broken = ((rows["std"].to_numpy() == 0) | (is_railed & (level >= QUIET_G))) & (rpm != 0)
    quiet = (rpm == 0) | is_railed | (hisses & (level < SENSOR_NOISE_G)) | (level == 0)
    started = np.zeros(len(rows), dtype=bool)
    for span in spans(starts, longer_than=1):
        left = np.flatnonzero(~broken[span] & ~quiet[span]) + span.start
        while len(left) > 1:
            # Two in a row, so that a recording spoilt by a knock does not count.
            held = np.minimum(level[left], np.r_[np.inf, level[left[:-1]]])
            usual = _early_peak(np.r_[0, held[1:]])
            speed = np.nan_to_num(rpm[left] / _early_peak(rpm[left]), nan=1).clip(max=1)
            is_low = level[left] < STOPPED_SHARE * usual * speed**2
            is_low |= speed < STOPPED_SPEED_SHARE

            before = np.maximum(np.arange(len(left)) - 2, 0)
            was_still = usual[before] < np.where(turns[left[before]], QUIET_G / 4, QUIET_G)
            was_still |= hisses[left[before]] & turns[left]
            was = np.maximum(usual[before], level[left[before]])
            wakes = np.flatnonzero(was_still & (held * STOPPED_SHARE > was) & ~has_impacts[left])
            end = wakes[0] if len(wakes) else len(left)
            quiet[left[:end]] = is_low[:end]
            left = left[end:]
            started[left[:1]] = True
    return ChannelActivity(broken, quiet & ~broken, started)


def _early_peak(values: np.ndarray) -> np.ndarray:
    """The highest value so far, but of the first few only: later rises may be damage."""
    peaks = np.fmax.accumulate(values[:USUAL_FROM])
    return peaks[np.minimum(np.arange(len(values)), len(peaks) - 1)]
