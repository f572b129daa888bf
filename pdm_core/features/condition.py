"""The levels that the monitor trends: knock-proof bands, shaft harmonics and velocity."""

from functools import lru_cache

import numpy as np
import scipy

from pdm_core.features.spectrum import Spectrum, centred, middle
from pdm_core.machine import Unit

MM_S2_PER_G = 9806.65
STEADY_BANDS = tuple(f"steady_{number}" for number in range(1, 9))
SHAFT_HARMONICS = ("shaft_1x", "shaft_2x", "shaft_3x")
BLOCKS = 7
# Unbalance and misalignment lie below this, and a bearing's own noise mostly above.
STEADY_FROM_HZ = 500
# How far a rate may lie from its nominal value: a nameplate speed 4% off, and slip.
SPEED_TOLERANCE = 0.055
MIN_SHAFT_TURNS = 5
VELOCITY_BAND_HZ = (10, 1000)  # as in ISO 20816


def in_g(samples: np.ndarray, sample_rate_hz: float, unit: Unit) -> np.ndarray:
    if unit == "mm/s":
        return np.gradient(samples) * np.float32(sample_rate_hz / MM_S2_PER_G)
    return samples if unit == "g" else samples * np.float32(1000 / MM_S2_PER_G)


def steady_bands(acceleration: np.ndarray, sample_rate_hz: float) -> dict[str, float]:
    """The RMS in 8 equal bands, as the median over 7 spans of time, which one knock can't move."""
    length = scipy.fft.prev_fast_len(len(acceleration) // BLOCKS, real=True)
    blocks = acceleration[: BLOCKS * length].reshape(BLOCKS, length)
    tapered = centred(blocks) * _taper(length)
    power = np.square(np.abs(scipy.fft.rfft(tapered)), dtype=np.float64)
    first = round(length * min(STEADY_FROM_HZ / sample_rate_hz, 1 / 8))
    starts = first + np.arange(len(STEADY_BANDS)) * (power.shape[1] - first) // len(STEADY_BANDS)
    levels = np.sqrt(middle(np.add.reduceat(power, starts, axis=1).T))
    return dict(zip(STEADY_BANDS, levels.tolist(), strict=True))


@lru_cache(maxsize=8)
def _taper(length: int) -> np.ndarray:
    """A Hann window, scaled so that the squares of a one-sided spectrum add up to the variance."""
    window = np.hanning(length)
    return (window * np.sqrt(2 / (length * window @ window))).astype(np.float32)


def shaft_harmonics(spectrum: Spectrum, shaft_hz: float | None) -> dict[str, float | None]:
    """The RMS near one, two and three times the shaft speed, where they can be told apart."""
    levels: dict[str, float | None] = dict.fromkeys(SHAFT_HARMONICS)
    turns = (shaft_hz or 0) / spectrum.resolution_hz
    for order, name in enumerate(SHAFT_HARMONICS, start=1):
        low = int(order * turns * (1 - SPEED_TOLERANCE))
        high = int(order * turns * (1 + SPEED_TOLERANCE)) + 2
        if turns >= MIN_SHAFT_TURNS and high <= len(spectrum.values):
            levels[name] = float(np.sqrt(spectrum.power[low:high].sum()))
    return levels


def velocity_mm_s(spectrum: Spectrum, unit: Unit) -> float | None:
    """The RMS velocity from 10 to 1,000 Hz, from the spectrum in the sensor's own unit."""
    low, high = (edge / spectrum.resolution_hz for edge in VELOCITY_BAND_HZ)
    bins = np.arange(max(1, round(low)), min(round(high) + 1, len(spectrum.values)))
    if not len(bins):
        return None
    power = spectrum.power[bins]
    if unit != "mm/s":
        mm_s2 = MM_S2_PER_G if unit == "g" else 1000
        power = power * (mm_s2 / (2 * np.pi * spectrum.resolution_hz * bins)) ** 2
    return float(np.sqrt(power.sum()))


def railed_share(samples: np.ndarray) -> float:
    """The share of samples at the highest or lowest value: 1 for a stuck or saturated input."""
    return np.count_nonzero((samples == samples.max()) | (samples == samples.min())) / len(samples)
