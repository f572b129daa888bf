"""What the studies of several tasks have in common."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

import polars as pl

from pdm_core.datasets.lives import Life
from pdm_core.search import GeneticSettings
from pdm_core.trials import Lab, Outcome, Trial

Key = TypeVar("Key")


def our_genetic(population: int, generations: int) -> GeneticSettings:
    """The GA for small budgets: it mutates more, and selects harder, than the paper's."""
    return GeneticSettings(
        population=population,
        max_generations=generations,
        mutation_probability=0.2,
        relative_fitness=True,
    )


def run_together(lab: Lab, trials: Mapping[Key, Sequence[Trial]]) -> dict[Key, list[Outcome]]:
    """Run several lists of trials as one batch, so that no worker waits between them."""
    outcomes = iter(lab.run([trial for own in trials.values() for trial in own]))
    return {key: list(islice(outcomes, len(own))) for key, own in trials.items()}


def trained_on(lives: Sequence[Life]) -> dict[str, Any]:
    """The fields in which a `Predictor` of these lives says what it knows."""
    speeds = pl.concat(life.rows["rpm"] for life in lives).drop_nulls().to_numpy()
    return {
        "kind": lives[0].kind,
        "machines": tuple(dict.fromkeys(life.machine for life in lives)),
        "rpm_range": (float(speeds.min()), float(speeds.max())) if len(speeds) else None,
        "seen": tuple(life.name for life in lives),
        "marks": {life.name: life.mark for life in lives},
    }
