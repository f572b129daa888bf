from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from pdm_core.datasets.lives import running_lives
from pdm_core.features.history import with_history
from pdm_core.machine import Event
from pdm_core.monitor import assess
from pdm_core.simulate import impacts, recording
from tests.pdm_core.monitor.plant import (
    DAY,
    RIG,
    START,
    TEN_MINUTES,
    feature_rows,
    first,
    knock,
    machine_of,
    monitored,
    working_life,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sound(rng, count, rig=RIG, gain=1):
    return [gain * recording(rng, rig) for _ in range(count)]


def damaged(rng, count, part="outer", severity=1.5):
    return [recording(rng, RIG, part, severity) for _ in range(count)]


def standstill(rng, count, level=0.004):
    return list(rng.normal(0, level, (count, RIG.samples)))


def states(snapshots, **described):
    return monitored(snapshots, **described)["1"]["state"].to_list()


def test_a_sound_bearing_is_learnt_and_then_healthy(rng):
    assert states(sound(rng, 20)) == ["learning"] * 8 + ["healthy"] * 12


def test_an_alarm_outlasts_a_stop_and_a_spall_that_smooths_over(rng):
    history = monitored(sound(rng, 20) + damaged(rng, 5) + standstill(rng, 2) + sound(rng, 60))["1"]
    assert history["state"][20:].to_list() == (
        ["healthy", "watch"] + ["alarm"] * 3 + ["stopped"] * 2 + ["alarm"] * 60
    )
    assert set(history["fault"][21:]) == {"outer"}


@pytest.mark.parametrize(("before", "loud"), [(20, 2), (20, 10), (5, 30)])
def test_the_usual_level_after_a_loud_spell_is_no_stop(rng, before, loud):
    snapshots = sound(rng, before) + damaged(rng, loud, severity=10) + sound(rng, 10)
    found = states(snapshots + standstill(rng, 1))
    assert "stopped" not in found[:-1]
    assert found[-1] == "stopped"


def test_a_slow_rise_that_starts_while_learning_does_not_become_the_baseline(rng):
    rising = [1.03**n * recording(rng, RIG) for n in range(55)]
    assert states(sound(rng, 5) + rising)[-1] == "alarm"


@pytest.mark.parametrize("before", [2, 3])
def test_a_few_monthly_readings_are_enough_to_alarm(rng, before):
    found = states(sound(rng, before) + damaged(rng, 2), interval=30 * DAY)
    assert found == ["learning"] * before + ["watch", "alarm"]


def test_a_new_gear_tone_is_not_bearing_damage(rng):
    mesh = 2 * np.sin(2 * np.pi * 23 * 30 * np.arange(RIG.samples) / RIG.sample_rate_hz)
    assert "alarm" not in states(sound(rng, 12) + [each + mesh for each in sound(rng, 6)])


def test_a_broadband_rise_alarms_without_naming_a_part(rng):
    rough = [each + rng.normal(0, 0.15, RIG.samples) for each in sound(rng, 5)]
    history = monitored(sound(rng, 20) + rough)["1"]
    assert history.select("state", "cause", "fault").row(-1) == ("alarm", "level", None)
    assert first(history, "alarm") == 22


def test_knocks_in_a_row_and_one_spoilt_recording_change_nothing(rng):
    knocked = [knock(rng, each, 200) for each in sound(rng, 6)]
    found = states(sound(rng, 20) + knocked + sound(rng, 1, gain=20) + sound(rng, 5))
    assert set(found[8:]) == {"healthy"}


@pytest.mark.parametrize("extra", [2, 7])
def test_run_in_is_not_damage(rng, extra):
    falling = [(1 + extra * np.exp(-n / 15)) * recording(rng, RIG) for n in range(90)]
    assert set(states(falling)) == {"learning", "healthy"}


@pytest.mark.parametrize("level", [0.001, 0.008])
@pytest.mark.parametrize("stopped_for", [1, 3, 60])
def test_a_machine_first_seen_at_a_standstill_is_learnt_once_it_runs(rng, level, stopped_for):
    found = states(standstill(rng, stopped_for, level) + sound(rng, 20) + standstill(rng, 1, level))
    assert not {"watch", "alarm"} & set(found)
    assert found[-2:] == ["healthy", "stopped"]


def test_a_noisy_standstill_at_first_is_known_by_the_leap_that_ends_it(rng):
    machine = machine_of()
    rows = feature_rows(machine, standstill(rng, 5, 0.03) + standstill(rng, 12, 0.6))
    features = with_history(rows, machine)
    assert set(assess(machine, features)["1"]["state"]) == {"learning", "healthy"}
    assert [life["snapshot"][0] for life in running_lives(features)] == [0, 6]


def test_sudden_damage_on_a_quiet_machine_is_not_taken_for_a_start(rng):
    assert states(sound(rng, 20, gain=0.2) + sound(rng, 3, gain=1.5))[-1] == "alarm"


def test_a_logged_speed_of_zero_is_a_stop(rng):
    assert states([*sound(rng, 10), {"1": recording(rng, RIG), "rpm": 0}])[-1] == "stopped"


@pytest.mark.parametrize("speed", [0.3, 0.5, 2, 3])
def test_a_speed_never_seen_before_is_neither_damage_nor_a_stop(rng, speed):
    rig = replace(RIG, samples=8192, sample_rate_hz=16_000, rpm=1200)
    rpm = rig.rpm * speed
    later = [{"1": recording(rng, rig, rpm=rpm) * speed**0.7, "rpm": rpm} for _ in range(10)]
    assert set(states(sound(rng, 50, rig) + later, rig=rig)[50:]) == {"healthy"}


def test_a_stuck_or_saturated_sensor_is_bad_data(rng):
    stuck = [np.zeros(RIG.samples), np.full(RIG.samples, 2.5)]
    saturated = [np.clip(each, -5, 5) for each in sound(rng, 4, gain=500)]
    assert states(sound(rng, 10) + stuck + saturated)[10:] == ["bad_data"] * 6


def test_a_silent_sensor_on_a_running_machine_is_bad_data(rng):
    silent = sound(rng, 10) + standstill(rng, 3)
    found = monitored([{"1": recording(rng, RIG), "2": each} for each in silent], bearings="12")
    assert found["2"].select("state", "gap").row(-1) == ("bad_data", "silent")


def test_the_other_channel_carries_on_but_training_drops_the_snapshot(rng):
    machine = machine_of()
    working, dying = sound(rng, 12) + damaged(rng, 4), sound(rng, 10) + standstill(rng, 6)
    both = [{("1", "x"): x, ("1", "y"): y} for x, y in zip(dying, working, strict=True)]
    both.append({("1", "x"): dying[-1], ("1", "y"): dying[-1]})
    features = with_history(feature_rows(machine, both), machine)
    assert assess(machine, features)["1"].select("state", "sensor_lost").row(15) == ("alarm", True)
    [life] = running_lives(features)
    assert life["snapshot"].to_list() == list(range(10))


def test_a_bearing_damaged_from_the_start_is_watched_until_it_worsens(rng):
    history = monitored(damaged(rng, 70, "inner", 1) + damaged(rng, 4, "inner", 3))["1"]
    assert set(history.select("state", "fault")[:70].rows()) == {("watch", "inner")}
    assert history["state"][-1] == "alarm"


@pytest.mark.parametrize("harmonics", [(0.3, 0.01, 0.005), (0.02, 0.2, 0.1, 0.05), (3, 0.01)])
def test_a_rise_at_shaft_harmonics_is_not_a_bearing_fault(rng, harmonics):
    history = monitored(sound(rng, 20) + sound(rng, 20, replace(RIG, shaft_harmonics=harmonics)))
    assert history["1"].select("state", "cause", "fault").row(-1) == ("watch", "shaft", None)
    assert history["1"]["shaft_order"][-1] == np.argmax(np.divide(harmonics[:2], (2, 1))) + 1


def test_unbalance_is_reported_without_a_speed(rng):
    rig = replace(RIG, samples=8192)
    signals = sound(rng, 12, rig) + sound(rng, 4, replace(rig, shaft_harmonics=(0.3,)))
    history = monitored([{"1": each, "rpm": None} for each in signals], rig)["1"]
    assert history.select("state", "cause").row(-1) == ("watch", "shaft")


@pytest.mark.parametrize(
    ("rig", "gap"),
    [
        (replace(RIG, sample_rate_hz=1000), "narrow"),
        (replace(RIG, sample_rate_hz=2048), "narrow"),
        (replace(RIG, samples=256), "short"),
    ],
)
def test_recordings_that_cannot_show_a_fault_are_not_called_healthy(rng, rig, gap):
    history = monitored(sound(rng, 12, rig), rig)["1"]
    assert set(history.select("state", "gap").rows()) == {("bad_data", gap)}


@pytest.mark.parametrize("rpm", [RIG.rpm, None])
def test_new_impacts_alarm_without_geometry_or_speed(rng, rpm):
    snapshots = [{"1": each, "rpm": rpm} for each in sound(rng, 20) + damaged(rng, 5, severity=1)]
    history = monitored(snapshots, geometry=False)["1"]
    assert history.select("state", "fault").row(-1) == ("alarm", None)


def test_clear_impacts_from_the_start_are_watched_without_a_speed(rng):
    snapshots = [{"1": each, "rpm": None} for each in damaged(rng, 10, severity=3)]
    assert set(states(snapshots, geometry=False)) == {"watch"}


def test_a_wrong_geometry_does_not_hide_new_impacts(rng):
    fitted = replace(RIG, elements=17, element_diameter=5)
    snapshots = sound(rng, 12) + [recording(rng, fitted, "outer", 1) for _ in range(5)]
    assert monitored(snapshots)["1"].select("state", "fault").row(-1) == ("alarm", None)


@pytest.mark.parametrize("kind", ["replaced", "failed", "rebaseline"])
def test_an_event_clears_the_alarm_and_learns_again(rng, kind):
    event = Event(time=START + 24.5 * TEN_MINUTES, kind=kind)
    snapshots = sound(rng, 20) + damaged(rng, 5) + sound(rng, 12, gain=4)
    history = monitored(snapshots, events=(event,))["1"]
    assert history["state"][24:].to_list() == ["alarm"] + ["learning"] * 8 + ["healthy"] * 4
    assert history["fault"][25:].count() == 0


def test_recordings_without_times_are_judged_one_by_one(rng):
    machine = machine_of()
    rows = feature_rows(machine, damaged(rng, 4, "ball", 8) + sound(rng, 9) + damaged(rng, 1))
    history = assess(machine, with_history(rows.with_columns(time=None), machine))["1"]
    assert history["fault"].to_list() == ["ball"] * 4 + [None] * 9 + ["outer"]
    assert history["state"].to_list() == ["watch"] * 4 + ["learning"] * 9 + ["watch"]


def shaken(rng, part, other_part=None, carried=0.25, count=70):
    """Bearing 1 is damaged from snapshot 20 and bearing 3 perhaps from 35; 2 is sound."""
    for index in range(count):
        one = impacts(rng, RIG, part, RIG.rpm) * np.clip(0.015 * (index - 20), 0, 0.4)
        three = 0
        if other_part:
            three = impacts(rng, RIG, other_part, RIG.rpm) * np.clip(0.01 * (index - 35), 0, 0.15)
        mixed = (one + carried**2 * three, carried * (one + three), three + carried**2 * one)
        yield {name: recording(rng, RIG) + each for name, each in zip("123", mixed, strict=True)}


@pytest.mark.parametrize("carried", [0.15, 0.3, 0.55])
@pytest.mark.parametrize("part", ["outer", "inner", "ball"])
def test_the_source_is_blamed_and_its_neighbours_hear_it(rng, part, carried):
    found = monitored(shaken(rng, part, carried=carried), bearings="123")
    assert found["1"].select("state", "fault").row(-1) == ("alarm", part)
    assert found["2"]["hears"][-1] == "1"
    for neighbour in "23":
        assert "alarm" not in found[neighbour]["state"]
        assert found[neighbour]["fault"].count() == 0


@pytest.mark.parametrize("other_part", ["outer", "inner", "ball"])
def test_two_bearings_with_faults_of_their_own_both_alarm(rng, other_part):
    found = monitored(shaken(rng, "outer", other_part), bearings="123")
    assert found["1"].select("state", "fault").row(-1) == ("alarm", "outer")
    assert found["3"].select("state", "fault").row(-1) == ("alarm", other_part)
    assert "alarm" not in found["2"]["state"]


@pytest.mark.parametrize("share", [0.35, 0.6])
def test_a_bearing_that_never_heard_its_neighbour_owns_later_impacts_at_that_rate(rng, share):
    rig = replace(RIG, slip=0, jitter=0)
    sizes = [(0, 0)] * 10 + [(6, 0)] * 8 + [(6, 6 * share)] * 6
    snapshots = [
        {name: recording(rng, rig, "outer", size) for name, size in zip("12", pair, strict=True)}
        for pair in sizes
    ]
    found = monitored(snapshots, bearings="12")
    assert found["2"].select("state", "fault").row(-1) == ("alarm", "outer")


def test_blame_holds_when_each_sensor_has_its_own_times(rng):
    turns = [
        {name: snapshot[name]} for snapshot in shaken(rng, "inner", carried=0.3) for name in "21"
    ]
    found = monitored(turns, interval=DAY / 2, bearings="12")
    assert found["1"]["state"][-1] == "alarm"
    assert "alarm" not in found["2"]["state"]
    assert found["2"]["hears"][-1] == "1"


@pytest.fixture(scope="module")
def eventful():
    rng = np.random.default_rng(1)
    machine = machine_of(bearings="123", events=(Event(time=START + DAY, kind="rebaseline"),))
    still = [dict.fromkeys("123", each) for each in standstill(rng, 6, 0.008)]
    snapshots = [
        *still,
        *shaken(rng, "outer", "inner"),
        *still,
        *working_life(rng, 90, part="ball"),
    ]
    rows = feature_rows(machine, snapshots)
    return machine, rows, assess(machine, with_history(rows, machine))


@given(st.integers(1, 172))
def test_the_first_files_alone_give_the_first_rows_of_the_whole(eventful, count):
    machine, rows, whole = eventful
    early = pl.col("file") < f"{count:07}"
    for name, history in assess(machine, with_history(rows.filter(early), machine)).items():
        assert_frame_equal(history, whole[name].filter(early))
