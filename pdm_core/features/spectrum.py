"""A signal's spectrum, and its level in bands."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

BAND_COUNT = 16
BANDS = tuple(f"band_{number}" for number in range(1, BAND_COUNT + 1))


@dataclass(frozen=True)
class Spectrum:
    """The one-sided transform of a signal without its mean, taken once and shared."""

    values: np.ndarray
    length: int
    sample_rate_hz: float

    @classmethod
    def of(cls, samples: np.ndarray, sample_rate_hz: float) -> Self:
        return cls(scipy.fft.rfft(centred(samples)), len(samples), sample_rate_hz)

    @property
    def resolution_hz(self) -> float:
        return self.sample_rate_hz / self.length

    @cached_property
    def power(self) -> np.ndarray:
        """Each bin's share of the signal's variance (Parseval)."""
        power = np.abs(self.values).astype(np.float64) ** 2 * (2 / self.length**2)
        if self.length % 2 == 0:
            power[-1] /= 2  # the Nyquist bin has no mirror image
        return power


def band_levels(spectrum: Spectrum) -> dict[str, float]:
    """The RMS in each of 16 equal bands from zero to half the sample rate."""
    power = spectrum.power
    starts = np.arange(BAND_COUNT) * (len(power) - 1) // BAND_COUNT
    return dict(zip(BANDS, np.sqrt(np.add.reduceat(power, starts)).tolist(), strict=True))


def centred(values: np.ndarray) -> np.ndarray:
    """Without the mean along the last axis, at a fraction of `np.mean`'s overhead."""
    return values - values.sum(axis=-1, keepdims=True) / values.shape[-1]


def middle(values: np.ndarray) -> np.ndarray:
    """The middle value along the last axis: a median at a fraction of `np.median`'s overhead."""
    return np.sort(values)[..., values.shape[-1] // 2]


def local_floor(values: np.ndarray, width: int) -> np.ndarray:
    """The level between a spectrum's lines: medians of `width` bins, joined by straight lines."""
    width = min(width, len(values))
    count = len(values) // width
    medians = middle(values[: count * width].reshape(count, width))
    return np.interp(
        np.arange(len(values), dtype=np.float64), (np.arange(count) + 0.5) * width, medians
    )
