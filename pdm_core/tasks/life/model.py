"""An ensemble of small networks with a calibrated interval."""

from collections.abc import Sequence

import numpy as np

from pdm_core.lstm import Network
from pdm_core.machine import Frozen
from pdm_core.tasks.life.quantiles import widen
from pdm_core.tasks.life.recipe import Recipe, Scaling

AGE_MARGIN = 0.1


class LifeModel(Frozen):
    """All of a trained model but its weights."""

    recipe: Recipe
    scaling: Scaling
    widening: tuple[float, float]
    longest_h: float  # of the lives that it learnt from

    def knows_age(self, age_h: np.ndarray) -> np.ndarray:
        """A model that reads age would call a sound bearing spent once it outlives its examples."""
        oldest_h = self.longest_h * (1 + AGE_MARGIN) * np.exp(2 * self.recipe.stretch)
        return age_h <= (oldest_h if "age_h" in self.recipe.inputs else np.inf)

    def log_hours(self, networks: Sequence[Network], sequences: np.ndarray) -> np.ndarray:
        """The ordered 10%, 50% and 90% quantiles of log remaining hours for each sequence."""
        scaled = self.scaling.apply(sequences, self.recipe)
        mean = np.array([network.predict(scaled) for network in networks], float).mean(axis=0)
        return widen(mean, self.widening) + self.scaling.offset
