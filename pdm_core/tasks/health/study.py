"""The whole of one task: tune a recipe, score it beside the others, and train the champion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pdm_core.datasets.baseline import running_baseline
from pdm_core.datasets.lives import Life
from pdm_core.lstm import Network
from pdm_core.search import GeneticSettings
from pdm_core.tasks.health.data import Protocol, fold_count, values_by_life
from pdm_core.tasks.health.inputs import compress
from pdm_core.tasks.health.predictor import HealthPredictor
from pdm_core.tasks.health.recipes import CLASS_NAMES, PUBLISHED_RECIPE, HealthTask, Recipe
from pdm_core.tasks.health.trial import HealthTrial, health_metrics
from pdm_core.tasks.health.tuning import Budget, Tuned, Tuner, Variation
from pdm_core.tasks.scores import Score, summarise
from pdm_core.tasks.studies import our_genetic, run_together, trained_on
from pdm_core.trials import Dataset, Lab, Outcome

BUDGETS = {
    "paper": Budget(GeneticSettings()),
    "default": Budget(our_genetic(12, 6), selection_rounds=4, search_seeds=2, members=5),
    "quick": Budget(our_genetic(4, 2), epochs=40),
}
# Each held-out fold repeats the search, so that its bearings decide nothing.
FOLD_BUDGETS = {
    "default": Budget(our_genetic(6, 2), epochs=40, members=3),
    "quick": BUDGETS["quick"],
}
REPEATS = {"paper": 20, "default": 3, "quick": 1}
MIN_LIVES_FOR_UNSEEN = 3
METRICS = ("accuracy", "damaged_accuracy", "macro_f1", "onset_snapshot")


@dataclass(frozen=True)
class Studied:
    tuned: Tuned
    scores: list[Score]
    confusions: dict[tuple[Protocol, str], np.ndarray]  # by protocol and model, over all repeats
    champion: HealthPredictor


@dataclass(frozen=True)
class Study:
    lives: list[Life]
    data: Dataset
    task: HealthTask
    profile: str
    seed: int
    repeats: int
    variation: Variation = field(default_factory=Variation)

    def run(self, lab: Lab) -> Studied:
        is_paper = self.profile == "paper"
        home: Protocol = "paper" if is_paper else "blocked"
        budget = self.variation.applied_to(BUDGETS[self.profile])
        tuner = Tuner(lab, self.data, self.task, home, budget, self.seed)
        tuned = tuner.as_published(self.repeats) if is_paper else tuner.ours()

        recipes: dict[Protocol, list[Recipe]] = {"paper": [tuned.recipe], home: [tuned.recipe]}
        if not is_paper and self.task == "stage" and len(self.lives) >= MIN_LIVES_FOR_UNSEEN:
            folds = range(fold_count(self.data))
            recipes["unseen_bearing"] = [self._tune_without(lab, fold) for fold in folds]
        with lab.group("scores") as inner:
            scores, confusions = self._score(inner, recipes)
        with lab.group("champion") as inner:
            [champion] = replace(self, repeats=1).predictors(inner, home, tuned)
        return Studied(tuned, scores, confusions, champion)

    def _tune_without(self, lab: Lab, fold: int) -> Recipe:
        with lab.group(f"fold {fold + 1}") as inner:
            budget = FOLD_BUDGETS[self.profile]
            tuner = Tuner(inner, self.data, self.task, "unseen_bearing", budget, self.seed, fold)
            return tuner.ours().recipe

    def _score(
        self, lab: Lab, recipes: dict[Protocol, list[Recipe]]
    ) -> tuple[list[Score], dict[tuple[Protocol, str], np.ndarray]]:
        """`recipes` has one recipe for each fold of a protocol; a repeat pools its folds."""
        plan = {
            (protocol, model): self._trials(protocol, model, by_fold)
            for protocol, by_fold in recipes.items()
            for model in ("champion", "paper", "forest", "always_healthy")
            # The paper's large network would take longer here than all the rest together.
            if (protocol, model) != ("unseen_bearing", "paper")
        }
        scores, confusions = [], {}
        for (protocol, model), outcomes in run_together(lab, plan).items():
            size = len(recipes[protocol])
            repeats = [outcomes[start : start + size] for start in range(0, len(outcomes), size)]
            counts = [np.sum([o.arrays["confusion"] for o in folds], axis=0) for folds in repeats]
            metrics = [
                f[0].metrics | health_metrics(c) for f, c in zip(repeats, counts, strict=True)
            ]
            names = [name for name in METRICS if name in metrics[0]]
            scores += summarise(self.task, protocol, model, metrics, names)
            confusions[protocol, model] = np.sum(counts, axis=0)
        lab.tracker.log_metrics({f"{s.protocol}/{s.model}/{s.metric}": s.value for s in scores})
        return scores, confusions

    def _trials(
        self, protocol: Protocol, model: str, recipes: Sequence[Recipe]
    ) -> list[HealthTrial]:
        return [
            HealthTrial(
                task=self.task,
                protocol=protocol,
                data=self.data,
                seed=self.seed + repeat,
                name=f"{model} under {protocol}",
                recipe=recipe if model in ("champion", "forest") else PUBLISHED_RECIPE,
                purpose="score",
                learner="lstm" if model in ("champion", "paper") else model,  # type: ignore[arg-type]
                fold=fold,
            )
            for repeat in range(self.repeats)
            for fold, recipe in enumerate(recipes)
        ]

    def predictors(self, lab: Lab, protocol: Protocol, tuned: Tuned) -> list[HealthPredictor]:
        """A model that is ready for use, for each repeat."""
        trials = [
            trial.model_copy(update={"purpose": "champion", "name": "champion"})
            for trial in self._trials(protocol, "champion", [tuned.recipe])
        ]
        return [self._predictor(tuned, outcome) for outcome in lab.run(trials)]

    def _predictor(self, tuned: Tuned, outcome: Outcome) -> HealthPredictor:
        inputs, settings = tuned.recipe.inputs, tuned.recipe.network
        outputs = len(settings.quantiles or CLASS_NAMES[self.task])
        baselines = [
            running_baseline(compress(values, inputs.features))[-1]
            for values in values_by_life(self.data, inputs.features)
        ]
        return HealthPredictor(
            task=self.task,
            **trained_on(self.lives),
            networks=tuple(
                Network.from_flat(settings, inputs.width, outputs, flat)
                for flat in outcome.arrays["weights"]
            ),
            genome=() if self.profile == "paper" else tuned.evolution.best,
            inputs=inputs,
            scaler=outcome.facts["scaler"],
            typical_baseline=tuple(
                None if np.isnan(v) else v for v in np.median(baselines, axis=0)
            ),
        )
