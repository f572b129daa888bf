"""A channel's own normal levels, learnt from its first snapshots and allowing for speed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SCATTER = 0.15  # of a log level between two snapshots at one speed
EXPONENT_DOUBT = 0.6  # the standard deviation of the exponent, before any speed but one is seen
EXPONENT_RANGE = (-0.5, 3.0)
MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Baseline:
    """Log levels as straight lines in log speed, a line for each column. NaN means unknown."""

    level: np.ndarray
    exponent: np.ndarray
    spread: np.ndarray
    speed: float
    doubt: float  # the standard deviation of the exponent

    @classmethod
    def fit(cls, levels: np.ndarray, speeds: np.ndarray, expected_exponent: np.ndarray) -> Self:
        """Start from the exponent that physics expects, and move as far as the speeds allow."""
        known = speeds[~np.isnan(speeds)]
        centre = float(known.mean()) if len(known) else np.nan
        offsets = or_zero(speeds - centre)
        residuals = levels - np.outer(offsets, expected_exponent)
        residuals = or_zero(residuals - _median(residuals)).clip(-1, 1)
        weight = offsets @ offsets + (SCATTER / EXPONENT_DOUBT) ** 2
        exponent = (expected_exponent + offsets @ residuals / weight).clip(*EXPONENT_RANGE)
        levelled = levels - np.outer(offsets, exponent)
        level = _median(levelled)
        spread = MAD_TO_DEVIATION * _median(np.abs(levelled - level))
        return cls(level, exponent, spread, centre, SCATTER / np.sqrt(weight))

    def expected(self, speeds: np.ndarray) -> np.ndarray:
        return self.level + np.outer(or_zero(speeds - self.speed), self.exponent)

    def allowance(self, speeds: np.ndarray) -> np.ndarray:
        """How much of a rise the doubt about the exponent could explain at each speed."""
        return 2 * self.doubt * np.abs(or_zero(speeds - self.speed))


def or_zero(values: np.ndarray) -> np.ndarray:
    """Zero for NaN, at a fraction of `np.nan_to_num`'s overhead."""
    return np.where(np.isnan(values), 0, values)


def _median(values: np.ndarray) -> np.ndarray:
    """Of each column, leaving out NaN; NaN, with no warning, where nothing else is left."""
    count = len(values) - np.isnan(values).sum(axis=0)
    ranked, columns = np.sort(values, axis=0), np.arange(len(count))
    return (ranked[np.maximum(count - 1, 0) // 2, columns] + ranked[count // 2, columns]) / 2
