"""Challenging an onset or stage champion."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from pdm_core.datasets.labels import find_onset, stage_progress
from pdm_core.datasets.lives import Life
from pdm_core.storage import Location
from pdm_core.tasks.contest import LivesContest
from pdm_core.tasks.health.data import health_dataset
from pdm_core.tasks.health.predictor import HealthPredictor
from pdm_core.tasks.health.recipes import OUR_START
from pdm_core.tasks.health.study import BUDGETS, Study
from pdm_core.tasks.health.tuning import Tuner
from pdm_core.tasks.scores import balanced_error
from pdm_core.trials import Lab


@dataclass(frozen=True)
class HealthContest(LivesContest[HealthPredictor]):
    metric = "balanced error"

    folder: Location

    def challengers(self, lab: Lab, profile: str, seed: int, seeds: range) -> list[HealthPredictor]:
        champion, lives = self.champion, self.training
        data = health_dataset(lives, self.folder)
        tuner = Tuner(lab, data, champion.task, "blocked", BUDGETS[profile], seed)
        tuned = tuner.ours(champion.genome or OUR_START, champion.inputs.features)
        with lab.group("challenger") as inner:
            study = Study(lives, data, champion.task, profile, seeds[0], len(seeds))
            return study.predictors(inner, "blocked", tuned)

    def loss(self, model: HealthPredictor) -> float:
        return fmean(_error(model, life) for life in self.tests)


def _error(model: HealthPredictor, life: Life) -> float:
    onset = find_onset(life.rows)
    assert onset is not None
    stages = stage_progress(life.rows.height, onset).astype(int)
    answers = model.answer_life(life.rows)
    if model.task == "stage":
        return balanced_error(stages, answers["stage"].to_numpy())
    return balanced_error(np.minimum(stages, 1), answers["damaged"].to_numpy())
