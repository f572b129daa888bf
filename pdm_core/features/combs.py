"""Repeating impacts, found as a comb of harmonics in the envelope spectrum."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pdm_core.features.condition import SPEED_TOLERANCE
from pdm_core.features.modulation import POINTS_PER_BIN, Modulation, by_chance, nearest_point
from pdm_core.machine import Part

HARMONICS = np.arange(1, 6)[:, None]
_BETWEEN = HARMONICS + np.array([-0.6, -0.3, 0.3])[:, None, None]
FALSE_COMB = 1e-5  # the chance that noise reaches the statistical limit, in one window and band
# Sound bearings have faint lines too, and a long recording makes the faintest one significant. So
# a comb must pass that limit by a factor, and then by a height that averaging does not shrink.
MARGIN, LEAST_HEIGHT = 1.4, 10


@dataclass(frozen=True)
class Comb:
    """The best comb in one window of rates. From a `clarity` of 1, noise does not explain it."""

    part: Part | None  # whose window it lies in
    rate_hz: float
    clarity: float
    strength: float  # ranks clear combs: five even teeth beat one tall one
    seen_in: Modulation

    @property
    def clear(self) -> bool:
        return self.clarity >= 1


def around(rate_hz: float) -> tuple[float, float]:
    return rate_hz * (1 - SPEED_TOLERANCE), rate_hz * (1 + SPEED_TOLERANCE)


def best_comb(
    view: Modulation, part: Part | None, window_hz: tuple[float, float], slower_hz: list[float]
) -> Comb:
    """Search a window of rates, passing over harmonics of something that repeats at `slower_hz`."""
    low = window_hz[0]
    rates, places, needed = _search_plan(*window_hz, view.resolution_hz, view.segments)
    teeth = view.height.take(places, mode="clip")
    total = teeth.sum(axis=0)
    if part == "cage":
        # Any irregular rattle lifts the lowest frequencies, so measure from between the teeth.
        gaps = view.at(_BETWEEN * rates).sum(axis=1) / len(HARMONICS)
        total = total / np.maximum(1, gaps.sum(axis=0) / len(_BETWEEN))
    if (tallest := total.max()) < needed:
        return Comb(part, low, float(tallest / needed), 0, view)

    passed = np.flatnonzero(total >= needed)
    passed = passed[_is_comb(view, rates[passed], teeth[:, passed], slower_hz)]
    if not len(passed):
        below = total[total < needed].max(initial=0)
        return Comb(part, low, float(below / needed), 0, view)
    strength = np.log1p(teeth[:, passed]).sum(axis=0)
    best = passed[strength.argmax()]
    return Comb(part, float(rates[best]), float(total[best] / needed), strength.max(), view)


@lru_cache(maxsize=64)
def _search_plan(
    low_hz: float, high_hz: float, resolution_hz: float, segments: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """The rates to try, where their teeth lie, and the height needed: alike for most snapshots."""
    step_hz = resolution_hz / POINTS_PER_BIN
    rates = np.arange(low_hz, high_hz, step_hz / len(HARMONICS))
    trials = max(1, len(HARMONICS) * (high_hz - low_hz) / resolution_hz)
    needed = LEAST_HEIGHT + MARGIN * by_chance(len(HARMONICS), segments, FALSE_COMB / trials)
    return rates, nearest_point(HARMONICS * rates, step_hz), needed


def _is_comb(
    view: Modulation, rates: np.ndarray, teeth: np.ndarray, slower_hz: list[float]
) -> np.ndarray:
    """Whether each rate has a tall first line, further lines, and no denser comb through it."""
    total = teeth.sum(axis=0)
    keep = teeth[0] > teeth.max(axis=0) / 3
    keep &= total - teeth.max(axis=0) > max(6, by_chance(len(HARMONICS) - 1, view.segments, 0.01))
    for spacing_hz in slower_hz:
        multiple = np.maximum(3, np.rint(rates / spacing_hz))
        fits = np.abs(rates / multiple / spacing_hz - 1) < SPEED_TOLERANCE
        # Sidebands die out between two teeth, but a denser comb fills every gap.
        shifts = np.array([(multiple - 1) // 2, multiple // 3]) / multiple
        gaps = [view.at((HARMONICS - at) * rates).sum(axis=0) for at in (*shifts, *(1 - shifts))]
        keep &= ~fits | (np.min(gaps, axis=0) < total / 3)
    return keep
