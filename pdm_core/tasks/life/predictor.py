"""The remaining-life champion."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pdm_core.datasets.lives import running_lives
from pdm_core.errors import InputError
from pdm_core.tasks.life.data import life_sequences
from pdm_core.tasks.life.inputs import COLUMNS, INPUTS
from pdm_core.tasks.life.model import LifeModel
from pdm_core.tasks.predictor import Predictor

if TYPE_CHECKING:
    import pandas as pd

ANSWERS = ("life_low_h", "life_median_h", "life_high_h")
KEYS = ("machine", "bearing", "snapshot")


class LifePredictor(Predictor):
    model: LifeModel

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`frame` holds rows of `Workspace.features()`, from each bearing's first snapshot on."""
        return self.answers(pl.from_pandas(frame)).to_pandas().set_axis(frame.index)

    def answers(self, features: pl.DataFrame) -> pl.DataFrame:
        """Hours left at 10%, 50% and 90% for each feature row, from what was known at its time.

        Null where the machine is not running, the time is unknown, or the speed or age is new.
        """
        features = _checked(features)
        lives = [rows for rows in running_lives(features) if not rows["time"].has_nulls()]
        known = [self._answer(rows) for rows in lives] or [_none(features)]
        return (
            features.select(KEYS)
            .join(pl.concat(known), on=KEYS, how="left", maintain_order="left")
            .select(ANSWERS)
        )

    def _answer(self, rows: pl.DataFrame) -> pl.DataFrame:
        sequences = life_sequences(rows)
        hours = np.exp(self.model.log_hours(self.networks, sequences))
        answers = rows.select(KEYS).hstack(pl.DataFrame(hours, ANSWERS, orient="row"))
        knows_age = self.model.knows_age(sequences[:, -1, INPUTS.index("age_h")])
        return answers.filter(knows_age & self.knows_speed(rows["rpm"].to_numpy()))


def _checked(features: pl.DataFrame) -> pl.DataFrame:
    needed = (*KEYS, "channel", "life", "time", "std", *COLUMNS)
    if missing := [name for name in needed if name not in features.columns]:
        raise InputError(
            f"the frame lacks the columns {missing}; pass rows of Workspace.features()"
        )
    starts = features.filter(life=0).group_by("machine", "bearing").agg(pl.col("snapshot").min())
    for machine, bearing, first in starts.filter(pl.col("snapshot") > 0).sort(KEYS).iter_rows():
        raise InputError(
            f"{machine} bearing {bearing}: the rows begin at snapshot {first}, but remaining life "
            "depends on a bearing's age and baseline; pass its rows from snapshot 0"
        )
    # JSON turns times into text, and whole floats into integers.
    if features.schema["time"] == pl.String:
        features = features.with_columns(pl.col("time").str.to_datetime())
    return features.cast(dict.fromkeys(["std", *COLUMNS], pl.Float64))


def _none(features: pl.DataFrame) -> pl.DataFrame:
    return features.select(KEYS).clear().hstack(pl.DataFrame(schema=dict.fromkeys(ANSWERS, float)))
