"""Champions of the default recipes, trained for two epochs: only their shapes set their speed."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.measure import Bench
from pdm_core import Workspace
from pdm_core.datasets.labels import stage_progress
from pdm_core.datasets.lives import running_lives
from pdm_core.datasets.splits import trailing_steps
from pdm_core.lake import MachineTables, ingest
from pdm_core.lstm import Examples, train
from pdm_core.tasks.diagnosis import recipes, study
from pdm_core.tasks.diagnosis.corpus import gather
from pdm_core.tasks.diagnosis.plans import Planner
from pdm_core.tasks.diagnosis.results import champion_of
from pdm_core.tasks.diagnosis.trial import TRAINING, LstmTrial
from pdm_core.tasks.diagnosis.windows import Windows, drawn
from pdm_core.tasks.health.inputs import Scaler, compress
from pdm_core.tasks.health.predictor import HealthPredictor
from pdm_core.tasks.health.recipes import FEATURE_GROUPS, our_recipe
from pdm_core.tasks.health.study import BUDGETS
from pdm_core.tasks.predictor import Predictor

EPOCHS = 2
# What the default search finds on IMS Set 2. On CWRU it keeps its starting recipe.
STAGE_GENOME, DROPPED_GROUP = (5, 2, 36, 2, 28), "envelope amplitudes"
IMS_EVERY = 4  # reading all the files would take longer than the timings
STAGE_ROWS, DIAGNOSIS_ROWS = 50_000, 2000


def stage(bench: Bench, workspace: Workspace) -> tuple[Predictor, pd.DataFrame]:
    """The stage champion, and IMS features for as many machines as make a large batch."""
    files = sorted((bench.data / "ims/2nd_test").iterdir())[::IMS_EVERY]
    tables = _ingested(workspace, bench.new_folder() / "2nd_test", files)
    rows = next(running_lives(tables.features.filter(bearing="1")))
    features = [f for name, group in FEATURE_GROUPS.items() if name != DROPPED_GROUP for f in group]
    recipe = our_recipe("stage", features, STAGE_GENOME, EPOCHS)
    values = recipe.inputs.of_life(rows.select(features).to_numpy())
    progress = stage_progress(rows.height, onset=rows.height // 2)
    scaler = Scaler.fit(recipe.inputs, values, progress >= 1)
    steps = trailing_steps(np.zeros(rows.height, int), recipe.inputs.steps)
    examples = Examples(scaler.apply(values)[steps], progress)
    seeds = range(BUDGETS["default"].members)
    champion = HealthPredictor(
        task="stage",
        kind="ims",
        machines=(tables.machine.name,),
        rpm_range=None,
        networks=tuple(train(recipe.network, examples, seed=seed).network for seed in seeds),
        seen=(),
        marks={},
        inputs=recipe.inputs,
        scaler=scaler,
        typical_baseline=compress(rows[0, features].to_numpy()[0], features).tolist(),
    )
    # Each snapshot also stands for those that were skipped, so that lives have their real length.
    rig = pl.concat(
        tables.features.with_columns(pl.col("snapshot") * IMS_EVERY + skipped)
        for skipped in range(IMS_EVERY)
    ).sort("bearing", "snapshot")
    copies = range(-(-STAGE_ROWS // rig.height))
    fleet = pl.concat(rig.with_columns(machine=pl.lit(f"rig {number}")) for number in copies)
    return champion, fleet.head(STAGE_ROWS).to_pandas()


def diagnosis(bench: Bench, workspace: Workspace) -> tuple[Predictor, pd.DataFrame]:
    """The diagnosis champion, and CWRU recordings of one second from all its conditions."""
    [tables] = ingest(workspace.lake, bench.data / "cwru").machines
    [corpus] = gather([tables], workspace.datasets, None)
    planner = Planner.of(corpus, None, workspace.datasets)
    plan = planner.whole()
    recipe = recipes.Space.of(planner, plan).recipe(recipes.START, EPOCHS)
    outcomes = [
        LstmTrial(
            protocol="whole",
            data=corpus.data,
            plan=plan,
            seed=seed,
            name="champion",
            recipe=recipe,
        ).run()
        for seed in range(study.MEMBERS)
    ]
    rate = round(corpus.sample_rate_hz)
    windows = Windows.read(
        corpus.data, drawn(plan.arrays[TRAINING], rate, DIAGNOSIS_ROWS, np.random.default_rng(0))
    )
    batch = {"signal": list(windows.samples), "sample_rate_hz": rate, "rpm": windows.rpm}
    return champion_of(planner, recipe, outcomes), pd.DataFrame(batch)


def _ingested(workspace: Workspace, folder: Path, files: list[Path]) -> MachineTables:
    folder.mkdir()
    for file in files:
        (folder / file.name).symlink_to(file)
    return ingest(workspace.lake, folder).machines[0]
