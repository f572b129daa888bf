"""What the life model must beat: looking at nothing, at age alone, and at vibration by a forest."""

from typing import Literal

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from pdm_core.tasks.forest import TREES
from pdm_core.tasks.life.quantiles import QUANTILES, life_weights, weighted_quantiles
from pdm_core.tasks.life.trial import HeldOutTrial
from pdm_core.trials import Outcome

Baseline = Literal["constant", "weibull", "forest"]
WEIBULL_SHAPES = (0.2, 50)  # lives of equal length would have an infinite shape
FOREST_ROWS = 1000
LEAF_SHARE = 0.015
FOREST_LEVELS = 200


class BaselineTrial(HeldOutTrial):
    """Gives the quantiles of log remaining hours for each left-out row."""

    baseline: Baseline

    def cost(self) -> float:
        return 0.5 if self.baseline == "forest" else 0.01

    def run(self) -> Outcome:
        arrays, test = self.data.arrays, self.is_left_out
        vibration, age_h = arrays["sequences"][:, -1, :-1], arrays["sequences"][:, -1, -1]
        log_left, lives = arrays["log_left"][~test], arrays["life"][~test]
        weights = life_weights(lives)
        if self.baseline == "constant":
            predicted = np.tile(weighted_quantiles(log_left, weights), (test.sum(), 1))
        elif self.baseline == "weibull":
            first = np.unique(lives, return_index=True)[1]
            lifetimes = age_h[~test][first] + np.exp(log_left[first])
            predicted = weibull_quantiles(*fit_weibull(lifetimes), age_h[test])
            predicted = np.maximum(predicted, log_left.min())  # the floor that the truths have
        else:
            rows = np.random.default_rng(self.seed).choice(len(lives), FOREST_ROWS, p=weights)
            training = vibration[~test][rows]
            predicted = forest_quantiles(training, log_left[rows], vibration[test], self.seed)
        return Outcome({}, arrays={"predicted": predicted})


def fit_weibull(lifetimes: np.ndarray) -> tuple[float, float]:
    """The most likely shape and scale."""
    logs = np.log(lifetimes)

    def log_mean_power(shape: float) -> float:
        return float(logsumexp(shape * logs, b=1 / len(logs)))

    def misfit(shape: float) -> float:  # minus the log likelihood, at the best scale for the shape
        return log_mean_power(shape) - np.log(shape) - shape * logs.mean()

    shape = float(minimize_scalar(misfit, bounds=WEIBULL_SHAPES).x)
    return shape, float(np.exp(log_mean_power(shape) / shape))


def weibull_quantiles(shape: float, scale: float, age: np.ndarray) -> np.ndarray:
    """The quantiles of log remaining life, given survival to each age."""
    age = age[:, None].astype(np.float64)
    hazard = (age / scale) ** shape - np.log1p(-np.array(QUANTILES))
    return np.log(np.maximum(scale * hazard ** (1 / shape) - age, np.finfo(float).tiny))


def forest_quantiles(
    training: np.ndarray, targets: np.ndarray, test: np.ndarray, seed: int
) -> np.ndarray:
    """A quantile regression forest: the quantiles of the targets that share a row's leaves."""
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.preprocessing import OneHotEncoder

    forest = RandomForestRegressor(
        TREES, min_samples_leaf=LEAF_SHARE, max_features="sqrt", random_state=seed
    ).fit(training, targets)
    encoder = OneHotEncoder()
    leaves = encoder.fit_transform(forest.apply(training))
    levels = np.quantile(targets, np.linspace(0, 1, FOREST_LEVELS))
    counts_below = leaves.T @ (targets[:, None] <= levels)
    shares_below = encoder.transform(forest.apply(test)) @ (counts_below / counts_below[:, -1:])
    return levels[np.array([(shares_below >= q * TREES).argmax(axis=1) for q in QUANTILES]).T]
