"""The test on bearings that were never trained on: each fault size is held out in turn."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
import polars as pl

from pdm_core.search import Gene, Genetic, GeneticSettings, Genome, Searched, run_search
from pdm_core.tasks.diagnosis.lines import BANDS, FAULTS, LineRecipe, LineTrial, describe_lines
from pdm_core.tasks.diagnosis.plans import FOLDS, SIZES_IN, Planner, stretches_of, with_folds
from pdm_core.tasks.diagnosis.recipes import annealed
from pdm_core.tasks.diagnosis.results import UNSEEN
from pdm_core.tasks.diagnosis.trial import LstmTrial, Recipe
from pdm_core.tasks.diagnosis.windows import RECORDING, Windows, tiled
from pdm_core.tasks.scores import class_metrics
from pdm_core.trials import Dataset, Lab, Outcome, Trial

WINDOW_S = 1
MEMBERS = 5  # with two bearings for a class, one network owes much to its seed
GENES = (
    Gene("bands", 0, 2),
    Gene("harmonics", 2, 5),
    Gene("parts", 2, 4),
    Gene("swap races", 0, 1),
    Gene("fading, in tenths", 0, 4),
    Gene("units", 8, 32),
)


def line_recipe(genome: Genome) -> LineRecipe:
    bands, harmonics, parts, swap, fading, units = genome
    return LineRecipe(
        bands=(BANDS[:1], BANDS, BANDS[1:])[bands],
        harmonics=harmonics,
        parts=parts,
        swap_races=bool(swap),
        fading=fading / 10,
        lstm=annealed((units,), 0.01, epochs=15, batch_size=64),
    )


@dataclass(frozen=True)
class Unseen:
    planner: Planner
    seed: int

    @cached_property
    def table(self) -> pl.DataFrame:
        return with_folds(self.planner.corpus.table)

    def search(self, lab: Lab, fold: int, settings: GeneticSettings) -> Searched[Genome]:
        """Train on one of the fold's two training sizes and validate on the other, both ways."""

        def trials_of(genome: Genome) -> list[LineTrial]:
            return [
                self._trial(line_recipe(genome), self.seed, (known,), asked)
                for known, asked in permutations(_without(fold))
            ]

        def fitness(outcomes: list[Outcome]) -> float:
            return class_metrics(pooled(outcomes))["macro_f1"]

        search = Genetic(GENES, settings, np.random.default_rng([self.seed, fold]))
        return run_search(lab, search, trials_of, fitness)

    def trials(self, recipes: list[LineRecipe], paper: Recipe, seed: int) -> dict[str, list[Trial]]:
        """One repeat of each model: a trial for each fold."""
        ours = [self._trial(recipes[fold], seed, _without(fold), fold) for fold in FOLDS]
        return {
            "champion": [t.model_copy(update={"members": MEMBERS}) for t in ours],
            "paper": [self._paper_trial(paper, seed, fold) for fold in FOLDS],
            "forest": [t.model_copy(update={"learner": "forest", "name": "forest"}) for t in ours],
        }

    def _trial(
        self, recipe: LineRecipe, seed: int, known: tuple[int, ...], asked: int
    ) -> LineTrial:
        return LineTrial(
            protocol=UNSEEN,
            data=self._lines,
            seed=seed,
            name=str(recipe),
            recipe=recipe,
            training_folds=known,
            test_fold=asked,
        )

    def _paper_trial(self, recipe: Recipe, seed: int, fold: int) -> LstmTrial:
        known, asked = (
            stretches_of(table, FAULTS, "fault")
            for table in (self.table.remove(fold=fold), self.table.filter(fold=fold))
        )
        return LstmTrial(
            protocol=UNSEEN,
            data=self.planner.corpus.data,
            plan=self.planner.save(known, {UNSEEN: asked}, FAULTS),
            seed=seed,
            name=f"paper without {SIZES_IN[fold]} in",
            recipe=recipe,
        )

    @cached_property
    def _lines(self) -> Dataset:
        corpus = self.planner.corpus
        orders = corpus.members[0][1].fault_orders
        assert orders
        length = round(WINDOW_S * corpus.sample_rate_hz)
        rows = tiled(stretches_of(self.table, FAULTS, "fault"), length)
        windows = Windows.read(corpus.data, rows)
        lines, levels = describe_lines(windows.samples, windows.rpm / 60 * WINDOW_S, orders)
        fold_of = dict(self.table.select("recording", "fold").rows())
        folds = np.array([fold_of[recording] for recording in rows[:, RECORDING]])
        arrays = {"lines": lines, "levels": levels, "classes": windows.classes, "folds": folds}
        return Dataset.save(self.planner.folder, arrays, {})


def pooled(folds: list[Outcome]) -> np.ndarray:
    return np.sum([outcome.arrays[UNSEEN] for outcome in folds], axis=0)


def _without(fold: int) -> tuple[int, ...]:
    return tuple(other for other in FOLDS if other != fold)
