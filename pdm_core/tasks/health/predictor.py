"""The onset and stage champions: from rows of features to an answer for each."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pdm_core.datasets.baseline import BASELINE_SNAPSHOTS
from pdm_core.datasets.columns import Columns
from pdm_core.datasets.lives import running_lives
from pdm_core.datasets.splits import trailing_steps
from pdm_core.tasks.feature_predictor import (
    KEYS,
    FeaturePredictor,
    follows_on,
    for_each_row,
)
from pdm_core.tasks.health.inputs import Inputs, Scaler
from pdm_core.tasks.health.recipes import HealthTask, classes_of, outputs_of
from pdm_core.tasks.threads import on_all_cores

LIFE = ("machine", "bearing", "life")
ROWS_PER_PIECE = 1024


class Prepared(NamedTuple):
    """The running snapshots of some lives, ready for the networks."""

    keys: pl.DataFrame
    own_baseline: np.ndarray
    values: np.ndarray  # (snapshots, inputs)
    steps: np.ndarray  # (snapshots, steps): each one's sequence, as rows of `values`


class HealthPredictor(FeaturePredictor):
    task: HealthTask
    inputs: Inputs
    scaler: Scaler
    typical_baseline: tuple[float | None, ...]  # of the training lives

    @property
    def measures(self) -> tuple[str, ...]:
        return self.inputs.features

    def answers(self, features: pl.DataFrame) -> pl.DataFrame:
        """A row for each row of `Workspace.features()` given; null where it was not running.

        The stage model gives `stage`. The onset model gives `probability` and `damaged`.
        `own_baseline` is false where the frame lacks some of a life's first snapshots, so that
        the training lives' baseline had to stand in for its own.
        """
        return for_each_row(features, self._answer(self.prepared(features)))

    def answer_life(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Answers for one whole life's rows as `running_lives` gives them."""
        return self._answer(self._prepared([rows], [True]))

    def prepared(self, features: pl.DataFrame) -> Prepared:
        features = self.checked(features)
        whole = _lives_with_their_start(features)
        lives = list(running_lives(features)) or [features.clear()]
        return self._prepared(lives, [r.height > 0 and r[LIFE].row(0) in whole for r in lives])

    def _prepared(self, lives: list[pl.DataFrame], has_start: list[bool]) -> Prepared:
        heights = np.array([rows.height for rows in lives])
        return Prepared(
            pl.concat(rows[KEYS] for rows in lives),
            np.repeat(has_start, heights),
            np.concatenate(on_all_cores(self._scaled, list(zip(lives, has_start, strict=True)))),
            trailing_steps(np.repeat(heights.cumsum() - heights, heights), self.inputs.steps),
        )

    def _answer(self, prepared: Prepared) -> pl.DataFrame:
        keys, own_baseline, values, steps = prepared
        pieces = np.split(steps, range(ROWS_PER_PIECE, len(steps), ROWS_PER_PIECE))
        outputs = np.concatenate(
            on_all_cores(lambda piece: outputs_of(self.networks, values[piece]), pieces)
        )
        classes = classes_of(self.task, self.networks[0].settings, outputs)
        if self.task == "stage":
            columns = {"stage": classes}
        else:
            columns = {"probability": outputs[:, 1], "damaged": classes > 0}
        return keys.hstack(pl.DataFrame(columns | {"own_baseline": own_baseline}))

    def _scaled(self, life: tuple[pl.DataFrame, bool]) -> np.ndarray:
        rows, has_start = life
        if not rows.height:
            return np.empty((0, self.inputs.width), np.float32)
        baseline = None if has_start else np.array(self.typical_baseline, float)
        values = Columns.of(rows).matrix(self.inputs.features)
        return self.scaler.apply(self.inputs.of_life(values, baseline))


def _lives_with_their_start(features: pl.DataFrame) -> set[tuple[object, ...]]:
    """The lives whose first snapshots are all there, right after the life before or from 0."""
    snapshots = features.lazy().select(*LIFE, "snapshot").unique().sort("snapshot")
    return set(
        snapshots.with_columns(follows=follows_on().over("machine", "bearing"))
        .group_by(LIFE)
        .agg(pl.col("follows").head(BASELINE_SNAPSHOTS).all())
        .filter("follows")
        .select(LIFE)
        .collect()
        .iter_rows()
    )
