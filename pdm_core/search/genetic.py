"""The GA-LSTM paper's genetic algorithm over integer genes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from pdm_core.machine import Frozen
from pdm_core.search.crossover import crossover
from pdm_core.search.mutation import mutate
from pdm_core.search.roulette import spin

Genome = tuple[int, ...]
MAX_CANDIDATES = 100_000


class Gene(NamedTuple):
    name: str
    low: int
    high: int  # inclusive


class GeneticSettings(Frozen):
    population: Annotated[int, Field(ge=2)] = 20
    mutation_probability: Annotated[float, Field(ge=0, le=1)] = 0.01
    mutation_exponent: PositiveFloat = 4
    patience: PositiveInt = 3  # generations without gain
    max_generations: PositiveInt = 50  # the first, random one included
    # Accuracies of 0.90 and 0.99 get almost equal shares of the paper's wheel. With this, a
    # share is the lead over the generation's worst, and fitness may be negative.
    relative_fitness: bool = False

    @model_validator(mode="after")
    def _is_within_the_limit(self) -> Self:
        if (budget := self.population * self.max_generations) > MAX_CANDIDATES:
            raise ValueError(
                f"{self.max_generations:,} generations of {self.population:,} are {budget:,} "
                f"candidates, over the limit of {MAX_CANDIDATES:,} for one search"
            )
        return self


class Genetic:
    """Maximises fitness. `start` puts known genomes into the first generation."""

    def __init__(
        self,
        genes: Sequence[Gene],
        settings: GeneticSettings,
        rng: np.random.Generator,
        start: Sequence[Genome] = (),
        cost: Callable[[Genome], float] = lambda genome: 1,
    ) -> None:
        self.settings, self._rng, self._cost = settings, rng, cost
        self._low = np.array([gene.low for gene in genes])
        self._high = np.array([gene.high for gene in genes])
        self._offspring = [*start, *self._founders()][: settings.population]
        self.population: list[Genome] = []
        self._fitness: dict[Genome, float] = {}
        self._generation = self._stalled = 0
        self._record = -np.inf

    @property
    def best(self) -> Genome:
        """The fittest genome so far; the cheaper one on a tie."""
        record = max(self._fitness.values())
        return min((g for g, fitness in self._fitness.items() if fitness == record), key=self._cost)

    def ask(self) -> list[Genome]:
        while self._offspring:
            unseen = [g for g in dict.fromkeys(self._offspring) if g not in self._fitness]
            if unseen:
                return unseen
            self.tell({})
        return []

    def tell(self, fitness: Mapping[Genome, float]) -> None:
        self._fitness |= fitness
        record = self._fitness[self.best]
        self._stalled = 0 if record > self._record else self._stalled + 1
        self._record = record
        self._generation += 1
        self.population = self._select() if self.population else self._offspring
        is_done = (
            self._stalled >= self.settings.patience
            or self._generation >= self.settings.max_generations
        )
        self._offspring = [] if is_done else self._breed()

    def _draw(self, count: int) -> list[Genome]:
        drawn = self._rng.integers(self._low, self._high + 1, (count, len(self._low)))
        return list(map(tuple, drawn.tolist()))

    def _founders(self) -> list[Genome]:
        return self._draw(self.settings.population)

    def _select(self) -> list[Genome]:
        """Keep the best, and draw the rest from parents plus offspring."""
        pool = self.population + self._offspring
        fitness = np.array([self._fitness[genome] for genome in pool])
        trained = np.isfinite(fitness)
        if self.settings.relative_fitness and trained.any():
            fitness -= fitness[trained].min()
        draws = self._rng.random(self.settings.population - 1)
        return [self.best, *(pool[i] for i in spin(np.where(trained, fitness, 0), draws))]

    def _breed(self) -> list[Genome]:
        settings, bounds = self.settings, (self._low, self._high)
        parents = self._rng.permutation(np.array(self.population))
        children = [
            mutate(
                child, *bounds, settings.mutation_probability, settings.mutation_exponent, self._rng
            )
            for index in range(0, len(parents), 2)
            for child in crossover(parents[index], parents[index - 1], *bounds, self._rng)
        ]
        return [tuple(child.tolist()) for child in children[: settings.population]]
