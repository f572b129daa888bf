"""With `pytest -s`, these print the figures of docs/assess.md."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.signal import decimate

from pdm_core import Workspace
from pdm_core.features import extract
from pdm_core.features.history import with_history
from pdm_core.lake import ingest
from pdm_core.machine import PARTS
from pdm_core.monitor import assess
from pdm_core.simulate import Rig
from tests.pdm_core.monitor.plant import feature_rows, first


def rms_alarm(rows):
    """The simple rule to beat: three in a row at twice the median RMS of the first 50."""
    ratio = (pl.col("std") / pl.col("std").head(50).median()).rolling_min(3).over("channel")
    return rows.filter(ratio >= 2)["snapshot"].min()


@pytest.fixture(scope="module")
def ims(ims_set2):
    return assess(ims_set2.machine, ims_set2.features)


def test_ims_bearing_1_alarms_early_stays_and_is_named(ims):
    onset = first(ims["1"], "alarm")
    assert 500 <= onset <= 540
    assert set(ims["1"]["state"][onset:982]) == {"alarm"}
    assert set(ims["1"]["fault"][560:]) == {"outer"}


def test_ims_neighbours_hear_it_and_the_rig_stops(ims, ims_set2):
    for name, history in ims.items():
        simple = rms_alarm(ims_set2.features.filter(bearing=name))
        print(f"IMS {name}: alarm at {first(history, 'alarm')}, RMS rule at {simple}")
        assert set(history["state"][:500]) == {"learning", "healthy"}
        assert history["state"][-2:].to_list() == ["stopped"] * 2
        if name != "1":
            assert "alarm" not in history["state"][:960]
            assert history["hears"][-1] == "1"


@given(st.integers(1, 984))
def test_ims_rows_use_only_what_was_known(ims_set2, ims, count):
    early = ims_set2.features.filter(pl.col("snapshot") < count)
    for name, history in assess(ims_set2.machine, early).items():
        assert_frame_equal(history, ims[name].head(count))


@pytest.mark.parametrize("offset", [0, 50, 100])
def test_ims_with_daily_readings(ims_set2, offset):
    found = assess(ims_set2.machine, ims_set2.features.filter(pl.col("snapshot") % 144 == offset))
    assert found["1"].select("state", "fault").row(-1) == ("alarm", "outer")
    assert all("alarm" not in found[name]["state"] for name in "234")


@pytest.mark.parametrize(
    ("factor", "rpm", "latest"), [(1, 2080, 560), (1, 1920, 560), (4, 2000, 740)]
)
def test_ims_with_a_wrong_speed_or_a_low_rate(ims_set2, factor, rpm, latest):
    step, machine = 8, ims_set2.machine
    files = ims_set2.features["file"].unique(maintain_order=True)[:900:step]
    snapshots = (
        {key[0]: decimate(x, factor, ftype="fir") if factor > 1 else x for key, x in each.items()}
        for each in map(ims_set2.signals, files)
    )
    rows = feature_rows(machine, snapshots, Rig(sample_rate_hz=20_480 / factor, rpm=rpm))
    found = assess(machine, with_history(rows, machine))
    print(f"1/{factor} of the rate, {rpm} rpm: alarm at {step * first(found['1'], 'alarm')}")
    assert 500 <= step * first(found["1"], "alarm") <= latest
    assert found["1"]["fault"][-1] == "outer"
    assert all("alarm" not in found[name]["state"] for name in "234")


def test_mains_spikes_on_a_stopped_rig_are_not_damage(real_data, tmp_path):
    [tables] = ingest(Workspace(tmp_path).lake, real_data / "samples/ims/4th_test").machines
    for history in assess(tables.machine, tables.features).values():
        assert history.select("state", "fault").row(-1) == ("stopped", None)


def test_femto_bearings_alarm_in_time_and_not_early(femto):
    assert len(femto) == 6
    for tables in femto:
        history = assess(tables.machine, tables.features)["1"]
        states, simple = history["state"], rms_alarm(tables.features)
        print(f"{len(states)} snapshots: alarm at {first(history, 'alarm')}, RMS rule at {simple}")
        assert set(states[-15:]) == {"alarm"}
        assert "alarm" not in states[: len(states) // 3 + 1]


def test_cwru_parts_are_named_from_single_recordings(cwru):
    rows = cwru.features.filter(bearing="drive_end")
    named = assess(cwru.machine, rows.drop("fault", "label"))["drive_end"]["fault"].to_numpy()
    truth = rows["fault"].to_numpy()
    is_named = np.array([part is not None for part in named])
    lines = rows.select(f"line_{part}" for part in PARTS).to_numpy()
    tallest = np.where(lines.max(axis=1) >= 5, np.array(PARTS)[lines.argmax(axis=1)], None)
    for rule, parts in {"monitor": named, "tallest line": tallest}.items():
        outcomes = zip(parts, truth, strict=True)
        print(rule, Counter("right" if p == t else p and f"wrong on {t}" for p, t in outcomes))
    assert (truth != "normal").sum() == 60
    assert (named == truth).sum() >= 42
    assert (is_named & (named != truth)).sum() <= 3
    assert not is_named[truth == "normal"].any()


@pytest.mark.parametrize(
    ("speed", "seconds", "least"), [(1.04, 99, 42), (0.96, 99, 42), (1, 1, 38)]
)
def test_cwru_with_a_wrong_speed_or_short_recordings(cwru, speed, seconds, least):
    orders, outcomes = cwru.machine.bearing("drive_end").fault_orders, Counter()
    rows = cwru.features.filter(bearing="drive_end")
    for file, rate, rpm, truth in rows.select("file", "sample_rate_hz", "rpm", "fault").rows():
        samples = cwru.signals(file)["drive_end", "DE"][: int(seconds * rate)]
        code = extract(samples, rate, speed * rpm / 60, orders, "g")["impacts_1_origin"]
        if part := dict(enumerate(PARTS)).get(code):
            outcomes["right" if part == truth else "normal" if truth == "normal" else "wrong"] += 1
    print(f"speed times {speed}, up to {seconds} s: {dict(outcomes)}")
    assert outcomes["right"] >= least
    assert outcomes["wrong"] <= 3
    assert not outcomes["normal"]
