from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from pdm_core.features import extract
from pdm_core.features.impacts import Origin
from pdm_core.features.spectrum import Spectrum
from pdm_core.features.speed import ShaftSpeed
from pdm_core.machine import PARTS
from pdm_core.simulate import Rig, impacts, recording

RIG = Rig(samples=12_800)
TIME = np.arange(RIG.samples) / RIG.sample_rate_hz


def features(samples, rig=RIG, speed_error=0):
    shaft_hz = rig.rpm / 60 * (1 + speed_error)
    return extract(samples.astype(np.float32), rig.sample_rate_hz, shaft_hz, rig.orders, "g")


def origin(*arguments):
    code = features(*arguments)["impacts_1_origin"]
    return None if code is None else Origin(code).name


def strikes(rate_hz):
    train = np.diff(np.floor(TIME * rate_hz), prepend=0)
    return lfilter([1], [1, -0.5, 0.9], train)


def random_rig(rng):
    elements, rate = rng.integers(7, 20), rng.choice([6400, 12_800, 25_600])
    rpm = rng.uniform(900, 3000)
    return Rig(
        *(rate, int(rate * 32 * 60 / rpm), rpm, elements, rng.uniform(1.5, 2.6) / elements, 1),
        resonance_hz=rng.uniform(1500, 0.42 * rate),
        quality=rng.uniform(5, 25),
        jitter=rng.uniform(0, 0.015),
        shaft_harmonics=tuple(rng.uniform(0, 0.1, rng.integers(6))),
    )


def test_parts_are_named_on_bearings_of_any_geometry_at_a_speed_up_to_4_percent_off():
    rng = np.random.default_rng(0)
    outcomes = Counter()
    for part in PARTS * 150:
        rig = random_rig(rng)
        named = origin(recording(rng, rig, part, rng.uniform(1, 3)), rig, rng.uniform(-0.04, 0.04))
        outcomes["right" if named == part else "wrong" if named in PARTS else "cannot tell"] += 1
    print(dict(outcomes))
    assert outcomes["right"] >= 550
    assert outcomes["wrong"] <= 6


def test_noise_has_no_comb():
    rng = np.random.default_rng(0)
    rigs = [random_rig(rng) for _ in range(600)]
    assert not any(origin(recording(rng, rig), rig) for rig in rigs)


@pytest.mark.parametrize(
    ("rate_hz", "rpm"),
    [(30, 1800), (150, 1800), (100, 1700)],
    ids=["looseness", "five vanes, near the ball rate", "twice the mains, near the outer rate"],
)
def test_impacts_locked_to_the_shaft_or_the_mains_are_no_bearing_fault(rate_hz, rpm):
    rig = replace(RIG, rpm=rpm)
    samples = recording(np.random.default_rng(0), rig) + strikes(rate_hz)
    assert origin(samples, rig, 0.01) in (None, "unknown")


def periodic(rig, part, size):
    """Impacts with no slip or jitter at all, in white noise."""
    time = np.arange(rig.samples) / rig.sample_rate_hz
    since = time % (60 / rig.rpm / rig.orders.impacts(part))
    ringing = np.exp(-800 * since) * np.sin(2 * np.pi * 3000 * since)
    return size * ringing + np.random.default_rng(0).normal(0, 0.1, rig.samples)


@pytest.mark.parametrize("seconds", [1, 10])
@pytest.mark.parametrize("part", ["outer", "inner", "ball"])
def test_strictly_periodic_impacts_are_not_cut_down_as_tones(part, seconds):
    rig = replace(RIG, rpm=2950, samples=seconds * RIG.samples)
    found = features(periodic(rig, part, 3), rig)
    assert Origin(found["impacts_1_origin"]).name == part
    assert found["impacts_1_clarity"] > 10


@pytest.mark.parametrize("second", [0.5, 1])
def test_two_tones_that_beat_at_a_fault_rate_are_no_fault(second):
    beat_hz = 30 * RIG.orders.outer
    tones = np.sin(2 * np.pi * 3000 * TIME) + second * np.sin(2 * np.pi * (3000 + beat_hz) * TIME)
    assert origin(recording(np.random.default_rng(0), RIG) + tones) is None


def test_unrelated_tones_seldom_make_a_comb():
    rng = np.random.default_rng(0)
    combs = 0
    for _ in range(50):
        tones = rng.uniform(0.1, 1, 8) @ np.sin(2 * np.pi * rng.uniform(100, 6400, (8, 1)) * TIME)
        combs += origin(recording(rng, RIG) + tones) is not None
    assert combs <= 3


@pytest.mark.parametrize("part", ["outer", "inner"])
def test_a_part_whose_own_rate_is_a_whole_order_or_the_mains_is_named(part):
    rig = replace(RIG, elements=10, element_diameter=8, pitch_diameter=40)  # 120 and 180 Hz
    assert origin(periodic(rig, part, 2), rig) == part


@pytest.mark.parametrize("given_hz", [28, 28.8, 30])
def test_the_speed_is_measured_between_bins_and_not_from_hum(given_hz):
    levels = {28.83: 1, 2 * 28.83: 0.05, 3 * 28.83: 0.05, 60: 0.1, 120: 3}
    time = np.arange(20_000) / 5000
    samples = sum(level * np.sin(2 * np.pi * hz * time) for hz, level in levels.items())
    spectrum = Spectrum.of(samples + np.random.default_rng(0).normal(0, 0.1, len(time)), 5000)
    assert ShaftSpeed.of(spectrum, given_hz).measured_hz == pytest.approx(28.83, abs=0.02)


def test_two_parts_that_an_inexact_speed_cannot_tell_apart_are_not_guessed():
    rig = replace(RIG, elements=13, element_diameter=3.5, pitch_diameter=25.6)  # 7.18 and 7.39
    assert origin(periodic(rig, "ball", 2), rig, -0.02) == "bearing"


def test_gear_tones_with_sidebands_neither_mimic_nor_hide_a_fault():
    rng = np.random.default_rng(0)
    mesh = sum(np.sin(2 * np.pi * 30 * 29 * harmonic * TIME) for harmonic in range(1, 6))
    gears = 0.3 * mesh * (1 + 0.5 * np.sin(2 * np.pi * 30 * TIME))
    assert origin(recording(rng, RIG) + gears) is None
    assert origin(recording(rng, RIG, "outer", 1) + gears) == "outer"


def test_the_rate_is_exact_and_the_size_does_not_depend_on_the_noise():
    rng = np.random.default_rng(0)
    fault = impacts(rng, replace(RIG, slip=0, jitter=0), "outer", RIG.rpm)
    loud, faint = (features(size * fault + recording(rng, RIG)) for size in (0.5, 0.05))
    assert loud["impacts_1_hz"] == pytest.approx(30 * 4.5 * (1 - 7.94 / 39.04), abs=0.2)
    assert faint["impacts_1_level"] / loud["impacts_1_level"] == pytest.approx(0.1, rel=0.1)
