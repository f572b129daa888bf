"""A GA that breeds far more than it trains, and lets Bayesian optimisation choose among them."""

import numpy as np

from pdm_core.search.genetic import Genetic, Genome
from pdm_core.search.screening import most_promising

BROOD = 200  # children, and as many random genomes, behind each generation
REMEMBERED = 500  # results; the screening's time grows with the cube of this


class Frugal(Genetic):
    """`cost` is a guess at a genome's seconds."""

    def _founders(self) -> list[Genome]:
        # The cheaper, the likelier: a race in which each one's mean time is its squared cost.
        drawn = self._draw(BROOD + self.settings.population)
        return sorted(drawn, key=lambda genome: self._rng.exponential(self._cost(genome) ** 2))

    def _breed(self) -> list[Genome]:
        children: list[Genome] = []
        while len(children) < BROOD:
            children += super()._breed()
        brood = dict.fromkeys(children + self._draw(len(children)))
        offered = [genome for genome in brood if genome not in self._fitness]
        # Thinned evenly by rank, so that the bad regions are remembered too.
        ranked = sorted(self._fitness, key=self._fitness.__getitem__, reverse=True)
        known = ranked[:: 1 + len(ranked) // REMEMBERED]
        chosen = most_promising(
            self._scaled(offered),
            np.array([self._cost(genome) for genome in offered]),
            self._scaled(known),
            np.array([self._fitness[genome] for genome in known]),
            self.settings.population,
        )
        return [offered[position] for position in chosen]

    def _scaled(self, genomes: list[Genome]) -> np.ndarray:
        span = np.maximum(self._high - self._low, 1)
        return (np.reshape(genomes, (-1, len(span))) - self._low) / span
