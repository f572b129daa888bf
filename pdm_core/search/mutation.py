"""The Makinen, Periaux and Toivanen mutation (MPTM)."""

import math

import numpy as np


def mptm(gene: int, low: int, high: int, draw: float, exponent: float) -> int:
    """Move a gene towards `draw`'s side of its range; a larger exponent makes smaller moves."""
    if low == high:
        return gene
    t = (gene - low) / (high - low)
    if draw < t:
        t -= t * ((t - draw) / t) ** exponent
    elif draw > t:
        t += (1 - t) * ((draw - t) / (1 - t)) ** exponent
    return math.floor(low + t * (high - low) + 0.5)


def mutate(
    genome: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    probability: float,
    exponent: float,
    rng: np.random.Generator,
) -> np.ndarray:
    mutant = genome.copy()
    for index in np.flatnonzero(rng.random(len(genome)) < probability):
        mutant[index] = mptm(genome[index], low[index], high[index], rng.random(), exponent)
    return mutant
