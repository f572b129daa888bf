"""Roulette-wheel selection."""

import numpy as np


def spin(fitness: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The index under each draw in [0, 1), on a wheel shared out in proportion to fitness."""
    edges = np.cumsum(fitness if fitness.any() else np.ones(len(fitness)))
    return np.searchsorted(edges / edges[-1], draws, side="right")
