"""An ensemble of small networks with a calibrated interval."""

from collections.abc import Sequence

import numpy as np

from pdm_core.lstm import Network
from pdm_core.machine import Frozen
from pdm_core.tasks.life.quantiles import widen
from pdm_core.tasks.life.recipe import Recipe, Scaling


class LifeModel(Frozen):
    """All of a trained model but its weights."""

    recipe: Recipe
    scaling: Scaling
    widening: tuple[float, float]

    def log_hours(self, networks: Sequence[Network], sequences: np.ndarray) -> np.ndarray:
        """The ordered 10%, 50% and 90% quantiles of log remaining hours for each sequence."""
        scaled = self.scaling.apply(sequences, self.recipe)
        mean = np.mean([network.predict(scaled) for network in networks], axis=0, dtype=np.float64)
        return widen(mean, self.widening) + self.scaling.offset
