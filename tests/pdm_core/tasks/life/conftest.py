from datetime import timedelta

import pytest

from pdm_core import Workspace
from pdm_core.datasets.lives import finished_lives
from pdm_core.lake import ingest
from pdm_core.simulate import write_life
from pdm_core.tasks.life.data import life_dataset
from pdm_core.tasks.life.study import QUICK, study_life
from pdm_core.trials import Lab


@pytest.fixture(scope="package")
def workspace(tmp_path_factory):
    """Five simulated lives of a few dozen daily readings."""
    root = tmp_path_factory.mktemp("life")
    for seed, (days, onset) in enumerate([(30, 0.6), (52, 0.7), (38, 0.5), (44, 0.65), (26, 0.55)]):
        folder = root / "fleet" / f"pump-{seed}"
        write_life(folder, seed=seed, snapshots=days, onset=onset, interval=timedelta(days=1))
    workspace = Workspace(root / "workspace")
    ingest(workspace.lake, root / "fleet")
    return workspace


@pytest.fixture(scope="package")
def lives(workspace):
    [lives] = finished_lives(workspace.lake).values()
    return lives


@pytest.fixture(scope="package")
def study(workspace, lives):
    data = life_dataset(lives, workspace.datasets)
    return study_life(Lab(workspace.trials), lives, data, QUICK, seed=0)
