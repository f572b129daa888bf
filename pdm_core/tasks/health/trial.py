"""One training of an onset or stage model, or of a baseline on the same rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pdm_core.datasets.splits import Role, stretch_starts, trailing_steps
from pdm_core.lstm import Examples, Training, train
from pdm_core.tasks.forest import forest_classes
from pdm_core.tasks.health.data import Protocol, Split, split_rows, values_by_life
from pdm_core.tasks.health.inputs import Scaler
from pdm_core.tasks.health.recipes import CLASS_NAMES, HealthTask, Recipe, classes_of, outputs_of
from pdm_core.tasks.scores import class_metrics, confusion
from pdm_core.trials import Outcome, Trial

# More of one class than this, nearly always healthy rows, only makes a trial slower.
MAX_PER_CLASS = 500
# Progress targets cover this much of each stage's width, which leaves a step at its borders.
PROGRESS_WIDTH = 0.9


@dataclass(frozen=True)
class Rows:
    """What one trial may use. `steps` gives each row's sequence, as row numbers."""

    training: np.ndarray
    stopping: np.ndarray | None
    scored: np.ndarray
    steps: np.ndarray


class HealthTrial(Trial):
    task: HealthTask
    protocol: Protocol
    recipe: Recipe
    # search: scored on validation rows. score: on test rows. champion: keeps its weights.
    purpose: Literal["search", "score", "champion"]
    learner: Literal["lstm", "forest", "always_healthy"] = "lstm"
    fold: int = 0

    def cost(self) -> float:
        if self.learner != "lstm":
            return 1.0 if self.learner == "forest" else 0.01
        count = min(len(self.data.arrays["life"]) * 2 // 3, 3 * MAX_PER_CLASS)
        inputs = self.recipe.inputs
        return self.recipe.members * self.recipe.network.rough_seconds(
            count, inputs.steps, inputs.width
        )

    def split(self) -> Split:
        return split_rows(self.data, self.task, self.protocol, self.seed, self.fold)

    def rows(self, split: Split) -> Rows:
        roles = split.roles
        stops_early = self.learner == "lstm" and self.recipe.network.patience is not None
        borders = [self.data.arrays["life"]]
        if self.protocol == "paper":
            # The paper stops, selects and reports on the same 30%, and sequences overlap freely.
            stopping = scored = Role.TEST
        else:
            stopping = Role.VALIDATION
            scored = Role.VALIDATION if self.purpose == "search" else Role.TEST
            if self.purpose == "champion":
                roles = np.where(roles == Role.TEST, Role.TRAINING, roles)
                scored = Role.TRAINING
            if self.purpose != "search" and not stops_early:
                roles = np.where(roles == Role.VALIDATION, Role.TRAINING, roles)
            borders.append(roles)
        training = []
        for value in np.unique(split.classes):
            own = np.flatnonzero((roles == Role.TRAINING) & (split.classes == value))
            training.append(
                own[np.linspace(0, len(own) - 1, min(len(own), MAX_PER_CLASS), dtype=int)]
            )
        return Rows(
            np.concatenate(training),
            np.flatnonzero(roles == stopping) if stops_early else None,
            np.flatnonzero(roles == scored),
            trailing_steps(stretch_starts(*borders), self.recipe.inputs.steps),
        )

    def run(self) -> Outcome:
        split, inputs = self.split(), self.recipe.inputs
        rows = self.rows(split)
        values = np.vstack([inputs.of_life(v) for v in values_by_life(self.data, inputs.features)])
        scaler = Scaler.fit(inputs, values[rows.training], split.classes[rows.training] > 0)
        scaled = scaler.apply(values)
        if self.learner == "lstm":
            outcome, predicted = self._run_lstm(split, rows, scaled)
        elif self.learner == "forest":
            training, scored = scaled[rows.steps[rows.training]], scaled[rows.steps[rows.scored]]
            predicted = forest_classes(training, split.classes[rows.training], scored, self.seed)
            outcome = Outcome({})
        else:
            outcome, predicted = Outcome({}), np.zeros(len(rows.scored), int)
        counts = confusion(split.classes[rows.scored], predicted, len(CLASS_NAMES[self.task]))
        outcome.metrics |= health_metrics(counts)
        outcome.arrays["confusion"] = counts
        if self.purpose == "champion":
            outcome.facts["scaler"] = scaler.model_dump()
        return outcome

    def _run_lstm(self, split: Split, rows: Rows, scaled: np.ndarray) -> tuple[Outcome, np.ndarray]:
        settings = self.recipe.network
        if settings.quantiles:
            middle = split.classes + 0.5
            targets = middle + PROGRESS_WIDTH * (split.progress - middle)
        else:
            targets = np.eye(len(CLASS_NAMES[self.task]))[split.classes]

        def examples(chosen: np.ndarray) -> Examples:
            return Examples(scaled[rows.steps[chosen]], targets[chosen])

        training, scored = examples(rows.training), examples(rows.scored)
        trainings = self._train(
            training, None if rows.stopping is None else examples(rows.stopping)
        )
        networks = [each.network for each in trainings]
        outputs = outputs_of(networks, scored.sequences)
        fitted = classes_of(self.task, settings, outputs_of(networks, training.sequences))
        metrics = {
            "training_accuracy": float(np.mean(fitted == split.classes[rows.training])),
            # In stages for a progress head, in probability for a softmax.
            "error": float(np.abs(outputs - scored.targets.reshape(len(outputs), -1)).mean()),
        }
        if self.task == "onset" and self.purpose == "score" and len(self.data.facts["onsets"]) == 1:
            whole = scaled[trailing_steps(np.zeros(len(scaled), int), self.recipe.inputs.steps)]
            # A model that never passes 0.5 is given the life's end.
            passes = np.append(outputs_of(networks, whole)[:-1, 1] > 0.5, True)
            metrics["onset_snapshot"] = float(self.data.arrays["snapshot"][passes.argmax()])
        curves = {name: curve for name, curve in trainings[0].curves.items() if "mse" not in name}
        outcome = Outcome(metrics, curves)
        if self.purpose == "champion":
            outcome.arrays["weights"] = np.stack([network.flat() for network in networks])
        return outcome, classes_of(self.task, settings, outputs)

    def _train(self, training: Examples, stopping: Examples | None) -> list[Training]:
        recipe = self.recipe

        def with_noise(rng: np.random.Generator) -> Examples:
            count, _, width = training.sequences.shape
            noise = recipe.noise * rng.standard_normal((count, 1, width), np.float32)
            return Examples(training.sequences + noise, training.targets)

        seeds = np.random.SeedSequence(self.seed).generate_state(recipe.members).tolist()
        examples = with_noise if recipe.noise else training
        return [train(recipe.network, examples, stopping, seed, self.bar) for seed in seeds]


def health_metrics(counts: np.ndarray) -> dict[str, float]:
    damaged = float(np.diag(counts)[1:].sum() / counts[1:].sum())
    return class_metrics(counts) | {"damaged_accuracy": damaged}
