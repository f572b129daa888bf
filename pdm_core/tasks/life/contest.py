"""Challenging a remaining-life champion."""

from dataclasses import dataclass

from pdm_core.storage import Location
from pdm_core.tasks.contest import LivesContest
from pdm_core.tasks.life.data import life_dataset
from pdm_core.tasks.life.predictor import LifePredictor
from pdm_core.tasks.life.quantiles import life_losses
from pdm_core.tasks.life.recipe import CAUTIOUS
from pdm_core.tasks.life.study import BUDGETS, predictors, tune
from pdm_core.trials import Lab


@dataclass(frozen=True)
class LifeContest(LivesContest[LifePredictor]):
    metric = "pinball loss"

    folder: Location

    def challengers(self, lab: Lab, profile: str, seed: int, seeds: range) -> list[LifePredictor]:
        lives, budget = self.training, BUDGETS[profile]
        data = life_dataset(lives, self.folder)
        with lab.group("GA") as inner:
            tuned = tune(inner, data, (), budget, seed, self.champion.genome or CAUTIOUS)
        with lab.group("challenger") as inner:
            return predictors(inner, lives, data, tuned, budget, seeds)

    def loss(self, model: LifePredictor) -> float:
        arrays = life_dataset(self.tests, self.folder).arrays
        predicted = model.model.log_hours(model.networks, arrays["sequences"])
        return float(life_losses(arrays["log_left"], predicted, arrays["life"]).mean())
