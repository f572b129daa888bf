import numpy as np
import pytest
from scipy.signal import hilbert

from pdm_core import Workspace
from pdm_core.datasets.lives import finished_lives
from pdm_core.lake import ingest
from pdm_core.simulate import Rig, recording, write_labelled, write_life


@pytest.mark.parametrize(("part", "order"), [("outer", 3.585), ("inner", 5.415), ("ball", 4.714)])
def test_impacts_come_at_the_catalogue_rate_of_a_6205_bearing(part, order):
    samples = recording(np.random.default_rng(0), Rig(samples=12_800), part, severity=5)
    lines = np.abs(np.fft.rfft(np.abs(hilbert(samples))))
    assert 90 + lines[90:200].argmax() == pytest.approx(30 * order, rel=0.015)


@pytest.mark.parametrize("suffix", ["npy", "csv"])
def test_a_life_is_ingested_once_and_ends_in_failure(tmp_path, suffix):
    lake, folder = Workspace(tmp_path / "workspace").lake, tmp_path / "pump"
    unfinished = ingest(lake, write_life(folder, snapshots=10, recorded=7, suffix=suffix))
    assert not finished_lives(unfinished.machines)
    finished = ingest(lake, write_life(folder, snapshots=10, suffix=suffix))
    assert finished.read == 3
    [[life]] = finished_lives(finished.machines).values()
    assert life.simulated
    assert life.hours_left[0] == 1.5
    assert ingest(lake, write_life(folder, snapshots=10, suffix=suffix)).read == 0


def test_a_labelled_set_is_ingested_once(tmp_path):
    lake = Workspace(tmp_path / "workspace").lake
    [tables] = ingest(lake, write_labelled(tmp_path / "set", per_label=1)).machines
    assert sorted(tables.features["label"]) == ["ball", "inner", "normal", "outer"]
    assert ingest(lake, write_labelled(tmp_path / "set", per_label=1)).read == 0
