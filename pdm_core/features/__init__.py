"""Features of one signal. The lake stores them, a row per channel and snapshot.

These modules import only `scipy` itself, which loads its slow subpackages on first use.
"""

import numpy as np

from pdm_core.features import condition
from pdm_core.features.envelope import fault_lines
from pdm_core.features.impacts import impact_features
from pdm_core.features.spectrum import Spectrum, band_levels
from pdm_core.features.time_domain import time_features
from pdm_core.machine import FaultOrders, Unit

# Raise this when a feature changes or is added: the next ingest then recomputes them all.
VERSION = 3


def extract(
    samples: np.ndarray,
    sample_rate_hz: float,
    shaft_hz: float | None,
    orders: FaultOrders | None,
    unit: Unit,
) -> dict[str, float | None]:
    """Every feature that one signal gives by itself. The keys are the same for every signal."""
    spectrum = Spectrum.of(samples, sample_rate_hz)
    acceleration = condition.in_g(samples, sample_rate_hz, unit)
    in_g = spectrum if unit == "g" else Spectrum.of(acceleration, sample_rate_hz)
    return {
        **time_features(samples[None])[0],
        **band_levels(spectrum),
        **fault_lines(spectrum, shaft_hz, orders),
        **condition.steady_bands(acceleration, sample_rate_hz),
        **condition.shaft_harmonics(in_g, shaft_hz),
        "velocity_mm_s": condition.velocity_mm_s(spectrum, unit),
        "railed_share": condition.railed_share(samples),
        **impact_features(in_g, shaft_hz, orders),
    }
