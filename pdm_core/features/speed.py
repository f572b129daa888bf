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


@dataclass(frozen=True)
class ShaftSpeed:
    given_hz: float
    measured_hz: float | None
    resolution_hz: float

    @classmethod
    def of(cls, spectrum: Spectrum, given_hz: float) -> Self:
        """Measure the speed where two of the first five shaft harmonics agree on it."""
        turns = given_hz / spectrum.resolution_hz
        trial = turns * np.linspace(1 - SPEED_TOLERANCE, 1 + SPEED_TOLERANCE, 221)
        tones = []
        for order in range(1, 6):
            low, high = int((order - 0.5) * turns), int((order + 0.5) * turns)
            if turns >= MIN_TURNS and high < len(spectrum.power):
                bins = np.rint(order * trial).astype(int)
                floor = middle(spectrum.power[low:high])
                tones.append(spectrum.power[bins] / floor if floor else np.zeros(len(bins)))
        measured_hz = None
        if tones and (agreed := (np.array(tones) > TONE).sum(axis=0) >= 2).any():
            score = np.log1p(tones).sum(axis=0) * agreed
            measured_hz = float(trial[score == score.max()].mean()) * spectrum.resolution_hz
        return cls(given_hz, measured_hz, spectrum.resolution_hz)

    @property
    def best_hz(self) -> float:
        return self.measured_hz or self.given_hz

    def drives(self, rate_hz: float) -> bool:
        """Whether a rate is a multiple of the shaft's, as a bearing's is only by chance."""
        miss_hz = abs(rate_hz - round(rate_hz / self.best_hz) * self.best_hz)
        return miss_hz < max(self._precision_hz(rate_hz), rate_hz * self._error)

    def is_mains(self, rate_hz: float) -> bool:
        return any(abs(rate_hz - hz) < self._precision_hz(rate_hz) for hz in MAINS_HZ)

    def expects(self, rate_hz: float, order: float) -> bool:
        """Whether slip alone takes this order to the rate."""
        return abs(rate_hz / (order * self.best_hz) - 1) <= SLIP + self._error

    def allows(self, rate_hz: float, order: float) -> bool:
        """Whether slip, and an error in the given speed that no measurement rules out, do."""
        error = abs(rate_hz / (order * self.given_hz) - 1)
        if self.measured_hz:
            return error <= SLIP or self.expects(rate_hz, order)
        return error <= SPEED_TOLERANCE

    def _precision_hz(self, rate_hz: float) -> float:
        return max(0.002 * rate_hz, self.resolution_hz / 6)

    @property
    def _error(self) -> float:
        """Of the measured speed, as a share: half a bin at the fourth harmonic."""
        return self.resolution_hz / (8 * self.measured_hz) if self.measured_hz else 0.0
