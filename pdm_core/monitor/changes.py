"""How far each snapshot of one channel has moved from the baseline known at its time."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from pdm_core.datasets.activity import spans
from pdm_core.datasets.columns import Columns
from pdm_core.features.condition import SHAFT_HARMONICS, STEADY_BANDS
from pdm_core.features.impacts import SLOTS, Origin
from pdm_core.monitor.baseline import Baseline, or_zero

# The baseline is learnt again when this many running snapshots have been seen, and then no more.
RELEARN_AT = (2, 4, 8, 16, 32, 50)
EARLY = 8
# With rare readings, 50 would span enough time to take in slow damage.
LONGEST_LEARNING = np.timedelta64(60, "D")
WATCH_SHARE = 2 / 3  # of the way to the alarm limit, in decibels
RISE = 2.5  # 8 dB, the step between two severity zones of ISO 20816
CLARITY_RISE = 3.0
SHAFT_RISE = 2.0
DEVIATIONS = 4  # a limit is also this many of the baseline's own standard deviations away
VELOCITY_FROM_S = 0.5  # five cycles of its lowest frequency; it scatters in less
LARGEST_SPREAD = 0.35
TONAL_KURTOSIS = -0.5  # noise has 0, impacts more, and one tone -1.5

# The columns of the matrix of log levels, and the power of speed that each grows with.
BANDS, OVERALL, SHAFT, CLARITY, IMPACTS = slice(0, 8), 8, slice(9, 13), slice(13, 15), slice(15, 17)
EXPONENTS = np.repeat([1.0, 2.0, 0.0, 1.0], [9, 4, 2, 2])


@dataclass(frozen=True)
class Changes:
    """A value for each snapshot; NaN while there is no baseline. Ratios are to the baseline."""

    rise: np.ndarray  # made of the next two
    band_rise: np.ndarray  # the median over the bands
    overall_rise: np.ndarray
    rise_limit: np.ndarray
    excess_g: np.ndarray  # the RMS that has been added
    shaft_rise: np.ndarray  # of the harmonic that is furthest past its limit; else NaN
    shaft_order: np.ndarray  # 0 for the velocity, which stands in where harmonics are unknown
    clarity_limit: np.ndarray  # a column for each slot of impacts, as is the next
    growth: np.ndarray  # of the impacts; they have grown from 1

    @property
    def is_raised(self) -> np.ndarray:
        return self.rise >= self.rise_limit**WATCH_SHARE

    @classmethod
    def unknown(cls, count: int) -> Self:
        values = [np.full(count, np.nan) for _ in range(7)]
        return cls(*values, *(np.full((count, len(SLOTS)), np.nan) for _ in range(2)))

    def put(self, rows: np.ndarray, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)


def slots(rows: Columns, field: str) -> np.ndarray:
    return rows.matrix(f"{slot}_{field}" for slot in SLOTS)


def changes(rows: Columns, running: np.ndarray, starts: np.ndarray) -> Changes:
    bands, shaft = rows.matrix(STEADY_BANDS), rows.matrix(("velocity_mm_s", *SHAFT_HARMONICS))
    stands_in = np.isnan(shaft[:, 1]) & (rows["duration_s"] >= VELOCITY_FROM_S)
    shaft[~stands_in, 0] = np.nan
    columns = [bands, np.linalg.norm(bands, axis=1), shaft]
    levels = _log(np.column_stack([*columns, slots(rows, "clarity"), slots(rows, "level")]))
    speeds, times = _log(rows["rpm"]), rows["time"]
    has_lines = np.any(slots(rows, "origin") < Origin.unknown, axis=1)
    is_tonal = rows["kurtosis"] < TONAL_KURTOSIS
    # Bands are shares of the sample rate, so each rate has a baseline of its own.
    rates = np.rint(20 * np.log(rows["sample_rate_hz"]))

    found = Changes.unknown(len(rows))
    for span in spans(starts, longer_than=RELEARN_AT[0]):
        for rate in np.unique(rates[span]):
            own = np.flatnonzero(running[span] & (rates[span] == rate)) + span.start
            learnt = own[: RELEARN_AT[0]]
            for first, end in zip(RELEARN_AT, [*RELEARN_AT[1:], None], strict=True):
                if not len(judged := own[first:end]):
                    break
                baseline = Baseline.fit(levels[learnt], speeds[learnt], EXPONENTS)
                measured = (levels[judged], speeds[judged], is_tonal[judged])
                found.put(judged, now := _compare(*measured, baseline))
                if end is None:
                    break
                if first <= EARLY:
                    early = baseline
                # Damage must not become the baseline, nor a slow rise that is still going on.
                has_crept = (now if early is baseline else _compare(*measured, early)).is_raised
                is_sound = ~np.logical_and.accumulate(has_crept[::-1])[::-1]
                is_sound &= ~(now.growth >= 1).any(axis=1) & (now.rise < now.rise_limit)
                is_sound &= ~has_lines[judged] | (first == RELEARN_AT[0])
                is_sound &= (times[judged] - times[own[0]] < LONGEST_LEARNING) | (first < EARLY)
                learnt = np.concatenate([learnt, judged[is_sound]])
    return found


def _compare(
    levels: np.ndarray, speeds: np.ndarray, is_tonal: np.ndarray, baseline: Baseline
) -> Changes:
    expected = baseline.expected(speeds)
    rise = levels - expected
    allowance = baseline.allowance(speeds)
    broad = _median_band(rise)
    # Damage that is far on lifts most bands, whereas run-in and lubrication move one or two. Those
    # count when they lift the whole by the square of the limit, unless by a tone, as gears do.
    narrow = np.where(is_tonal, np.nan, rise[:, OVERALL] / 2)
    spread = min(float(_median_band(baseline.spread)), LARGEST_SPREAD)
    added = np.exp(2 * levels[:, OVERALL]) - np.exp(2 * expected[:, OVERALL])

    # A change of gain lifts the shaft's harmonics with all the rest.
    shaft = rise[:, SHAFT] - broad.clip(min=0)[:, None]
    shaft_limit = np.fmax(np.log(SHAFT_RISE), DEVIATIONS * baseline.spread[SHAFT])
    past = np.fmax(shaft - shaft_limit - allowance[:, None], -1)
    order = past.argmax(axis=1)
    shaft_rise = np.exp(rise[:, SHAFT][np.arange(len(rise)), order])

    # Clarity levels off once impacts drown the noise; their size goes on growing.
    clarity_limit = np.fmax(1, CLARITY_RISE * np.exp(expected[:, CLARITY]))
    size = np.exp(rise[:, IMPACTS] - allowance[:, None]) / RISE
    return Changes(
        rise=np.exp(np.fmax(broad, narrow)),
        band_rise=np.exp(broad),
        overall_rise=np.exp(rise[:, OVERALL]),
        rise_limit=np.exp(max(np.log(RISE), DEVIATIONS * spread) + allowance),
        excess_g=np.sqrt(added.clip(min=0)),
        shaft_rise=np.where(past.max(axis=1) >= 0, shaft_rise, np.nan),
        shaft_order=order.astype(float),
        clarity_limit=clarity_limit,
        growth=np.fmax(np.exp(levels[:, CLARITY]) / clarity_limit, size),
    )


def _median_band(values: np.ndarray) -> np.ndarray:
    ranked = np.sort(or_zero(values[..., BANDS]))
    return (ranked[..., BANDS.stop // 2 - 1] + ranked[..., BANDS.stop // 2]) / 2


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))
