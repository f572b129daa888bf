"""Choosing which of many candidates are worth a training: much expected gain for little time."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

# Fitness is taken to change over about half of a gene's range, and a tenth of its variance to
# be the luck of the seed. A search has too few results to estimate either.
REACH, LUCK = 0.5, 0.1


def most_promising(
    offered: np.ndarray, seconds: np.ndarray, tried: np.ndarray, fitness: np.ndarray, count: int
) -> list[int]:
    """The positions of `count` rows of `offered`. Rows are genes, scaled to 0-1.

    Each candidate's expected improvement (Jones et al. 1998) is divided by the root of its cost.
    By the whole cost, a search would linger on networks too small to win.
    """
    mean, covariance = posterior(np.vstack([offered, tried]), tried, _normal_scores(fitness))
    size = len(offered)
    record = mean[size:].max()
    chosen: list[int] = []
    mean, covariance = mean[:size], covariance[:size, :size]
    for _ in range(min(count, size)):
        variance = np.diag(covariance)
        worth = expected_improvement(mean - record, np.sqrt(variance)) / np.sqrt(seconds)
        worth[chosen] = -1
        chosen.append(pick := int(worth.argmax()))
        # Suppose that it turns out as expected, so that the next one is not its twin.
        shared = covariance[pick]
        covariance = covariance - np.outer(shared, shared) / (variance[pick] + LUCK)
        record = max(record, mean[pick])
    return chosen


def posterior(at: np.ndarray, tried: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean and covariance of a Gaussian process (Rasmussen and Williams, 2.23 and 2.24).

    Importing scikit-learn for it would take longer than all of a search's screening.
    """
    between = _matern(at, tried)
    weights = np.linalg.solve(_matern(tried, tried) + LUCK * np.eye(len(tried)), between.T)
    return scores @ weights, _matern(at, at) - between @ weights


def expected_improvement(lead: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The mean of max(0, x), for a normal x with mean `lead` and standard deviation `spread`."""
    z = lead / spread
    return lead * ndtr(z) + spread * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _matern(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    distance = np.sqrt(5) * cdist(these, those) / REACH
    return (1 + distance + distance**2 / 3) * np.exp(-distance)


def _normal_scores(fitness: np.ndarray) -> np.ndarray:
    """Ranks as a standard normal, so that failed and pruned trials do not dwarf the rest."""
    ordered = np.sort(fitness)
    middle = (ordered.searchsorted(fitness) + ordered.searchsorted(fitness, "right")) / 2
    return ndtri(middle / len(fitness))
