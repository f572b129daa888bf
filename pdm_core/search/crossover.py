"""Arithmetic crossover."""

import numpy as np

ALPHA_RANGE = (-0.5, 1.5)


def blend(
    first: np.ndarray, second: np.ndarray, alpha: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Two children, by Equation 2 of the GA-LSTM paper. Genes beyond their bounds are clipped."""
    children = [alpha * first + (1 - alpha) * second, (1 - alpha) * first + alpha * second]
    return np.clip(np.floor(np.array(children) + 0.5), low, high).astype(int)


def crossover(
    first: np.ndarray,
    second: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    return blend(first, second, rng.uniform(*ALPHA_RANGE, len(first)), low, high)
