import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from pdm_core import Workspace
from pdm_core.lake import ingest
from pdm_core.monitor.fleet import assess_fleet
from pdm_core.report.fleet import fleet_section
from pdm_core.report.fleet_charts import HEIGHT, WIDTH, Chart, charts
from pdm_core.simulate import Rig, write_labelled, write_life
from pdm_core.tasks.diagnosis.predictor import Diagnosis
from pdm_core.tasks.predictor import Predictor
from pdm_core.tracking import Champions, Store

RIG = Rig(samples=4096)
NOW = datetime(2026, 1, 1, 12)
HOSTILE = "<img src=x> & {co}"


def as_if_real(folder):
    description = folder / "machine.toml"
    description.write_text(description.read_text().replace("simulated = true", ""))


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    root = tmp_path_factory.mktemp("plant")
    as_if_real(write_life(root / HOSTILE, part=None, snapshots=12, rig=RIG))
    write_life(root / "pump", part="inner", snapshots=30, recorded=29, neighbours=1, rig=RIG)
    write_life(root / "new", part="ball", snapshots=4, recorded=1, onset=0, rig=RIG)
    write_life(root / "slow", part=None, snapshots=2, rig=Rig(sample_rate_hz=500, samples=64))
    write_life(root / "fast", part=None, snapshots=9, rig=Rig(samples=4096, rpm=3000))
    write_labelled(root / "samples", per_label=1, rig=RIG)
    dead = write_life(root / "dead", part=None, snapshots=2, rig=RIG)
    for path in dead.glob("*.npy"):
        np.save(path, np.zeros((4096, 1)))
    (root / "broken").mkdir()
    (root / "broken" / "machine.toml").write_text("rmp = 1")
    return ingest(Workspace(tmp_path_factory.mktemp("workspace")).lake, root)


@pytest.fixture
def no_champions(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return Champions(Store(Workspace(tmp_path)))


def by_name(fleet):
    return {(f.tables.machine.name, f.bearing.name): f for f in fleet.findings}


def test_the_worst_comes_first_and_a_broken_machine_is_shown(ingested, no_champions):
    fleet = assess_fleet(ingested.machines, no_champions, ingested.broken, NOW)
    assert [f.status for f in fleet.findings] == (
        ["alarm"] + ["watch"] * 2 + ["bad_data"] * 2 + ["healthy"] * 3
    )
    assert "damage to the inner race" in fleet.findings[0].found
    assert "hears the damage in bearing 1" in by_name(fleet)["pump", "2"].found
    assert "bandwidth is too small" in by_name(fleet)["slow", "1"].found
    assert "stuck" in by_name(fleet)["dead", "1"].found
    assert [problem.split(":")[0] for problem in fleet.problems] == ["broken was not assessed"]

    html = "".join(fleet_section(fleet).blocks)
    assert HOSTILE not in html
    assert "&lt;img src=x&gt; &amp; {co}" in html
    assert "no model has been trained" in html
    for drawing in html.split("<svg")[1:]:
        ElementTree.fromstring("<svg" + drawing.split("</figure>")[0])


def test_a_machine_whose_recordings_stop_arriving_is_flagged(ingested, no_champions):
    fleet = assess_fleet(ingested.machines, no_champions, {}, NOW + timedelta(days=5))
    assert fleet.problems == [
        f"{HOSTILE}: recordings have stopped arriving. "
        "The latest is from 2026-01-01 01:50, 5 days ago."
    ]


def test_unusable_files_are_flagged_beside_the_state_that_predates_them(tmp_path, no_champions):
    pump = write_life(tmp_path / "pump", part=None, snapshots=12, rig=RIG)
    for path in sorted(pump.glob("*.npy"))[-2:]:
        np.save(path, np.full((4096, 1), np.nan))
    machines = ingest(Workspace(tmp_path / "workspace").lake, pump).machines
    [problem] = assess_fleet(machines, no_champions, {}, NOW).problems
    assert problem.startswith("pump: 2 of its 12 files could not be used, such as 2026-01-01T01-50")


def test_many_problems_are_folded_away(ingested, no_champions):
    broken = {f"machine {number}": "no files" for number in range(30)}
    fleet = assess_fleet(ingested.machines, no_champions, broken, NOW)
    shown, folded = "".join(fleet_section(fleet).blocks).split("26 more to check")
    assert (shown.count("no files"), folded.count("no files")) == (4, 26)


def test_an_alarm_at_the_last_recording_is_shaded(ingested, no_champions):
    worst = assess_fleet(ingested.machines, no_champions, {}, NOW).findings[0]
    history = worst.history.head(worst.history["state"].index_of("alarm") + 1)
    widths = {state: width for state, _, width in charts(replace(worst, history=history))[0].shades}
    assert widths["alarm"] > 5


def test_the_envelope_peaks_at_the_marked_line_of_the_damaged_part(ingested, no_champions):
    envelope = charts(assess_fleet(ingested.machines, no_champions, {}, NOW).findings[0])[2]
    x, y = np.array(envelope.lines[0][1].split(), int).reshape(-1, 2).T
    assert min(abs(x[y.argmin()] - at) for part, at in envelope.marks if part == "inner") <= 5


def test_thinning_a_long_line_keeps_a_lone_spike():
    values = np.zeros(100_000)
    values[25_000] = 1
    chart = Chart("", (0, len(values)), (0, 1))
    chart.draw("data", np.arange(len(values)), values)
    points = np.array(chart.lines[0][1].split(), int).reshape(-1, 2).tolist()
    assert len(points) < 10
    assert [WIDTH // 4, 0] in points
    assert points[-1] == [WIDTH, HEIGHT]


@pytest.mark.parametrize(
    ("y_range", "ticks"),
    [((0, 6), "0 2 4 6"), ((-0.31, 0.31), "-0.2 0 0.2"), ((0, 0.5), "0 0.1 0.2 0.3 0.4 0.5")],
)
def test_ticks_are_round(y_range, ticks):
    assert [text for _, text in Chart("", (0, 1), y_range).y_ticks] == ticks.split()


def test_the_fleets_report_needs_no_slow_import():
    code = "import sys, pdm_core.report.fleet; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "mlflow", "pandas", "tensorflow"} & set(modules)


class Constant(Predictor):
    def answers(self, features):
        fixed = {"stage": 3, "damaged": True, "life_low_h": 1.0, "life_median_h": 30.0}
        return pl.DataFrame([fixed | {"life_high_h": 240.0}] * features.height)

    def predict(self, frame):
        raise NotImplementedError

    def suits(self, machine, bearing, sample_rate_hz):
        return machine.kind(bearing, sample_rate_hz) == self.kind

    def diagnose(self, signal, sample_rate_hz, rpm):
        return Diagnosis("inner", "inner", 0.9)


class OneKind:
    def __init__(self, kind):
        self.kind = kind

    def kinds(self, task):
        return [self.kind]

    def load(self, task, kind):
        return Constant(task=task, kind=kind, machines=(), rpm_range=(1700, 1900), networks=())


def test_champions_answer_only_for_their_kind_of_machine_and_speed(ingested):
    pump = next(tables.machine for tables in ingested.machines if tables.machine.name == "pump")
    champions = OneKind(pump.kind(pump.bearings[0], RIG.sample_rate_hz))
    fleet = assess_fleet(ingested.machines, champions, {}, NOW)
    answered = fleet.history.drop_nulls(["stage", "life_median_h"])["machine"]
    assert "pump" in answered
    assert not {"fast", "slow", HOSTILE} & set(answered)

    findings = by_name(fleet)
    assert findings["pump", "1"].models == {
        "onset": "damaged",
        "stage": "3 of 6",
        "life": "about 30 h; 80% likely 60 min to 10 days",
        "diagnosis": "inner (90%) (learnt on other machines, and may not carry over)",
    }
    assert "1,700 to 1,900 rpm" in findings["fast", "1"].models["life"]
    assert "no model for this kind" in findings[HOSTILE, "1"].models["stage"]


@pytest.mark.parametrize("failing", ["kinds", "load"])
def test_a_champion_that_cannot_be_loaded_holds_back_no_alarm(ingested, no_champions, failing):
    def fail(*_):
        raise FileNotFoundError("predictor.npz is gone")

    machines = [tables for tables in ingested.machines if tables.machine.name == "pump"]
    pump = machines[0].machine
    champions = OneKind(pump.kind(pump.bearings[0], RIG.sample_rate_hz))
    setattr(champions, failing, fail)
    fleet = assess_fleet(machines, champions, {}, NOW)
    assert fleet.history.equals(assess_fleet(machines, no_champions, {}, NOW).history)
    assert [problem.endswith("predictor.npz is gone") for problem in fleet.problems] == [True] * 4
    assert set(fleet.findings[0].models.values()) == {"not applied: the model could not be loaded"}
