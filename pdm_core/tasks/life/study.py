"""Tune, score and train the life model for one kind of machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from pdm_core.datasets.lives import Life
from pdm_core.datasets.splits import bearing_folds
from pdm_core.errors import InputError
from pdm_core.machine import Frozen
from pdm_core.search import Genetic, GeneticSettings, Genome, Searched, run_search
from pdm_core.tasks.life.baselines import Baseline, BaselineTrial
from pdm_core.tasks.life.data import failure_groups
from pdm_core.tasks.life.predictor import LifePredictor
from pdm_core.tasks.life.quantiles import METRICS, interval_metrics, sure_gain
from pdm_core.tasks.life.recipe import CAUTIOUS, GENES, TRUSTING, Recipe
from pdm_core.tasks.life.trial import LifeTrial, trained
from pdm_core.tasks.scores import Score, summarise
from pdm_core.tasks.studies import our_genetic, trained_on
from pdm_core.trials import Dataset, Lab

FEWEST_FAILURES = 3  # one to train on, one to calibrate on, one to score
FEWEST_SNAPSHOTS = 5


class Budget(Frozen):
    genetic: GeneticSettings
    outer_folds: int  # with more failures than this, several are left out at a time
    inner_folds: int
    epochs: int
    repeats: int


DEFAULT = Budget(
    genetic=our_genetic(population=10, generations=4),
    outer_folds=10,
    inner_folds=5,
    epochs=30,
    repeats=3,
)
QUICK = Budget(
    genetic=GeneticSettings(population=2, max_generations=1),
    outer_folds=6,
    inner_folds=3,
    epochs=15,
    repeats=1,
)
BUDGETS = {"default": DEFAULT, "quick": QUICK}


@dataclass(frozen=True)
class Tuned:
    recipe: Recipe
    search: Searched[Genome]
    left_out: tuple[int, ...]  # failure groups


@dataclass(frozen=True)
class LifeStudy:
    lives: Sequence[Life]
    data: Dataset
    folds: list[Tuned]
    # By model, then by repeat: (rows, 3) log hours, each row from the fold that left it out.
    predictions: dict[str, list[np.ndarray]]
    final: Tuned
    predictor: LifePredictor

    def metrics(self, model: str, life: int | None = None) -> list[dict[str, float]]:
        """Each repeat's metrics, over all lives or for one."""
        truth, lives = self.data.arrays["log_left"], self.data.arrays["life"]
        rows = slice(None) if life is None else lives == life
        return [
            interval_metrics(truth[rows], p[rows], lives[rows]) for p in self.predictions[model]
        ]

    @property
    def scores(self) -> list[Score]:
        return [
            score
            for model in self.predictions
            for score in summarise("life", "unseen_bearing", model, self.metrics(model), METRICS)
        ]


def is_long_enough(life: Life) -> bool:
    return life.rows["time"].n_unique() >= FEWEST_SNAPSHOTS


def trainable(kinds: Mapping[str, list[Life]]) -> tuple[list[list[Life]], list[str]]:
    """The lives of each kind with enough failures, most last, and why others are passed over."""
    enough, reasons = [], []
    for kind, recorded in kinds.items():
        lives = []
        for life in recorded:
            if is_long_enough(life):
                lives.append(life)
            else:
                reasons.append(f"{life.name} has fewer than {FEWEST_SNAPSHOTS} running snapshots")
        if (count := len(set(failure_groups(lives)))) >= FEWEST_FAILURES:
            enough.append(lives)
        elif lives:
            names = ", ".join(life.name for life in lives)
            reasons.append(f"kind {kind} has {count} of {FEWEST_FAILURES} failures ({names})")
    if not enough:
        hint = 'none was recorded up to a "failed" event in its machine.toml'
        raise InputError(
            f"the life model needs at least {FEWEST_FAILURES} separate failures on one kind of "
            f"machine, but {'; '.join(reasons) or hint}"
        )
    return sorted(enough, key=len), reasons


def study_life(
    lab: Lab, lives: Sequence[Life], data: Dataset, budget: Budget, seed: int
) -> LifeStudy:
    """Score the whole procedure, search included, on unseen bearings; then run it on all lives."""
    groups = data.arrays["group"]
    fold_of = bearing_folds(groups, budget.outer_folds)
    held = [tuple(np.unique(groups[fold_of == fold]).tolist()) for fold in np.unique(fold_of)]
    # Every search begins with these, and one batch keeps the workers busier than a batch each.
    with lab.group("starting recipes") as inner:
        starts = [Recipe.of(genome, budget.epochs) for genome in (CAUTIOUS, TRUSTING)]
        inner.attempt([_trial(data, r, out, budget, seed) for out in [*held, ()] for r in starts])
    folds = []
    for number, left_out in enumerate(held, start=1):
        with lab.group(f"search without fold {number}") as inner:
            folds.append(tune(inner, data, left_out, budget, seed))
    with lab.group("search on all lives") as inner:
        final = tune(inner, data, (), budget, seed)

    # Fresh seeds: the search's own would carry the luck that made its winner win.
    seeds = range(seed + 1, seed + 1 + budget.repeats)
    with lab.group("scores") as inner:
        predictions = {"champion": _champion_predictions(inner, data, folds, budget, seeds)}
        predictions |= _baseline_predictions(inner, data, folds, seeds)
    with lab.group("champion") as inner:
        [predictor] = predictors(inner, lives, data, final, budget, seeds[:1])
    study = LifeStudy(lives, data, folds, predictions, final, predictor)
    lab.tracker.log_metrics({f"{s.model}/{s.metric}": s.value for s in study.scores})
    return study


def predictors(
    lab: Lab, lives: Sequence[Life], data: Dataset, tuned: Tuned, budget: Budget, seeds: range
) -> list[LifePredictor]:
    """A model of all these lives that is ready for use, for each seed."""
    outcomes = lab.run([_trial(data, tuned.recipe, (), budget, seed) for seed in seeds])
    return [
        LifePredictor(
            task="life",
            **trained_on(lives),
            networks=networks,
            genome=tuned.search.best,
            model=model,
        )
        for model, networks in map(trained, outcomes)
    ]


def tune(
    lab: Lab,
    data: Dataset,
    left_out: tuple[int, ...],
    budget: Budget,
    seed: int,
    start: Genome = CAUTIOUS,
) -> Tuned:
    """Search for the recipe that most surely beats the cautious one on the lives not left out.

    On a few lives, the lowest mean loss goes to whichever recipe happens to suit one of them.
    """

    def trials_of(genome: Genome) -> list[LifeTrial]:
        recipes = (Recipe.of(each, budget.epochs) for each in (genome, CAUTIOUS))
        return [_trial(data, recipe, left_out, budget, seed) for recipe in recipes]

    starts = list(dict.fromkeys([start, CAUTIOUS, TRUSTING]))
    genetic = Genetic(GENES, budget.genetic, np.random.default_rng(seed), starts)
    search = run_search(
        lab, genetic, trials_of, lambda pair: sure_gain(*(one.arrays["losses"] for one in pair))
    )
    return Tuned(Recipe.of(search.best, budget.epochs), search, left_out)


def _trial(
    data: Dataset, recipe: Recipe, left_out: tuple[int, ...], budget: Budget, seed: int
) -> LifeTrial:
    folds = budget.inner_folds
    return LifeTrial(
        data=data, recipe=recipe, left_out=left_out, folds=folds, seed=seed, name=str(recipe)
    )


def _champion_predictions(
    lab: Lab, data: Dataset, folds: list[Tuned], budget: Budget, seeds: range
) -> list[np.ndarray]:
    trials = [_trial(data, f.recipe, f.left_out, budget, seed) for seed in seeds for f in folds]
    sequences = data.arrays["sequences"]
    predictions = {seed: np.empty((len(sequences), 3)) for seed in seeds}
    for trial, outcome in zip(trials, lab.run(trials), strict=True):
        model, networks = trained(outcome)
        rows = trial.is_left_out
        predictions[trial.seed][rows] = model.log_hours(networks, sequences[rows])
    return list(predictions.values())


def _baseline_predictions(
    lab: Lab, data: Dataset, folds: list[Tuned], seeds: range
) -> dict[str, list[np.ndarray]]:
    trials = [
        BaselineTrial(data=data, baseline=name, left_out=fold.left_out, seed=seed, name=name)
        for name in get_args(Baseline)
        for seed in (seeds if name == "forest" else seeds[:1])  # the others draw nothing
        for fold in folds
    ]
    predictions: dict[str, dict[int, np.ndarray]] = {}
    for trial, outcome in zip(trials, lab.run(trials), strict=True):
        by_seed = predictions.setdefault(trial.baseline, {})
        predicted = by_seed.setdefault(trial.seed, np.empty((len(data.arrays["life"]), 3)))
        predicted[trial.is_left_out] = outcome.arrays["predicted"]
    return {name: list(by_seed.values()) for name, by_seed in predictions.items()}
