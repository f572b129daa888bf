"""The life model's recipe, its genes, and how it turns inputs into the network's numbers."""

from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from pdm_core.lstm import Lstm
from pdm_core.machine import Frozen
from pdm_core.search import Gene, Genome
from pdm_core.tasks.life.inputs import BROADBAND, INPUTS, LOCAL
from pdm_core.tasks.life.quantiles import QUANTILES

MAX_STEPS = 8
GENES = (
    Gene("steps", 1, MAX_STEPS),
    Gene("units", 4, 24),
    Gene("reads local signs", 0, 1),
    Gene("reads age", 0, 1),
    Gene("noise, tenths", 0, 12),
    Gene("stretch, tenths", 0, 8),
)
CAUTIOUS: Genome = (4, 8, 0, 0, 5, 3)  # for a few lives that are unlike each other
TRUSTING: Genome = (4, 16, 1, 1, 0, 0)  # for many that are alike

NEWBORN = 0.05  # added to age, as a share of the typical life, so that its log starts finite
LEAST_SPREAD = 0.05  # an input that hardly moved in training is not blown up


class Recipe(Frozen):
    """A few lives are easy to learn by heart, so training blurs them in two ways."""

    inputs: tuple[str, ...]
    steps: PositiveInt
    noise: NonNegativeFloat  # a random offset on each input, in standard deviations
    stretch: NonNegativeFloat  # the deviation of a random log factor on a life's clock
    lstm: Lstm

    @classmethod
    def of(cls, genome: Genome, epochs: int) -> Self:
        steps, units, reads_local, reads_age, noise, stretch = genome
        lstm = Lstm(
            units=(units,),
            quantiles=QUANTILES,
            learning_rate=0.02,
            cosine_decay=True,
            weight_decay=0.1,
            batch_size=64,
            epochs=epochs,
            patience=None,
        )
        inputs = BROADBAND + LOCAL * reads_local + ("age_h",) * reads_age
        return cls(inputs=inputs, steps=steps, noise=noise / 10, stretch=stretch / 10, lstm=lstm)

    @property
    def signs(self) -> str:
        groups = {"broadband": BROADBAND[0], "local": LOCAL[0], "age": "age_h"}
        return " + ".join(group for group, first in groups.items() if first in self.inputs)

    def __str__(self) -> str:
        return (
            f"{self.signs}, {self.steps} steps, {self.lstm.units[0]} units, "
            f"noise {self.noise}, stretch {self.stretch}"
        )


class Scaling(Frozen):
    """Time counts in typical lives, so that one recipe serves lives of hours and of years."""

    typical_h: float
    mean: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def fit(cls, inputs: np.ndarray, log_left: np.ndarray, weights: np.ndarray) -> Self:
        typical_h = float(np.exp(weights @ np.log(inputs[:, -1] + np.exp(log_left))))
        values = _with_log_age(inputs, typical_h)
        mean = weights @ values
        spread = np.maximum(np.sqrt(weights @ (values - mean) ** 2), LEAST_SPREAD)
        return cls(typical_h=typical_h, mean=mean.tolist(), spread=spread.tolist())

    @property
    def offset(self) -> float:
        """What the network's outputs lack to be log hours: the mean log of what a life has left."""
        return float(np.log(self.typical_h)) - 1

    def apply(self, sequences: np.ndarray, recipe: Recipe) -> np.ndarray:
        """(rows, MAX_STEPS, INPUTS) to the steps and inputs that the recipe reads."""
        values = _with_log_age(sequences[:, -recipe.steps :], self.typical_h)
        columns = [INPUTS.index(name) for name in recipe.inputs]
        return ((values - self.mean) / self.spread)[..., columns].astype(np.float32)


def _with_log_age(inputs: np.ndarray, typical_h: float) -> np.ndarray:
    return np.concatenate([inputs[..., :-1], np.log(inputs[..., -1:] / typical_h + NEWBORN)], -1)
