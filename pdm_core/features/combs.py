"""Repeating impacts, found as a comb of harmonics in the envelope spectrum."""

from dataclasses import dataclass

import numpy as np

from pdm_core.features.condition import SPEED_TOLERANCE
from pdm_core.features.modulation import Modulation
from pdm_core.machine import Part

HARMONICS = np.arange(1, 6)[:, None]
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
    low, high = window_hz
    rates = np.arange(low, high, view.step_hz / len(HARMONICS))
    teeth = view.at(HARMONICS * rates)
    total = teeth.sum(axis=0)
    trials = max(1, len(HARMONICS) * (high - low) / view.resolution_hz)
    needed = LEAST_HEIGHT + MARGIN * view.by_chance(len(HARMONICS), FALSE_COMB / trials)
    if part == "cage":
        # Any irregular rattle lifts the lowest frequencies, so measure from between the teeth.
        gaps = [view.at((HARMONICS + shift) * rates).mean(axis=0) for shift in (-0.6, -0.3, 0.3)]
        total = total / np.maximum(1, np.mean(gaps, axis=0))

    passed = np.flatnonzero(total >= needed)
    if len(passed):
        passed = passed[_is_comb(view, rates[passed], teeth[:, passed], slower_hz)]
    if not len(passed):
        below = total[total < needed].max(initial=0)
        return Comb(part, low, float(below / needed), 0, view)
    strength = np.log1p(teeth[:, passed]).sum(axis=0)
    best = passed[strength.argmax()]
    return Comb(part, float(rates[best]), float(total[best] / needed), strength.max(), view)


def _is_comb(
    view: Modulation, rates: np.ndarray, teeth: np.ndarray, slower_hz: list[float]
) -> np.ndarray:
    """Whether each rate has a tall first line, further lines, and no denser comb through it."""
    total = teeth.sum(axis=0)
    keep = teeth[0] > teeth.max(axis=0) / 3
    keep &= total - teeth.max(axis=0) > max(6, view.by_chance(len(HARMONICS) - 1, 0.01))
    for spacing_hz in slower_hz:
        multiple = np.maximum(3, np.rint(rates / spacing_hz))
        fits = np.abs(rates / multiple / spacing_hz - 1) < SPEED_TOLERANCE
        # Sidebands die out between two teeth, but a denser comb fills every gap.
        shifts = np.array([(multiple - 1) // 2, multiple // 3]) / multiple
        gaps = [view.at((HARMONICS - at) * rates).sum(axis=0) for at in (*shifts, *(1 - shifts))]
        keep &= ~fits | (np.min(gaps, axis=0) < total / 3)
    return keep
