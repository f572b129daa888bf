"""A simulated fleet. PDM_BEARING_YEARS=6 makes the healthy part long enough to give a rate."""

import os
from dataclasses import replace

import numpy as np
import pytest

from pdm_core.machine import PARTS
from pdm_core.simulate import Rig
from tests.pdm_core.monitor.plant import DAY, RIG, TEN_MINUTES, first, monitored, working_life

RIGS = [
    RIG,
    Rig(5120, 4096, 1480, 8, 15, 65, resonance_hz=1700, jitter=0),
    Rig(25_600, 8192, 2960, 13, 9, 60, resonance_hz=2200, quality=25, jitter=0.015),
    Rig(8000, 8192, 600, 17, 22, 160, resonance_hz=2900, shaft_harmonics=(0.3, 0.1, 0.1, 0.05)),
]
SNAPSHOTS_A_YEAR = 365 * 144
BEARINGS = 12


def test_a_healthy_fleet_raises_under_one_false_alarm_per_bearing_year():
    years = float(os.environ.get("PDM_BEARING_YEARS", 0.1))
    count = round(years * SNAPSHOTS_A_YEAR / BEARINGS)
    alarms = watched = named = 0
    for seed in range(BEARINGS):
        rig = RIGS[seed % len(RIGS)]
        history = monitored(working_life(np.random.default_rng(seed), count, rig), rig)["1"]
        alarms += "alarm" in history["state"]
        watched += history["state"].eq("watch").sum()
        named += history["fault"].count()
    total = count * BEARINGS
    print(f"{total} snapshots: {alarms} alarms, {watched} in watch, {named} with a part named")
    assert alarms < years
    assert watched < 0.01 * total
    assert named < 0.001 * total


@pytest.mark.parametrize("interval", [TEN_MINUTES, DAY, 30 * DAY], ids=["10min", "day", "month"])
@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("number", range(len(RIGS)))
def test_faults_in_that_fleet_are_found_and_named(number, part, interval):
    rig = RIGS[number]
    if part == "cage":  # its lines need some 20 shaft turns to stand apart
        rig = replace(rig, samples=int(rig.sample_rate_hz * 30 * 60 / rig.rpm))
    rng = np.random.default_rng([number, PARTS.index(part), interval.days])
    history = monitored(working_life(rng, 80, rig, part, onset=0.5), rig, interval)["1"]
    assert 39 <= first(history, "alarm") < 70
    assert history["fault"][-1] == part
    assert set(history["fault"].drop_nulls()) == {part}
