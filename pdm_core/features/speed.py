"""The shaft speed as given and as measured, and the rates of impact that each explains."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdm_core.features.condition import SPEED_TOLERANCE
from pdm_core.features.envelope import SLIP
from pdm_core.features.spectrum import Spectrum, middle

MAINS_HZ = (50, 60, 100, 120, 200, 240, 300, 360)  # as motors and rectifiers pulse
MIN_TURNS = 16
TONE = 20  # a bin's power over the median around it; noise passes once in a million
TONE_ERROR = 0.1  # of a tone's place, in bins
WANDER = 0.0005  # of the speed within one recording


@dataclass(frozen=True)
class ShaftSpeed:
    given_hz: float
    measured_hz: float | None
    resolution_hz: float

    @classmethod
    def of(cls, spectrum: Spectrum, given_hz: float) -> Self:
        """Measure the speed where two of the first five shaft harmonics agree on it."""
        turns = given_hz / spectrum.resolution_hz
        if turns < MIN_TURNS:
            return cls(given_hz, None, spectrum.resolution_hz)
        # Each tone proposes a speed, in bins. One that may be hum can agree, but has no weight.
        tones = [
            (order, at / order, 1 if _is_hum(at, spectrum.resolution_hz) else height)
            for order in range(1, 6)
            for at, height in _tones(spectrum, order * turns, turns)
        ]
        best, measured_hz = 0.0, None
        for order, speed, _ in tones:
            agreed = [
                (other, its, height)
                for other, its, height in tones
                if abs(its - speed) < TONE_ERROR * (1 / order + 1 / other) + WANDER * speed
            ]
            score = sum(np.log(height) for _, _, height in agreed)
            if len(agreed) >= 2 and score > best:
                orders, speeds, _ = np.transpose(agreed)
                best = score
                measured_hz = float(np.average(speeds, weights=orders**2)) * spectrum.resolution_hz
        return cls(given_hz, measured_hz, spectrum.resolution_hz)

    @property
    def best_hz(self) -> float:
        return self.measured_hz or self.given_hz

    def drives(self, rate_hz: float) -> bool:
        """Whether a rate is a multiple of the shaft's, as a bearing's is only by chance."""
        miss_hz = abs(rate_hz - round(rate_hz / self.best_hz) * self.best_hz)
        return miss_hz < max(_precision_hz(rate_hz, self.resolution_hz), rate_hz * self._error)

    def expects(self, rate_hz: float, order: float) -> bool:
        """Whether slip alone takes this order to the rate."""
        return abs(rate_hz / (order * self.best_hz) - 1) <= SLIP + self._error

    def allows(self, rate_hz: float, order: float) -> bool:
        """Whether slip, and an error in the given speed that no measurement rules out, do."""
        if self.measured_hz:
            return self.expects(rate_hz, order)
        return abs(rate_hz / (order * self.given_hz) - 1) <= SPEED_TOLERANCE

    def matches(self, rate_hz: float, order: float) -> bool:
        """Whether the rate is this order's, as exactly as the recording can tell."""
        return abs(rate_hz - order * self.best_hz) < _precision_hz(rate_hz, self.resolution_hz)

    @property
    def _error(self) -> float:
        """Of the measured speed, as a share: half a bin at the fourth harmonic."""
        return self.resolution_hz / (8 * self.measured_hz) if self.measured_hz else 0.0


def is_mains(rate_hz: float, resolution_hz: float) -> bool:
    return any(abs(rate_hz - hz) < _precision_hz(rate_hz, resolution_hz) for hz in MAINS_HZ)


def _is_hum(place: float, resolution_hz: float) -> bool:
    """Hum lies a few percent from an induction motor's harmonics, and may well be louder."""
    tone_hz = place * resolution_hz
    nearest = (round(tone_hz / hz) * hz for hz in (50, 60))
    return any(abs(tone_hz - hz) < _precision_hz(tone_hz, resolution_hz) for hz in nearest)


def _precision_hz(rate_hz: float, resolution_hz: float) -> float:
    return max(0.002 * rate_hz, resolution_hz / 6)


def _tones(spectrum: Spectrum, centre: float, width: float) -> list[tuple[float, float]]:
    """The place in bins, and the power over the floor, of each tone near `centre`."""
    low, high = int(centre - width / 2), int(centre + width / 2)
    if high >= len(spectrum.values):
        return []
    # A Hann window, applied to the spectrum, keeps a loud tone from raising those beside it.
    values = spectrum.values[low - 1 : high + 1].astype(np.complex128)
    size = np.abs(2 * values[1:-1] - values[:-2] - values[2:])
    below, peak, above = size[:-2], size[1:-1], size[2:]
    floor = middle(size)
    found = []
    for at in np.flatnonzero((peak > below) & (peak >= above) & (peak**2 > TONE * floor**2)):
        place = low + 1 + at + 2 * (above[at] - below[at]) / (below[at] + 2 * peak[at] + above[at])
        if floor and abs(place / centre - 1) <= SPEED_TOLERANCE:
            found.append((place, (peak[at] / floor) ** 2))
    return found
