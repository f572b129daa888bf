"""One recording of a bearing: shaft harmonics, noise, and impacts that ring a resonance."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from pdm_core.machine import FaultOrders, Part

FIRST_SEVERITY, LAST_SEVERITY = 0.5, 8.0


@dataclass(frozen=True)
class Rig:
    """A bearing, its housing and its sensor. Levels are RMS in g at the nominal speed."""

    sample_rate_hz: float = 12_800
    samples: int = 8192
    rpm: float = 1800
    elements: int = 9
    element_diameter: float = 7.94
    pitch_diameter: float = 39.04
    resonance_hz: float = 3300
    quality: float = 12  # of the resonance: its frequency over its width
    noise: float = 0.05
    shaft_harmonics: tuple[float, ...] = (0.02, 0.01, 0.005)
    slip: float = 0.01  # the cage lags or leads its kinematic speed by up to this share
    jitter: float = 0.005  # of the time between two impacts

    @property
    def orders(self) -> FaultOrders:
        return FaultOrders.from_geometry(self.elements, self.element_diameter, self.pitch_diameter)


def recording(
    rng: np.random.Generator,
    rig: Rig,
    part: Part | None = None,
    severity: float = 0.0,
    rpm: float | None = None,
) -> np.ndarray:
    """Acceleration in g. `severity` is the RMS of the damaged part's impacts over the noise's.

    Rolling noise and impacts grow in step with speed, and shaft harmonics with its square.
    """
    rpm = rpm or rig.rpm
    speed = rpm / rig.rpm
    turns = np.arange(rig.samples) * (rpm / 60 / rig.sample_rate_hz)
    signal = rng.standard_normal(rig.samples) * (rig.noise * speed)
    for order, level in enumerate(rig.shaft_harmonics, start=1):
        signal += np.sqrt(2) * level * speed**2 * np.sin(2 * np.pi * (order * turns + rng.random()))
    if part and severity:
        signal += impacts(rng, rig, part, rpm) * (severity * rig.noise * speed)
    return signal.astype(np.float32)


def impacts(rng: np.random.Generator, rig: Rig, part: Part, rpm: float) -> np.ndarray:
    """The housing's response to one damaged part, with an RMS of 1."""
    shaft_hz, orders = rpm / 60, rig.orders
    period = 1 / (orders.impacts(part) * shaft_hz * (1 + rng.uniform(-rig.slip, rig.slip)))
    duration = rig.samples / rig.sample_rate_hz
    gaps = period * (1 + rig.jitter * rng.standard_normal(int(duration / period * 1.1) + 2))
    times = np.cumsum(gaps) - period * rng.random()
    strength = rng.lognormal(sigma=0.15, size=len(times))

    # A defect that travels strikes hardest as it passes through the load zone.
    travel_hz = {"inner": shaft_hz, "ball": orders.cage * shaft_hz}.get(part)
    if travel_hz:
        strength *= 1 + 0.7 * np.cos(2 * np.pi * (travel_hz * times + rng.random()))
    if part == "ball":
        strength[::2] *= 0.7  # every other strike is on the inner race, further from the sensor

    at = np.rint(times * rig.sample_rate_hz).astype(int).clip(min=0)
    train = np.bincount(at, strength, minlength=rig.samples)[: rig.samples]
    ratio = fft.rfftfreq(rig.samples, 1 / rig.sample_rate_hz) / rig.resonance_hz
    damping = 1j * ratio / rig.quality
    ringing = fft.irfft(fft.rfft(train) * damping / (1 - ratio**2 + damping), rig.samples)
    return ringing / (ringing.std() or 1)


def severity_at(age: float, onset: float) -> float:
    """Damage at an age from 0 to 1: none before `onset`, then growing exponentially."""
    if age < onset:
        return 0.0
    return FIRST_SEVERITY * (LAST_SEVERITY / FIRST_SEVERITY) ** ((age - onset) / (1 - onset))
