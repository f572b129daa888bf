import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from pdm_core.features.envelope import fault_lines
from pdm_core.features.spectrum import Spectrum, band_levels
from pdm_core.machine import FaultOrders

RATE = 16_000
TIME = np.arange(RATE) / RATE


def test_a_tone_shows_its_rms_in_its_own_band():
    levels = band_levels(Spectrum.of(3 + 2 * np.sin(2 * np.pi * 1250 * TIME), RATE))
    assert levels.pop("band_3") == pytest.approx(np.sqrt(2))
    assert max(levels.values()) < 1e-9


@given(st.integers(64, 3000))
def test_bands_add_up_to_the_variance(length):
    samples = np.random.default_rng(length).standard_normal(length)
    levels = np.array(list(band_levels(Spectrum.of(samples, RATE)).values()))
    assert np.sum(levels**2) == pytest.approx(samples.var())


def test_a_fault_line_has_the_height_of_scipys_envelope_despite_slip():
    orders = FaultOrders(outer=3.6, inner=5.4, ball=2.3, cage=0.4)
    modulation = 1 + 0.5 * np.cos(2 * np.pi * 109 * TIME)  # 30 Hz * 3.6 = 108
    noise = 0.01 * np.random.default_rng(0).standard_normal(RATE)
    samples = modulation * np.sin(2 * np.pi * 4000 * TIME) + noise
    expected = 2 * np.abs(np.fft.rfft(np.abs(signal.hilbert(samples)))[109]) / RATE
    lines = fault_lines(Spectrum.of(samples, RATE), 30, orders)
    assert lines["envelope_outer"] == pytest.approx(expected, rel=0.005)
    assert lines["line_outer"] > 100 > 5 > max(lines["line_inner"], lines["line_ball"])
    assert set(fault_lines(Spectrum.of(samples, RATE), None, orders).values()) == {None}


def test_geometry_gives_the_orders_that_cwru_publishes():
    orders = FaultOrders.from_geometry(9, 0.3126, 1.537)
    found = [orders.impacts(part) for part in ("inner", "outer", "cage", "ball")]
    assert found == pytest.approx([5.4152, 3.5848, 0.39828, 4.7135], rel=2e-4)
