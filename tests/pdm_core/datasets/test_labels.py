import numpy as np
import polars as pl
import pytest

from pdm_core import Workspace
from pdm_core.datasets.labels import find_onset, stage_progress
from pdm_core.datasets.lives import finished_lives
from pdm_core.features.envelope import ENVELOPES, LINES
from pdm_core.features.spectrum import BANDS
from pdm_core.lake import ingest
from pdm_core.simulate import write_life


def life_with(raised, columns):
    level = np.ones(200)
    level[raised] = 8
    names = [*BANDS, *LINES, *ENVELOPES]
    return pl.DataFrame({name: level if name in columns else np.ones(200) for name in names})


@pytest.mark.parametrize(
    ("raised", "columns", "onset"),
    [
        (np.r_[120:200], BANDS, 120),
        (np.r_[120:200], ("line_inner", "envelope_inner"), 120),
        (np.r_[60:70, 150:200], BANDS, 150),  # a rough spell that passes
        (np.r_[118, 120:160, 170:200], BANDS, 120),  # a knock before, a lull after
        (np.r_[120:200], BANDS[:2], None),  # unbalance, not the bearing
        (np.r_[0:200], ("line_outer", "envelope_outer"), None),  # a line that was always there
    ],
)
def test_the_onset_rule(raised, columns, onset):
    assert find_onset(life_with(raised, columns)) == onset


def test_six_equal_stages_follow_the_onset():
    progress = stage_progress(15, 3)
    assert progress[:5].tolist() == [0.5, 0.5, 0.5, 1.25, 1.75]
    assert np.bincount(progress.astype(int)).tolist() == [3, 2, 2, 2, 2, 2, 2]


def test_only_a_life_recorded_up_to_its_failure_is_finished(tmp_path):
    for name, recorded in [("failed", None), ("running", 30), ("start-only", None)]:
        write_life(tmp_path / "raw" / name, snapshots=40, recorded=recorded)
    for late in sorted((tmp_path / "raw" / "start-only").glob("*.npy"))[25:]:
        late.unlink()
    ((life,),) = finished_lives(
        ingest(Workspace(tmp_path / "w").lake, tmp_path / "raw").machines
    ).values()
    assert life.machine == "failed"
    assert life.hours_left[[0, -1]].tolist() == [6.5, 0]


def test_a_standstill_before_the_first_start_is_no_part_of_the_life(tmp_path):
    folder = write_life(tmp_path / "pump", snapshots=100)
    rng = np.random.default_rng(0)
    for path in sorted(folder.glob("*.npy"))[:30]:
        np.save(path, 0.005 * rng.standard_normal(np.load(path).shape))
    ((life,),) = finished_lives(ingest(Workspace(tmp_path / "w").lake, folder).machines).values()
    assert life.rows["snapshot"][0] >= 30
    assert life.rows["snapshot"][find_onset(life.rows)] == pytest.approx(55, abs=2)  # as simulated


def test_ims_set_2_has_one_life_without_its_stopped_snapshots(ims_set2):
    ((life,),) = finished_lives([ims_set2]).values()
    assert (life.bearing, life.rows["snapshot"].to_list()) == ("1", list(range(982)))
    assert 505 <= find_onset(life.rows) <= 547  # the range of published onsets
