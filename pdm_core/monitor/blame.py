"""A failing bearing shakes its neighbours: tell what a bearing hears from what is its own."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pdm_core.features.envelope import SLIP
from pdm_core.features.impacts import Origin, is_related
from pdm_core.monitor.evidence import Evidence

# Vibration loses about half its size or more on the way to the next housing.
HEARD_SHARE = 0.45
FAINT_SHARE = 0.2  # so much weaker that a rate within slip is taken to be the same
LOUD_COPY = 0.7  # the most that a copy's share of the size, times that of the clarity, can be
PATH_FROM = 5  # the first snapshots with the same impacts show how well they carry
OUTGROWN, FAR_OUTGROWN = 2, 3.5  # times the share that carried at first
NOBODY = -1


@dataclass(frozen=True)
class Blame:
    """For each snapshot of one bearing, what its neighbours explain."""

    impacts_heard: np.ndarray  # a column for each channel and slot
    level_heard: np.ndarray
    in_doubt: np.ndarray  # heard, but too loud to rule out damage of its own
    source: np.ndarray  # the index of the bearing that it hears, or NOBODY
    others_run: np.ndarray  # at this very time


def blame(own: Evidence, machine: list[Evidence]) -> Blame:
    count = len(own.snapshots)
    found = Blame(
        impacts_heard=np.zeros(own.clarity.shape, dtype=bool),
        level_heard=np.zeros(count, dtype=bool),
        in_doubt=np.zeros(count, dtype=bool),
        source=np.full(count, NOBODY),
        others_run=np.zeros(count, dtype=bool),
    )
    always_runs = own.is_running.all()
    loudest = np.zeros(count)
    for index, other in enumerate(machine):
        may_hear = own.ever_shakes and other.ever_shakes
        if other is own or (always_runs and not may_hear):
            continue
        mine, theirs, together = _latest(own, other)
        found.others_run[mine[together]] |= other.is_running[theirs[together]]
        if not may_hear:
            continue

        both = own.has_impacts[mine] & other.has_impacts[theirs]
        heard = np.zeros_like(found.impacts_heard)
        pairs = (mine[both], theirs[both], together[both])
        heard[mine[both]], loud = _heard(
            own, other, *pairs, _missed(own, other, mine, theirs)[both]
        )
        found.impacts_heard[:] |= heard
        found.in_doubt[mine[both]] |= loud

        is_suspect = other.is_raised | (other.has_impacts & (other.changes.growth >= 1).any(axis=1))
        share = np.where(heard[mine].any(axis=1), 1, HEARD_SHARE)
        is_less = own.changes.excess_g[mine] < share * other.changes.excess_g[theirs]
        level = own.is_raised[mine] & is_suspect[theirs] & is_less
        found.level_heard[mine] |= level

        # A neighbour that only passes the vibration on is not its source.
        size = np.fmax(other.changes.excess_g, np.fmax.reduce(other.size_g, axis=1))[theirs]
        is_source = (level | heard[mine].any(axis=1)) & (size > loudest[mine])
        found.source[mine[is_source]], loudest[mine[is_source]] = index, size[is_source]
    return found


def _latest(own: Evidence, other: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair snapshots with the neighbour's latest, if that is recent, and mark the simultaneous."""
    if own.snapshots["time"].has_nulls() or other.snapshots["time"].has_nulls():
        files, other_files = (each.snapshots["file"].to_numpy() for each in (own, other))
        _, mine, theirs = np.intersect1d(files, other_files, return_indices=True)
        return mine, theirs, np.ones(len(mine), dtype=bool)
    times, other_times = own.times, other.times
    theirs = np.searchsorted(other_times, times, side="right") - 1
    age = times - other_times[theirs]
    gap = np.maximum(
        np.diff(times, prepend=times[0]), np.diff(other_times, prepend=other_times[0])[theirs]
    )
    is_first = np.arange(len(times)) == 0
    mine = np.flatnonzero((theirs >= 0) & ((age <= 2 * gap) | is_first))
    return mine, theirs[mine], age[mine] == np.timedelta64(0)


def _missed(own: Evidence, other: Evidence, mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each pair, the size that the neighbour's impacts lately had without being heard."""
    is_missed = other.has_impacts[theirs] & own.is_running[mine] & ~own.has_impacts[mine]
    sizes = pl.Series(np.fmax.reduce(other.size_g[theirs[is_missed]], axis=1))
    typical = sizes.rolling_median(PATH_FROM, min_samples=3).to_numpy()
    return np.r_[np.nan, typical][np.cumsum(is_missed)]


def _heard(
    own: Evidence,
    other: Evidence,
    mine: np.ndarray,
    theirs: np.ndarray,
    together: np.ndarray,
    missed_g: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Which impacts are copies of the neighbour's, and which snapshots have a loud copy."""
    # Axes: snapshot, this bearing's impacts, the neighbour's.
    rate_hz, source_hz = own.rate_hz[mine, :, None], other.rate_hz[theirs, None, :]
    shaft_hz, other_shaft_hz = (
        each.snapshots["rpm"].to_numpy()[at, None, None] / 60
        for each, at in ((own, mine), (other, theirs))
    )
    speedup = shaft_hz / other_shaft_hz * (other.bearing.speed_ratio / own.bearing.speed_ratio)
    speedup = np.nan_to_num(speedup, nan=1)
    source_hz = source_hz * speedup
    # Two bearings never slip quite alike, so in one recording the exact rate names its source.
    exact_hz = 0.5 / own.snapshots["duration_s"].to_numpy()[mine, None, None].clip(max=1)
    exact_hz = exact_hz + np.where(together[:, None, None], 0.001, SLIP) * rate_hz
    share = own.size_g[mine, :, None] / other.size_g[theirs, None, :].clip(min=1e-30)
    tolerance_hz = np.where(share < FAINT_SHARE, np.maximum(exact_hz, SLIP * rate_hz), exact_hz)
    is_same = np.abs(rate_hz - source_hz) <= tolerance_hz
    spacing_hz = np.nan_to_num(other_shaft_hz * speedup)
    is_echo = is_related(rate_hz, source_hz, spacing_hz, exact_hz)
    if orders := other.bearing.fault_orders:
        is_ball = other.origin[theirs, None, :] == Origin.ball
        is_cage_echo = is_related(rate_hz, source_hz, orders.cage * spacing_hz, exact_hz)
        is_echo |= is_ball & is_cage_echo
    is_echo &= ~is_same & (share < HEARD_SHARE)

    # Low frequencies carry far, so a copy can be loud. It is then still the less clear of the two,
    # and keeps its share, whereas damage of its own grows out of that.
    clearness = own.clarity[mine, :, None] / other.clarity[theirs, None, :].clip(min=1)
    # Clarity grows with the fourth power of size, which gives the least size that would show.
    # Less than that has carried of the impacts that were missed.
    least_g = (own.size_g[mine] / own.clarity[mine].clip(min=1) ** 0.25)[:, :, None]
    carried = np.fmin(share, least_g / missed_g[:, None, None])
    path = _path(np.where(is_same, carried, np.inf).min(axis=(1, 2)))[:, None, None].clip(max=1)
    is_copy = is_same & np.where(
        share < HEARD_SHARE,
        share <= np.where(clearness < HEARD_SHARE, FAR_OUTGROWN, OUTGROWN) * path,
        (share <= OUTGROWN * path) & (share * clearness < LOUD_COPY),
    )
    is_loud = is_copy.any(axis=2) & ~((is_copy | is_echo) & (share < HEARD_SHARE)).any(axis=2)
    return (is_copy | is_echo).any(axis=2), is_loud.any(axis=1)


def _path(shares: np.ndarray) -> np.ndarray:
    """The median of the first few finite shares, as known at each snapshot."""
    first = np.flatnonzero(np.isfinite(shares))[:PATH_FROM]
    path = np.zeros(len(shares))
    for count, at in enumerate(first, start=1):
        path[at:] = np.median(shares[first[:count]])
    return path
