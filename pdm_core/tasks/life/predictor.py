"""The remaining-life champion."""

import numpy as np
import polars as pl

from pdm_core.datasets.lives import running_lives
from pdm_core.errors import InputError
from pdm_core.tasks.feature_predictor import (
    KEYS,
    FeaturePredictor,
    follows_on,
    for_each_row,
)
from pdm_core.tasks.life.data import life_sequences
from pdm_core.tasks.life.inputs import COLUMNS, INPUTS
from pdm_core.tasks.life.model import LifeModel
from pdm_core.tasks.threads import on_all_cores

ANSWERS = ("life_low_h", "life_median_h", "life_high_h")


class LifePredictor(FeaturePredictor):
    model: LifeModel

    @property
    def measures(self) -> tuple[str, ...]:
        return COLUMNS

    def answers(self, features: pl.DataFrame) -> pl.DataFrame:
        """Hours left at 10%, 50% and 90% for each feature row, from what was known at its time.

        Null where the machine is not running, the time is unknown, the speed or age is new, or
        an earlier snapshot is missing.
        """
        features = self.checked(features)
        whole = features.join(_after_a_gap(features), KEYS, "anti", maintain_order="left")
        lives = [rows for rows in running_lives(whole) if not rows["time"].has_nulls()]
        known = on_all_cores(self._answer, lives) or [_none(features)]
        return for_each_row(features, pl.concat(known))

    def answers_or_refusal(self, features: pl.DataFrame) -> pl.DataFrame:
        for machine, bearing, snapshot in _after_a_gap(self.checked(features)).iter_rows():
            raise InputError(
                f"{machine} bearing {bearing}: rows are missing before snapshot {snapshot}, but "
                "remaining life depends on a bearing's age and trend; pass all from snapshot 0"
            )
        return self.answers(features)

    def _answer(self, rows: pl.DataFrame) -> pl.DataFrame:
        sequences = life_sequences(rows)
        hours = np.exp(self.model.log_hours(self.networks, sequences))
        answers = rows[KEYS].hstack(pl.DataFrame(hours, ANSWERS, orient="row"))
        knows_age = self.model.knows_age(sequences[:, -1, INPUTS.index("age_h")])
        return answers.filter(knows_age & self.knows_speed(rows["rpm"].to_numpy()))


def _after_a_gap(features: pl.DataFrame) -> pl.DataFrame:
    is_after = (~follows_on()).cum_sum().over("machine", "bearing") > 0
    return features.select(KEYS).unique().sort(KEYS).filter(is_after)


def _none(features: pl.DataFrame) -> pl.DataFrame:
    return features.select(KEYS).clear().hstack(pl.DataFrame(schema=dict.fromkeys(ANSWERS, float)))
