"""The paper's problem on IMS Set 2, as our trials and the peers both get it."""

from functools import cache

import numpy as np

from benchmarks.measure import Bench
from pdm_core import Workspace
from pdm_core.datasets.lives import finished_lives
from pdm_core.lake import ingest
from pdm_core.tasks.health.data import health_dataset, values_by_life
from pdm_core.tasks.health.inputs import Scaler
from pdm_core.tasks.health.recipes import PUBLISHED_RECIPE
from pdm_core.tasks.health.trial import HealthTrial
from pdm_core.trials import Dataset


@cache
def stage_data(bench: Bench) -> Dataset:
    workspace = Workspace(bench.new_folder())
    [lives] = finished_lives(ingest(workspace.lake, bench.data / "ims/2nd_test").machines).values()
    return health_dataset(lives, workspace.datasets)


def stage_arrays(data: Dataset, seed: int) -> dict[str, np.ndarray]:
    """The scaled features, classes and split that our trials have with this seed."""
    recipe = PUBLISHED_RECIPE
    trial = HealthTrial(
        task="stage", protocol="paper", data=data, seed=seed, recipe=recipe, purpose="search"
    )
    split = trial.split()
    rows, [values] = trial.rows(split), values_by_life(data, recipe.inputs.features)
    scaler = Scaler.fit(recipe.inputs, values[rows.training], split.classes[rows.training] > 0)
    return {
        "values": scaler.apply(values),
        "classes": split.classes,
        "training": rows.training,
        "validation": rows.scored,
    }
