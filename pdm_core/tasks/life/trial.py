"""One recipe, cross-validated over the bearings that it may see."""

from typing import ClassVar

import numpy as np

from pdm_core.datasets.splits import bearing_folds
from pdm_core.datasets.thinning import from_middles
from pdm_core.lstm import Examples, Network, train
from pdm_core.tasks.life.inputs import INPUTS
from pdm_core.tasks.life.model import LifeModel
from pdm_core.tasks.life.quantiles import calibrate, interval_metrics, life_losses, life_weights
from pdm_core.tasks.life.recipe import Recipe, Scaling
from pdm_core.trials import Outcome, Trial

EXAMPLES_PER_EPOCH = 640
VALIDATION_ROWS = 4000  # of one inner fold


class HeldOutTrial(Trial):
    """A trial that learns from all lives but those of the failure groups in `left_out`."""

    task: str = "life"
    protocol: str = "unseen_bearing"
    left_out: tuple[int, ...]

    @property
    def is_left_out(self) -> np.ndarray:
        return np.isin(self.data.arrays["group"], self.left_out)


class LifeTrial(HeldOutTrial):
    """Trains a network for each inner fold. Together they are the model.

    What each predicts for the fold that it did not train on gives the recipe's fitness and
    calibrates the interval. The left-out lives are not read at all.
    """

    version: ClassVar[int] = 2

    recipe: Recipe
    folds: int

    def cost(self) -> float:
        shape = EXAMPLES_PER_EPOCH, self.recipe.steps, len(self.recipe.inputs)
        return self.folds * self.recipe.lstm.rough_seconds(*shape)

    def run(self) -> Outcome:
        seen = ~self.is_left_out
        sequences, log_left, lives, groups = (
            self.data.arrays[name][seen] for name in ("sequences", "log_left", "life", "group")
        )
        scaling = Scaling.fit(sequences[:, -1], log_left, life_weights(lives))
        targets = log_left - scaling.offset
        folds = bearing_folds(groups, self.folds)
        networks, checked, predictions = [], [], []
        for fold in np.unique(folds):
            own = folds != fold
            seed = self.seed * self.folds + int(fold)
            networks.append(self._train(sequences[own], targets[own], lives[own], scaling, seed))
            rows = np.flatnonzero(~own)
            checked.append(rows[from_middles(len(rows), VALIDATION_ROWS)])
            scaled = scaling.apply(sequences[checked[-1]], self.recipe)
            predictions.append(networks[-1].predict(scaled))

        rows, predicted = np.concatenate(checked), np.concatenate(predictions)
        widening = calibrate(targets[rows], predicted, lives[rows])
        scored = targets[rows], np.sort(predicted, axis=1), lives[rows]
        longest_h = float(np.exp(log_left.max()))
        model = LifeModel(
            recipe=self.recipe, scaling=scaling, widening=widening, longest_h=longest_h
        )
        return Outcome(
            {f"val_{name}": value for name, value in interval_metrics(*scored).items()},
            arrays={
                "weights": np.array([network.flat() for network in networks]),
                "losses": life_losses(*scored),
            },
            facts=model.model_dump(mode="json"),
        )

    def _train(
        self,
        sequences: np.ndarray,
        targets: np.ndarray,
        lives: np.ndarray,
        scaling: Scaling,
        seed: int,
    ) -> Network:
        recipe, shares = self.recipe, np.cumsum(life_weights(lives))
        is_vibration = np.array(recipe.inputs) != "age_h"

        def draw(rng: np.random.Generator) -> Examples:
            rows = np.searchsorted(shares[:-1], rng.random(EXAMPLES_PER_EPOCH))
            stretch = rng.normal(0, recipe.stretch, len(rows))
            drawn = sequences[rows]
            drawn[..., INPUTS.index("age_h")] *= np.exp(stretch)[:, None]
            offsets = rng.normal(0, recipe.noise, (len(rows), 1, len(recipe.inputs)))
            blurred = scaling.apply(drawn, recipe) + offsets * is_vibration
            return Examples(blurred.astype(np.float32), targets[rows] + stretch)

        return train(recipe.lstm, draw, seed=seed).network


def trained(outcome: Outcome) -> tuple[LifeModel, tuple[Network, ...]]:
    """The model and networks of a `LifeTrial`."""
    model = LifeModel.model_validate(outcome.facts)
    lstm = model.recipe.lstm
    widths = len(model.recipe.inputs), len(lstm.quantiles)
    return model, tuple(Network.from_flat(lstm, *widths, row) for row in outcome.arrays["weights"])
