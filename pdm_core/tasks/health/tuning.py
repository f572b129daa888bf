"""Choosing a recipe: first the features, then the GA."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np

from pdm_core.features.time_domain import PAPER_FEATURES
from pdm_core.machine import Frozen
from pdm_core.search import Frugal, Genetic, GeneticSettings, Genome, Searched, run_search
from pdm_core.search.subsets import Elimination, EverySubset, Subset, drop_correlated
from pdm_core.tasks.health import recipes
from pdm_core.tasks.health.data import Protocol, values_by_life
from pdm_core.tasks.health.recipes import FEATURE_GROUPS, HealthTask, Recipe
from pdm_core.tasks.health.trial import HealthTrial
from pdm_core.trials import Dataset, Lab, Outcome

CORRELATION_LIMIT = 0.75
LARGEST_PAPER_SUBSET = 3
# Small generations, so that each choice of what to train rests on recent results.
FRUGAL = GeneticSettings(population=4, mutation_probability=0.2, relative_fitness=True, patience=4)


@dataclass(frozen=True)
class Budget:
    genetic: GeneticSettings
    selection_rounds: int = 1
    search_seeds: int = 1
    epochs: int = 100
    members: int = 1
    frugal: bool = False


class Variation(Frozen):
    """What a user may change of a profile's GA."""

    frugal: bool = False
    population: int | None = None

    def applied_to(self, budget: Budget) -> Budget:
        genetic = budget.genetic
        if self.frugal:  # with at most as many candidates
            generations = genetic.population * genetic.max_generations // FRUGAL.population
            genetic = FRUGAL.model_copy(update={"max_generations": generations})
        size = {"population": self.population or genetic.population}
        return replace(budget, genetic=genetic.model_copy(update=size), frugal=self.frugal)


@dataclass(frozen=True)
class Tuned:
    recipe: Recipe
    selection: Searched[Subset]
    evolution: Searched[Genome]


class _EliminationBeside(Elimination):
    """A known subset joins the first round, so that the groups it dropped can also come back."""

    def __init__(self, names: Sequence[str], max_rounds: int, known: Subset) -> None:
        super().__init__(names, max_rounds)
        if known and known not in self._next:
            self._next.append(known)


@dataclass(frozen=True)
class Tuner:
    lab: Lab
    data: Dataset
    task: HealthTask
    protocol: Protocol
    budget: Budget
    seed: int
    fold: int = 0

    def as_published(self, repeats: int) -> Tuned:
        """The paper's procedure. Its fitness is the accuracy that it reports."""
        kept = drop_correlated(PAPER_FEATURES, paper_correlation(self.data), CORRELATION_LIMIT)
        with self.lab.group("selection") as lab:
            selection = run_search(
                lab,
                EverySubset(kept, LARGEST_PAPER_SUBSET),
                lambda subset: self._trials(
                    recipes.paper_recipe(subset, recipes.PAPER_BENCHMARK),
                    repeats,
                    ", ".join(subset),
                ),
                mean_accuracy,
                "round",
            )
        recipe_of = partial(recipes.paper_recipe, selection.best)
        return self._tuned(selection, recipe_of, self.evolve(recipe_of, mean_accuracy))

    def ours(self, start: Genome = recipes.OUR_START, features: Sequence[str] = ()) -> Tuned:
        """Leave out groups of features while that helps, then evolve, on validation rows only.

        `start` and `features` are those of a recipe to begin with.
        """
        budget, available = self.budget, self.data.facts["features"]

        def recipe_of(groups: Subset, genome: Genome) -> Recipe:
            features = [f for group in groups for f in FEATURE_GROUPS[group] if f in available]
            return recipes.our_recipe(self.task, features, genome, budget.epochs)

        def fitness(outcomes: list[Outcome]) -> float:
            # Accuracy alone soon reaches 1 on so few rows; the error still tells recipes apart.
            return fmean(o.metrics["accuracy"] - o.metrics["error"] for o in outcomes)

        groups = [name for name, group in FEATURE_GROUPS.items() if set(group) & set(available)]
        known = tuple(name for name in groups if set(FEATURE_GROUPS[name]) & set(features))
        with self.lab.group("selection") as lab:
            selection = run_search(
                lab,
                _EliminationBeside(groups, budget.selection_rounds, known),
                lambda subset: self._trials(
                    recipe_of(subset, start),
                    budget.search_seeds,
                    f"{len(subset)} groups",
                ),
                fitness,
                "round",
            )
        selected = partial(recipe_of, selection.best)
        return self._tuned(selection, selected, self.evolve(selected, fitness, [start]))

    def evolve(
        self,
        recipe_of: Callable[[Genome], Recipe],
        fitness: Callable[[list[Outcome]], float],
        start: Sequence[Genome] = (),
    ) -> Searched[Genome]:
        """The GA, in the paper's space under its protocol, and otherwise in ours."""

        def trials_of(genome: Genome) -> Sequence[HealthTrial]:
            recipe = recipe_of(genome)
            return self._trials(recipe, self.budget.search_seeds, str(recipe))

        is_paper = self.protocol == "paper"
        search = (Frugal if self.budget.frugal else Genetic)(
            recipes.PAPER_GENES if is_paper else recipes.OUR_GENES,
            self.budget.genetic,
            np.random.default_rng(self.seed),
            start=start,
            cost=lambda genome: trials_of(genome)[0].cost(),
        )
        with self.lab.group("GA") as lab:
            return run_search(lab, search, trials_of, fitness, prune=self.budget.frugal)

    def _tuned(
        self,
        selection: Searched[Subset],
        recipe_of: Callable[[Genome], Recipe],
        evolution: Searched[Genome],
    ) -> Tuned:
        recipe = recipe_of(evolution.best).model_copy(update={"members": self.budget.members})
        return Tuned(recipe, selection, evolution)

    def _trials(self, recipe: Recipe, seeds: int, name: str) -> list[HealthTrial]:
        return [
            HealthTrial(
                task=self.task,
                protocol=self.protocol,
                data=self.data,
                seed=self.seed + repeat,
                name=name,
                recipe=recipe,
                purpose="search",
                fold=self.fold,
            )
            for repeat in range(seeds)
        ]


def mean_accuracy(outcomes: list[Outcome]) -> float:
    return fmean(outcome.metrics["accuracy"] for outcome in outcomes)


def paper_correlation(data: Dataset) -> np.ndarray:
    """Pearson's correlation between the paper's seven features."""
    values = np.vstack(values_by_life(data, PAPER_FEATURES))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.corrcoef(values, rowvar=False))
