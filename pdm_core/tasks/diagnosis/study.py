"""Tune our recipe, score it beside the paper's and a forest, and train the champion."""

from dataclasses import dataclass

import numpy as np

from pdm_core.search import Genetic, GeneticSettings, Genome, Searched, run_search
from pdm_core.tasks.diagnosis import recipes
from pdm_core.tasks.diagnosis.lines import LineRecipe
from pdm_core.tasks.diagnosis.plans import FOLDS, SIZES_IN, Planner, lacking_folds
from pdm_core.tasks.diagnosis.predictor import DiagnosisPredictor
from pdm_core.tasks.diagnosis.results import UNSEEN, Scoreboard, champion_of
from pdm_core.tasks.diagnosis.trial import ForestTrial, LstmTrial, Recipe
from pdm_core.tasks.diagnosis.unseen import Unseen, line_recipe, pooled
from pdm_core.tasks.studies import our_genetic, run_together
from pdm_core.trials import Lab, Outcome, Trial


@dataclass(frozen=True)
class Budget:
    population: int
    generations: int
    search_epochs: int
    epochs: int
    paper_epochs: int

    @property
    def genetic(self) -> GeneticSettings:
        return our_genetic(self.population, self.generations)


BUDGETS = {"default": Budget(8, 3, 20, 60, 100), "quick": Budget(2, 2, 4, 12, 10)}
REPEATS = {"paper": 10, "default": 3, "quick": 1}
MEMBERS = 3  # the most networks in a champion


@dataclass(frozen=True)
class Studied:
    recipe: Recipe
    evolution: Searched[Genome]
    fold_evolutions: list[Searched[Genome]]  # of the test on unseen bearings, if there is one
    board: Scoreboard
    curves: list[dict[str, list[float]]]
    champion: DiagnosisPredictor

    @property
    def fold_recipes(self) -> list[LineRecipe]:
        return [line_recipe(searched.best) for searched in self.fold_evolutions]


@dataclass(frozen=True)
class Study:
    planner: Planner
    profile: str
    seed: int
    repeats: int
    step_width: int = recipes.PAPER_STEP_WIDTH

    @property
    def budget(self) -> Budget:
        return BUDGETS[self.profile]

    def run(self, lab: Lab) -> Studied:
        with lab.group("GA") as inner:
            evolution = self.evolve(inner)
        space = recipes.Space.of(self.planner, self.planner.blocked(), self.planner.whole())
        recipe = space.recipe(evolution.best, self.budget.epochs)
        paper = recipes.paper_recipe(self.step_width)
        lstm = paper.lstm.model_copy(update={"epochs": self.budget.paper_epochs})
        paper = paper.model_copy(update={"lstm": lstm})

        with lab.group("scores") as inner:
            outcomes = run_together(inner, self._scored_trials(recipe, paper))
        board = Scoreboard()
        for (_, model), repeats in outcomes.items():
            board.add_tests(model, repeats)
        fold_evolutions = []
        if self.planner.corpus.is_cwru and not lacking_folds(self.planner.corpus.table):
            with lab.group("unseen bearings") as inner:
                fold_evolutions = self._score_unseen(inner, paper, board)
        board.log(lab)
        members = outcomes["whole", "champion"]
        champion = champion_of(self.planner, recipe, members[:MEMBERS], evolution.best)
        curves = [outcome.curves for outcome in members]
        return Studied(recipe, evolution, fold_evolutions, board, curves, champion)

    def evolve(self, lab: Lab, start: Genome = recipes.START) -> Searched[Genome]:
        plan = self.planner.search()
        space = recipes.Space.of(self.planner, plan)

        def trials_of(genome: Genome) -> list[LstmTrial]:
            recipe = space.recipe(genome, self.budget.search_epochs)
            trial = LstmTrial(
                protocol="validation",
                data=self.planner.corpus.data,
                plan=plan,
                seed=self.seed,
                name=recipes.describe(recipe),
                recipe=recipe,
            )
            return [trial]

        def fitness(outcomes: list[Outcome]) -> float:
            # Accuracy soon reaches 1; the probability of the true class still tells recipes apart.
            return outcomes[0].metrics["true_probability"]

        search = Genetic(
            recipes.GENES,
            self.budget.genetic,
            np.random.default_rng(self.seed),
            start=[start],
            cost=lambda genome: trials_of(genome)[0].cost(),
        )
        return run_search(lab, search, trials_of, fitness)

    def _scored_trials(self, ours: Recipe, paper: Recipe) -> dict[tuple[str, str], list[Trial]]:
        """Each repeat's trial, by plan and model."""
        planner, seeds = self.planner, range(self.seed, self.seed + self.repeats)
        plans = {}
        if planner.corpus.is_cwru:
            plans["paper"] = [planner.paper(recipes.PAPER_WINDOW, seed) for seed in seeds]
        plans["blocked"] = [planner.blocked()] * len(seeds)
        plans["whole"] = [planner.whole()] * len(seeds)
        trials: dict[tuple[str, str], list[Trial]] = {}
        for name, by_seed in plans.items():
            own = recipes.on_paper_windows(ours) if name == "paper" else ours
            models = {"champion": own, "paper": paper, "forest": own}
            for model in models if name != "whole" or planner.other_loads else ["champion"]:
                trials[name, model] = [
                    (ForestTrial if model == "forest" else LstmTrial)(
                        protocol=name,
                        data=planner.corpus.data,
                        plan=plan,
                        seed=seed,
                        name=f"{model} under {name}",
                        recipe=models[model],
                    )
                    for seed, plan in zip(seeds, by_seed, strict=True)
                ]
        return trials

    def _score_unseen(self, lab: Lab, paper: Recipe, board: Scoreboard) -> list[Searched[Genome]]:
        unseen, evolutions = Unseen(self.planner, self.seed), []
        for fold in FOLDS:
            with lab.group(f"GA without {SIZES_IN[fold]} in") as inner:
                evolutions.append(unseen.search(inner, fold, self.budget.genetic))
        chosen = [line_recipe(searched.best) for searched in evolutions]
        trials = {
            (model, seed): folds
            for seed in range(self.seed, self.seed + self.repeats)
            for model, folds in unseen.trials(chosen, paper, seed).items()
        }
        with lab.group("scores") as inner:
            outcomes = run_together(inner, trials)
        for model in dict.fromkeys(model for model, _ in trials):
            board.add(UNSEEN, model, [pooled(o) for key, o in outcomes.items() if key[0] == model])
        return evolutions
