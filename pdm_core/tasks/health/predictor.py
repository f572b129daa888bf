"""The onset and stage champions: from rows of features to an answer for each."""

import numpy as np
import polars as pl

from pdm_core.datasets.baseline import BASELINE_SNAPSHOTS
from pdm_core.datasets.lives import running_lives
from pdm_core.datasets.splits import trailing_steps
from pdm_core.tasks.feature_predictor import (
    KEYS,
    FeaturePredictor,
    checked,
    follows_on,
    for_each_row,
)
from pdm_core.tasks.health.inputs import Inputs, Scaler
from pdm_core.tasks.health.recipes import HealthTask, classes_of, outputs_of

LIFE = ("machine", "bearing", "life")


class HealthPredictor(FeaturePredictor):
    task: HealthTask
    inputs: Inputs
    scaler: Scaler
    typical_baseline: tuple[float | None, ...]  # of the training lives

    def answers(self, features: pl.DataFrame) -> pl.DataFrame:
        """A row for each row of `Workspace.features()` given; null where it was not running.

        The stage model gives `stage`. The onset model gives `probability` and `damaged`.
        `own_baseline` is false where the frame lacks some of a life's first snapshots, so that
        the training lives' baseline had to stand in for its own.
        """
        features = checked(features, self.inputs.features)
        whole = _lives_with_their_start(features)
        lives = [
            self.answer_life(rows, rows.select(LIFE).row(0) in whole)
            for rows in running_lives(features)
        ]
        answered = pl.concat(lives or [self.answer_life(features.clear())])
        return for_each_row(features, answered)

    def answer_life(self, rows: pl.DataFrame, has_start: bool = True) -> pl.DataFrame:
        """Answers for one life's rows as `running_lives` gives them."""
        inputs = self.inputs
        sequences = np.empty((0, inputs.steps, inputs.width))
        if rows.height:
            baseline = None if has_start else np.array(self.typical_baseline, float)
            values = self.scaler.apply(
                inputs.of_life(rows.select(inputs.features).to_numpy(), baseline)
            )
            sequences = values[trailing_steps(np.zeros(rows.height, int), inputs.steps)]
        outputs = outputs_of(self.networks, sequences)
        classes = classes_of(self.task, self.networks[0].settings, outputs)
        if self.task == "stage":
            columns = {"stage": classes}
        else:
            columns = {"probability": outputs[:, 1], "damaged": classes > 0}
        columns["own_baseline"] = np.full(rows.height, has_start)
        return rows.select(KEYS).hstack(pl.DataFrame(columns))


def _lives_with_their_start(features: pl.DataFrame) -> set[tuple[object, ...]]:
    """The lives whose first snapshots are all there, right after the life before or from 0."""
    snapshots = features.select(*LIFE, "snapshot").unique().sort("snapshot")
    return set(
        snapshots.with_columns(follows=follows_on().over("machine", "bearing"))
        .group_by(LIFE)
        .agg(pl.col("follows").head(BASELINE_SNAPSHOTS).all())
        .filter("follows")
        .select(LIFE)
        .iter_rows()
    )
