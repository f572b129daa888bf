"""The envelope spectrum, in which a bearing's repeating impacts show as lines."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from pdm_core.features.spectrum import Spectrum, centred
from pdm_core.machine import PARTS, FaultOrders

LINES = tuple(f"line_{part}" for part in PARTS)
ENVELOPES = tuple(f"envelope_{part}" for part in PARTS)
# Impacts ring the structure well above the shaft's harmonics, which fill the lowest band.
LOW_CUT_OF_NYQUIST = 0.2
SLIP = 0.02
FLOOR_BINS = 25


@dataclass(frozen=True)
class EnvelopeSpectrum:
    amplitude: np.ndarray  # in the signal's unit
    resolution_hz: float

    @classmethod
    def of(cls, spectrum: Spectrum) -> Self:
        """Demodulate all but the lowest fifth of the band."""
        band = spectrum.values[int(LOW_CUT_OF_NYQUIST * len(spectrum.values)) :]
        # Shifting the band down to zero leaves the analytic signal's magnitude as it is.
        points = scipy.fft.next_fast_len(len(band))
        envelope = np.abs(scipy.fft.ifft(band, points, norm="forward")) * (2 / spectrum.length)
        lines = scipy.fft.rfft(centred(envelope), norm="forward")
        return cls(2 * np.abs(lines), spectrum.resolution_hz)

    def line(self, frequency_hz: float) -> tuple[float, float] | None:
        """The highest amplitude within slip of a frequency, and the median around it.

        None if the recording is too short or too narrow to hold that frequency.
        """
        centre = frequency_hz / self.resolution_hz
        low, high = round(centre * (1 - SLIP)), round(centre * (1 + SLIP))
        if low < 1 or high >= len(self.amplitude):
            return None
        around = self.amplitude[max(1, low - FLOOR_BINS) : high + FLOOR_BINS + 1]
        return float(self.amplitude[low : high + 1].max()), float(np.sort(around)[len(around) // 2])


def fault_lines(
    spectrum: Spectrum, shaft_hz: float | None, orders: FaultOrders | None
) -> dict[str, float | None]:
    """Each part's line as an amplitude (`envelope_*`) and over its local floor (`line_*`)."""
    features: dict[str, float | None] = dict.fromkeys(ENVELOPES + LINES)
    if shaft_hz and orders:
        envelope = EnvelopeSpectrum.of(spectrum)
        for part in PARTS:
            line = envelope.line(orders.impacts(part) * shaft_hz)
            if line and line[1] > 0:
                features[f"envelope_{part}"], features[f"line_{part}"] = line[0], line[0] / line[1]
    return features
