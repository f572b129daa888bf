from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from pdm_core.features import extract
from pdm_core.features.impacts import Origin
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
